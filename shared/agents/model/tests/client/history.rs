use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;
use triyoke_model::*;
use triyoke_transcript::{Reply, Stop, ToolCall, Usage};

use crate::support::*;

fn calling(id: String) -> Reply {
    let call = ToolCall {
        id,
        name: "bash".into(),
        input: json!({}),
        malformed: None,
    };
    Reply {
        calls: vec![call],
        stop: Stop::ToolUse,
        model: OPUS.into(),
        ..Reply::default()
    }
}

#[test]
fn a_turn_copies_only_the_end_of_a_long_conversation() {
    let model = offline(OPUS);
    let mut history = history();
    let mut turn = |number: usize| {
        answer(
            &mut history,
            &calling(format!("c{number}")),
            &[Part::Text("x".repeat(2000))],
        );
        model.request_body(&history, &ask())
    };
    for number in 0..199 {
        turn(number);
    }
    let before = turn(199);
    let after = turn(200);
    let is_shared = |chunk: &[u8]| {
        before
            .iter()
            .any(|old| old.as_ptr_range().contains(&chunk.as_ptr()))
    };
    let copied: usize = after
        .iter()
        .filter(|chunk| !is_shared(chunk))
        .map(|chunk| chunk.len())
        .sum();
    assert!(
        after.concat().len() > 400_000 && copied < 40_000,
        "{copied}"
    );
}

#[test]
fn sizes_build_on_the_last_count_of_the_same_model() {
    let mut history = history();
    let usage = Some(Usage {
        input: 10,
        cache_read: 49_000,
        cache_write: 890,
        output: 100,
        ..Usage::default()
    });
    answer(
        &mut history,
        &Reply {
            usage,
            ..calling("a".into())
        },
        &[Part::Text("x".repeat(2920)), screenshot(8, 8)],
    );
    assert_eq!(history.estimated_tokens(), 50_000 + 1000 + 5184);
    assert_eq!(
        history.most_tokens(offline(OPUS).info()),
        50_000 + 3000 + 5184 + 1000
    );
    assert!(history.most_tokens(offline("openai/gpt-6.2-sol").info()) < 10_000);
    assert_eq!(history.image_count(), 1);
    let thought = Some(Usage {
        input: 1,
        output: 70_000,
        ..Usage::default()
    });
    answer(
        &mut history,
        &Reply {
            usage: thought,
            ..calling("b".into())
        },
        &[],
    );
    assert!(history.most_tokens(offline("anthropic/claude-sonnet-5-5").info()) > 70_000);
}

#[test]
fn a_model_without_sight_is_told_that_an_image_was_left_out() {
    let mut settings = ModelSettings::default();
    settings.overrides.insert(
        "vllm/blind".into(),
        ModelOverrides {
            images: Some(false),
            ..Default::default()
        },
    );
    let mut history = history();
    answer(&mut history, &calling("a".into()), &[screenshot(8, 8)]);
    let sent = body(
        &model_at("http://127.0.0.1", "vllm/blind", settings),
        &history,
    )
    .to_string();
    assert!(sent.contains("cannot see images") && !sent.contains("base64"));
}

#[test]
fn stored_messages_stay_readable() {
    let stored = json!([
        {
            "user": {
                "parts": [{"text": "Go"}, {"image": {"media_type": "image/png", "data": "AAAA"}}],
            },
        },
        {
            "assistant": {
                "text": "",
                "calls": [{"id": "a", "name": "bash", "input": {}, "malformed": "cut"}],
                "stop": "truncated",
                "usage": {"input": 1, "cache_read": 2, "cache_write": 3, "output": 4},
                "model": OPUS,
                "raw": {"origin": "anthropic:anthropic", "items": "{}"},
            },
        },
        {"user": {"results": [{"call_id": "a", "parts": [], "is_error": true}]}},
    ]);
    let messages: Vec<Message> = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(messages), stored);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_history_encodes_the_same_turn_by_turn_as_all_at_once(
        turns in vec((any::<String>(), 0..900usize, any::<bool>()), 0..8),
        id in prop::sample::select(vec![OPUS, "openai/gpt-6.2-sol", "vllm/any"]),
    ) {
let model = offline(id);
let mut stepwise = history();
let mut at_once = history();
        for (number, (text, times, image)) in turns.into_iter().enumerate() {
            let mut parts = vec![Part::Text(text.repeat(times))];
            parts.extend(image.then(|| {
                Part::Image(Image {
                    media_type: "image/png".into(),
                    data: text.as_str().into(),
                })
            }));
            for history in [&mut stepwise, &mut at_once] {
                answer(
                    history,
                    &Reply {
                        text: text.clone(),
                        ..calling(format!("c{number}"))
                    },
                    &parts,
                );
            }
            model.request_body(&stepwise, &ask());
        }
        prop_assert_eq!(body(&model, &stepwise), body(&model, &at_once));
    }
}
