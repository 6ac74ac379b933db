use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use sandbox_daemon::{Capped, edit};
use triyoke_protocol::{Reply, Request, Script, SnapshotPart, limits, receive, send};
use triyoke_snapshot::{decode_path, encode_path};

use crate::{
    harness::Daemon,
    snapshots::{FINGERPRINT, Store},
};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(future)
}

fn file_operation() -> impl Strategy<Value = String> {
    let path = || select(vec!["a", "b", "a/a", "a/b", "b/a", "a/a/a", "a.x"]);
    let template = select(vec![
        "mkdir -p X",
        "mkdir -p X",
        "echo $RANDOM >> X",
        "echo same > X",
        "rm -rf X",
        "mv -T X Y",
        "mv -T X swap; mv -T Y X; mv -T swap Y",
        "cp -rT X Y",
        "ln -sT nowhere X",
        "chmod 700 X",
    ]);
    (template, path(), path()).prop_map(|(template, x, y)| template.replace('X', x).replace('Y', y))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_request_survives_any_fragmentation(
        text in any::<String>(),
        millis in any::<u64>(),
        pipe in 1..64_usize,
    ) {
        let script = Script { text, ..Script::default() };
        let request = Request::Run {
            script,
            timeout: Duration::from_millis(millis),
            stdin_bytes: 0,
            output_cap: pipe,
        };
        let (mut writer, mut reader) = tokio::io::duplex(pipe);
        let (sent, received) = block_on(async {
            tokio::join!(send(&mut writer, &request), receive::<Request>(&mut reader))
        });
        sent.unwrap();
        prop_assert_eq!(received.unwrap(), request);
    }

    #[test]
    fn garbage_is_never_read_past_its_length(
        length in prop_oneof![0..40_u32, any::<u32>()],
        body in vec(0..6_u8, 40),
    ) {
        let frame = [&length.to_be_bytes()[..], &body].concat();
        let mut rest = frame.as_slice();
        let result = block_on(receive::<Reply<SnapshotPart>>(&mut rest));
        if length as usize > limits::FRAME_BYTES {
            prop_assert!(result.is_err() && rest.len() == body.len());
        } else {
            prop_assert_eq!(rest.len(), body.len().saturating_sub(length as usize));
        }
    }

    #[test]
    fn any_name_survives_encoding(
        name in vec(prop_oneof![any::<u8>(), select(&b"%25F"[..])], 0..20),
    ) {
        prop_assert_eq!(decode_path(&encode_path(&name)), name);
    }

    #[test]
    fn capped_output_accounts_for_every_byte(
        text in "[aé😀]{0,60}",
        cap in 0..80_usize,
        piece in 1..30_usize,
    ) {
        let mut capped = Capped::new(cap);
        text.as_bytes().chunks(piece).for_each(|piece| capped.push(piece));
        let shown = capped.text();
        if let Some((head, rest)) = shown.split_once("\n[... ") {
            let (dropped, tail) = rest.split_once(" bytes dropped ...]\n").unwrap();
            prop_assert!(text.len() > cap && text.starts_with(head) && text.ends_with(tail));
            prop_assert!((cap.saturating_sub(6)..=cap).contains(&(head.len() + tail.len())));
            prop_assert_eq!(
                head.len() + dropped.parse::<usize>().unwrap() + tail.len(),
                text.len()
            );
        } else {
            prop_assert!(text.len() <= cap && shown == text);
        }
    }

    #[test]
    fn reads_of_a_job_never_split_a_character(text in "[aé😀]{0,40}", piece in 1..9_usize) {
        let mut capped = Capped::new(12);
        let mut read = String::new();
        for piece in text.as_bytes().chunks(piece) {
            capped.push(piece);
            read += &capped.take_whole_characters();
        }
        prop_assert_eq!(read, text);
    }

    #[test]
    fn an_edit_changes_only_its_match(
        before in vec(select(&b"a\r\n\xFC"[..]), 0..12),
        after in vec(select(&b"a\r\n\xFC"[..]), 0..12),
        inner in "[a\n]{0,5}",
        new in "[b\n]{0,5}",
        ending in select(vec!["\n", "\r\n"]),
    ) {
        let old = format!("<\n{inner}>");
        let around =
            |text: &str| [&before[..], text.replace('\n', ending).as_bytes(), &after].concat();
        prop_assert_eq!(
            edit(&around(&old), &old, &new, false, usize::MAX)
                .unwrap()
                .content,
            around(&new)
        );
    }

    #[test]
    fn replacing_all_agrees_with_the_standard_library(
        content in "[ab\n]{0,20}",
        old in "[ab\n]{1,3}",
        new in "[c\n]{0,2}c",
    ) {
        let edited = edit(content.as_bytes(), &old, &new, true, usize::MAX)
            .ok()
            .map(|edited| edited.content);
        prop_assert_eq!(
            edited,
            content
                .contains(&old)
                .then(|| content.replace(&old, &new).into_bytes())
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 20, ..seeded(12) })]

    #[test]
    fn snapshots_follow_any_file_operations(turns in vec(vec(file_operation(), 1..6), 8)) {
        block_on(async {
            let source = Daemon::start().await;
            let copy = Daemon::start().await;
            let mut store = Store::default();
            for turn in turns {
                source.output(&turn.join("\n")).await;
                store.save(&source).await;
                store.restore(&copy).await.unwrap();
                assert_eq!(copy.sh(FINGERPRINT).await, source.sh(FINGERPRINT).await);
            }
        });
    }
}
