//! What every back end must do alike.

use std::time::Duration;

use futures::future::join_all;
use triyoke_store::*;

use crate::{add, append, delete_blobs, holds, index, noise, ordering::*, put, put_blob, write};

macro_rules! on_every_back_end {
    ($($scenario:ident,)*) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $scenario() {
                let folder = tempfile::tempdir().unwrap();
                super::$scenario(&super::Store::sqlite(folder.path().join("store.db")).await.unwrap()).await;
            }
        )*}

        mod redis {$(
            #[tokio::test]
            async fn $scenario() {
                let server = triyoke_testbed::RedisServer::start().await;
                super::$scenario(&super::Store::redis(&server.url(), "test").await.unwrap()).await;
            }
        )*}

        pub async fn run_all(open: impl AsyncFn(&str) -> Store) {
            $($scenario(&open(stringify!($scenario)).await).await;)*
        }
    };
}

on_every_back_end! {
    a_record_changes_only_under_its_current_version,
    a_refused_commit_names_its_requirement_and_writes_nothing,
    one_of_many_rivals_wins,
    parallel_additions_never_pass_a_limit,
    a_log_is_read_in_order_from_any_position,
    only_members_whose_time_has_come_are_due,
    pages_of_an_index_match_a_sorted_list,
    a_member_that_is_added_only_if_absent_keeps_its_place,
    writes_apply_in_order_and_kinds_do_not_collide,
    blobs_live_and_die_with_their_scope,
    large_and_numerous_blobs_come_back_whole,
    what_is_past_a_limit_fails_the_whole_commit,
}

async fn a_member_that_is_added_only_if_absent_keeps_its_place(store: &Store) {
    let join = |member: &str| Write::IndexIfAbsent {
        index: "line".into(),
        member: member.into(),
        score: Score::At(2),
    };
    write(
        store,
        [index("line", "old", Score::At(1)), join("old"), join("new")],
    )
    .await;
    assert_eq!(
        store.range("line", Range::default()).await,
        Ok(vec![("old".into(), 1), ("new".into(), 2)])
    );
}

async fn a_record_changes_only_under_its_current_version(store: &Store) {
    let key = "ключ:\0 *";
    let version = Version::new();
    let value = bytes::Bytes::from_static(b"\0\xff\r\n");
    let create = vec![Write::Put {
        key: key.into(),
        version,
        value: value.clone(),
    }];
    assert_eq!(
        store
            .commit(&[Require::Absent { key: key.into() }], create)
            .await,
        Ok(Committed::Yes)
    );
    assert_eq!(
        store.get_many(&["other", key]).await,
        Ok(vec![None, Some(Record { version, value })])
    );

    let unchanged = [Require::Version {
        key: key.into(),
        version,
    }];
    assert_eq!(
        store.commit(&unchanged, vec![put(key, "")]).await,
        Ok(Committed::Yes)
    );
    assert_eq!(
        store.commit(&unchanged, vec![put(key, "late")]).await,
        Ok(Committed::Refused { index: 0 })
    );
    assert_eq!(store.get(key).await.unwrap().unwrap().value, "");

    write(store, [Write::Delete { key: key.into() }]).await;
    assert_eq!(store.get(key).await, Ok(None));
}

async fn a_refused_commit_names_its_requirement_and_writes_nothing(store: &Store) {
    write(
        store,
        [put("taken", "x"), add("spent", 5), append("log", "x")],
    )
    .await;
    let blob = noise(1, 2 << 20);
    for failing in [
        Require::Absent {
            key: "taken".into(),
        },
        Require::Version {
            key: "missing".into(),
            version: Version::new(),
        },
        Require::Due {
            index: "timers".into(),
            member: "missing".into(),
        },
        Require::AtMost {
            counter: "spent".into(),
            limit: 4,
        },
        Require::LogLength {
            log: "log".into(),
            length: 0,
        },
    ] {
        let requires = [
            Require::AtMost {
                counter: "spent".into(),
                limit: 5,
            },
            failing,
        ];
        let writes = vec![
            put("new", "x"),
            add("spent", 1),
            append("log", "y"),
            put_blob("run", &blob),
        ];
        assert_eq!(
            store.commit(&requires, writes).await,
            Ok(Committed::Refused { index: 1 })
        );
    }
    assert_eq!(store.get("new").await, Ok(None));
    assert_eq!(
        (store.counter("spent").await, store.log_length("log").await),
        (Ok(5), Ok(1))
    );
    assert!(!holds(store, "run", &blob).await);
}

