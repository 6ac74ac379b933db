//! A seeded comparison of index pages with a plain sorted list.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use triyoke_store::{MAX_NUMBER, Range, Score, Store};

use crate::{index, write};

pub async fn pages_of_an_index_match_a_sorted_list(store: &Store) {
    let random = &mut StdRng::seed_from_u64(7);
    let entries: HashMap<_, _> = (0..120).map(|_| (member(random), score(random))).collect();
    write(
        store,
        entries
            .iter()
            .map(|(member, score)| index("i", member, Score::At(*score)))
            .collect::<Vec<_>>(),
    )
    .await;
    let mut sorted: Vec<_> = entries.into_iter().collect();
    sorted.sort_by_key(rank);

    for _ in 0..300 {
        let cursors = [
            None,
            sorted.choose(random).cloned(),
            Some((member(random), score(random))),
        ];
        let range = Range {
            min: if random.random() {
                i64::MIN
            } else {
                score(random)
            },
            max: if random.random() {
                i64::MAX
            } else {
                score(random)
            },
            after: cursors.choose(random).unwrap().clone(),
            reverse: random.random(),
            limit: *[0, 1, 7, usize::MAX].choose(random).unwrap(),
        };
        assert_eq!(
            store.range("i", range.clone()).await,
            Ok(page(sorted.clone(), &range)),
            "{range:?}"
        );
    }
}

fn page(mut sorted: Vec<(String, i64)>, range: &Range) -> Vec<(String, i64)> {
    if range.reverse {
        sorted.reverse();
    }
    sorted.retain(|entry| {
        let is_beyond = |cursor| {
            if range.reverse {
                rank(entry) < rank(cursor)
            } else {
                rank(entry) > rank(cursor)
            }
        };
        (range.min..=range.max).contains(&entry.1) && range.after.as_ref().is_none_or(is_beyond)
    });
    sorted.truncate(range.limit);
    sorted
}

fn rank((member, score): &(String, i64)) -> (i64, String) {
    (*score, member.clone())
}

fn member(random: &mut StdRng) -> String {
    (0..random.random_range(0..4))
        .map(|_| *['a', 'B', 'é', '-', '9'].choose(random).unwrap())
        .collect()
}

fn score(random: &mut StdRng) -> i64 {
    *[-MAX_NUMBER, -1, 0, 1, 1_800_000_000_001, MAX_NUMBER]
        .choose(random)
        .unwrap()
}