async fn one_of_many_rivals_wins(store: &Store) {
    let free = [Require::Absent {
        key: "lease".into(),
    }];
    let outcomes =
        join_all((0..50).map(|_| store.commit(&free, vec![put("lease", "x"), add("winners", 1)])))
            .await;
    assert_eq!(
        outcomes
            .iter()
            .filter(|outcome| **outcome == Ok(Committed::Yes))
            .count(),
        1
    );
    assert_eq!(store.counter("winners").await, Ok(1));
}

async fn parallel_additions_never_pass_a_limit(store: &Store) {
    let room = [Require::AtMost {
        counter: "spent".into(),
        limit: 90,
    }];
    join_all((0..50).map(|_| store.commit(&room, vec![add("spent", 10)]))).await;
    assert_eq!(store.counter("spent").await, Ok(100));
    write(store, [add("spent", -130)]).await;
    assert_eq!(store.counter("spent").await, Ok(-30));
}

async fn a_log_is_read_in_order_from_any_position(store: &Store) {
    let entries: Vec<_> = (0..600)
        .map(|number| bytes::Bytes::from(number.to_string()))
        .collect();
    let empty = [Require::LogLength {
        log: "log".into(),
        length: 0,
    }];
    let appends = entries
        .iter()
        .map(|entry| append("log", entry.clone()))
        .collect();
    assert_eq!(store.commit(&empty, appends).await, Ok(Committed::Yes));
    for (from, limit) in [
        (0, usize::MAX),
        (0, 0),
        (1, 256),
        (88, 512),
        (599, 5),
        (600, 1),
        (u64::MAX, usize::MAX),
    ] {
        let expected: Vec<_> = entries
            .iter()
            .skip(from as usize)
            .take(limit)
            .cloned()
            .collect();
        assert_eq!(
            store.read_log("log", from, limit).await,
            Ok(expected),
            "from {from}, limit {limit}"
        );
    }
    write(store, [Write::DeleteLog { log: "log".into() }]).await;
    assert_eq!(store.log_length("log").await, Ok(0));
}

async fn only_members_whose_time_has_come_are_due(store: &Store) {
    let before = store.now().await.unwrap();
    let hour = Duration::from_secs(3600);
    let delays = [
        ("now", Duration::ZERO),
        ("later", hour),
        ("never", Duration::MAX),
    ];
    write(
        store,
        delays.map(|(member, delay)| index("timers", member, Score::After(delay))),
    )
    .await;
    let after = store.now().await.unwrap();

    let all = store.range("timers", Range::default()).await.unwrap();
    assert!(
        (before..=after).contains(&(all[1].1 - 3_600_000)),
        "{all:?}"
    );
    assert_eq!(
        store.due("timers", 10).await.unwrap(),
        [("now".into(), all[0].1)]
    );
    let due = |member: &str| Require::Due {
        index: "timers".into(),
        member: member.into(),
    };
    assert_eq!(
        store.commit(&[due("now"), due("later")], vec![]).await,
        Ok(Committed::Refused { index: 1 })
    );

    write(
        store,
        [Write::Unindex {
            index: "timers".into(),
            member: "now".into(),
        }],
    )
    .await;
    assert_eq!(
        (
            store.due("timers", 10).await,
            store.index_len("timers").await
        ),
        (Ok(vec![]), Ok(2))
    );
}

async fn writes_apply_in_order_and_kinds_do_not_collide(store: &Store) {
    let old = Blob::new("old");
    let new = Blob::new("new");
    write(
        store,
        [
            put("x", "old"),
            put("x", "new"),
            index("x", "x", Score::At(1)),
            index("x", "x", Score::At(2)),
        ],
    )
    .await;
    write(
        store,
        [
            append("x", "old"),
            Write::DeleteLog { log: "x".into() },
            append("x", "new"),
        ],
    )
    .await;
    write(
        store,
        [
            add("x", 7),
            Write::DeleteCounter {
                counter: "x".into(),
            },
            add("x", 2),
        ],
    )
    .await;
    write(
        store,
        [put_blob("x", &old), delete_blobs("x"), put_blob("x", &new)],
    )
    .await;

    assert_eq!(store.get("x").await.unwrap().unwrap().value, "new");
    assert_eq!(
        store.range("x", Range::default()).await.unwrap(),
        [("x".into(), 2)]
    );
    assert_eq!(store.read_log("x", 0, 9).await.unwrap(), ["new"]);
    assert_eq!(store.counter("x").await, Ok(2));
    assert_eq!(
        store.blobs("x", &[old.hash(), new.hash()]).await,
        Ok(vec![None, Some("new".into())])
    );
}

async fn blobs_live_and_die_with_their_scope(store: &Store) {
    let blob = Blob::new("shared");
    let empty = Blob::new("");
    let scopes = ["", "run", "run/1", "run:blobs:%1"];
    write(store, scopes.map(|scope| put_blob(scope, &blob))).await;
    write(store, [put_blob("run", &blob), put_blob("run", &empty)]).await;
    assert!(holds(store, "run", &empty).await && !holds(store, "run/1", &empty).await);
    assert_eq!(store.blob("run", "../not a hash").await, Ok(None));
    for scope in scopes {
        assert!(
            holds(store, scope, &blob).await,
            "{scope:?} went with another scope"
        );
        write(store, [delete_blobs(scope)]).await;
        assert!(!holds(store, scope, &blob).await);
    }
}

async fn large_and_numerous_blobs_come_back_whole(store: &Store) {
    let blobs: Vec<_> = (0..200)
        .map(|seed| noise(seed, if seed == 7 { 20 << 20 } else { 20_000 }))
        .collect();
    write(
        store,
        blobs
            .iter()
            .chain([&blobs[7]])
            .map(|blob| put_blob("run", blob))
            .collect::<Vec<_>>(),
    )
    .await;
    let read = store
        .blobs("run", &blobs.iter().map(Blob::hash).collect::<Vec<_>>())
        .await
        .unwrap();
    assert!(
        read.into_iter()
            .eq(blobs.iter().map(|blob| Some(blob.bytes().clone())))
    );
}

async fn what_is_past_a_limit_fails_the_whole_commit(store: &Store) {
    write(store, [add("big", MAX_NUMBER)]).await;
    let size = MAX_VALUE_BYTES + 1;
    let limit = MAX_VALUE_BYTES;
    for (bad, error) in [
        (add("big", 1), StoreError::OutOfRange("big".into())),
        (
            index("far", "x", Score::At(i64::MIN)),
            StoreError::OutOfRange("far".into()),
        ),
        (
            append("log", vec![0; size]),
            StoreError::TooLarge {
                name: "log".into(),
                size,
                limit,
            },
        ),
    ] {
        let (failed, beside) = tokio::join!(
            store.commit(&[], vec![put("key", "x"), bad]),
            store.commit(&[], vec![add("n", 1)])
        );
        assert_eq!((failed, beside), (Err(error), Ok(Committed::Yes)));
    }
    assert_eq!(store.get("key").await, Ok(None));
    assert_eq!(
        (store.counter("big").await, store.counter("n").await),
        (Ok(MAX_NUMBER), Ok(3))
    );
}
