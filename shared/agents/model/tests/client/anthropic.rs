use serde_json::{Value, json};
use triyoke_model::*;
use triyoke_replay::{Answer, Request};
use triyoke_transcript::{Reply, Stop, Usage};

use crate::support::*;

fn ls() -> Value {
    json!({"command": "ls"})
}

/// The reply to `first`, after checking that the server takes it back.
async fn round_trip(first: fn() -> Answer) -> (Reply, Value) {
    let (server, model) = scripted(move |request| {
        if request.turn() == 0 {
            first()
        } else {
            Answer::text("ok")
        }
    })
    .await;
    let mut history = history();
    let reply = model.reply(&history, ask()).await.unwrap();
    answer(&mut history, &reply, &[Part::Text(" \n".into())]);
    assert_eq!(model.reply(&history, ask()).await.unwrap().text, "ok");
    (
        reply,
        server.requests()[1].body()["messages"][1]["content"].clone(),
    )
}

#[tokio::test]
async fn text_calls_and_signed_thinking_go_back_as_they_came() {
    let (reply, sent) = round_trip(|| {
        Answer::text("Looking…")
            .and_call("bash", ls())
            .and_call("bash", json!({}))
    })
    .await;
    assert_eq!(
        (reply.text.as_str(), &reply.stop, reply.model.as_str()),
        ("Looking…", &Stop::ToolUse, OPUS)
    );
    assert_eq!(
        reply
            .calls
            .iter()
            .map(|call| &call.input)
            .collect::<Vec<_>>(),
        [&ls(), &json!({})]
    );
    let kinds: Vec<_> = sent
        .as_array()
        .unwrap()
        .iter()
        .map(|block| &block["type"])
        .collect();
    assert_eq!(kinds, ["thinking", "text", "tool_use", "tool_use"]);
}

#[tokio::test]
async fn unparsable_arguments_go_back_as_valid_json() {
    let (reply, sent) = round_trip(|| Answer::raw_call("bash", r#"{"path":"#)).await;
    assert!(
        reply.calls[0]
            .malformed
            .as_ref()
            .unwrap()
            .contains("not a JSON object")
    );
    assert_eq!(sent[1]["input"], json!({}));
}

#[tokio::test]
async fn no_call_of_a_cut_off_reply_may_run_even_if_it_parses() {
    let (reply, _) =
        round_trip(|| Answer::call("write_file", json!({"path": "a"})).stop_reason("max_tokens"))
            .await;
    assert_eq!(reply.stop, Stop::Truncated);
    assert!(
        reply.calls[0]
            .malformed
            .as_ref()
            .unwrap()
            .contains("cut off")
    );
}

#[tokio::test]
async fn empty_blank_and_refused_replies_never_leave_a_blank_message() {
    let refused = || {
        Answer::text("secret")
            .and_call("bash", ls())
            .stop_reason("refusal")
    };
    let cases: [(fn() -> Answer, Stop); 3] = [
        (Answer::empty, Stop::Finished),
        (|| Answer::text("\n "), Stop::Finished),
        (refused, Stop::Refused("refusal".into())),
    ];
    for (first, stop) in cases {
        let (reply, sent) = round_trip(first).await;
        assert_eq!(
            (reply.text, reply.calls, reply.stop),
            (String::new(), vec![], stop)
        );
        assert_eq!(sent, json!([{"type": "text", "text": "(no reply)"}]));
    }
}

#[tokio::test]
async fn a_failed_call_keeps_its_screenshot_and_says_in_words_that_it_failed() {
    let (server, model) = scripted(|_| Answer::raw_call("bash", "{")).await;
    let mut history = history();
    let reply = model.reply(&history, ask()).await.unwrap();
    answer(&mut history, &reply, &[screenshot(8, 8)]);
    model.reply(&history, ask()).await.unwrap();
    let result = server.requests()[1].body()["messages"][2]["content"][0].clone();
    assert_eq!(
        (&result["content"][0]["text"], &result["content"][1]["type"]),
        (&json!("Error:"), &json!("image"))
    );
}

#[tokio::test]
async fn a_blank_block_goes_back_only_where_it_parts_two_thoughts() {
    let thought = json!({"type": "thinking", "thinking": "", "signature": "s"});
    let blank = json!({"type": "text", "text": ""});
    let blocks = [
        &blank,
        &thought,
        &blank,
        &thought,
        &blank,
        &json!({"type": "text", "text": "Hi"}),
    ];
    let start = |(index, block)| {
        json!({
            "type": "content_block_start",
            "index": index,
            "content_block": block,
        })
    };
    let mut events: Vec<Value> = blocks.iter().enumerate().map(start).collect();
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ]);
    let model = model_at(
        &canned(200, sse(&events)).await.url,
        OPUS,
        ModelSettings::default(),
    );
    let mut history = history();
    let reply = model.reply(&history, ask()).await.unwrap();
    answer(&mut history, &reply, &[]);
    let expected = json!([thought, {"type": "text", "text": "..."}, thought, blocks[5]]);
    assert_eq!(
        (
            reply.text.as_str(),
            &body(&model, &history)["messages"][1]["content"]
        ),
        ("Hi", &expected)
    );
}

#[tokio::test]
async fn usage_is_overwritten_not_added() {
    let usage = triyoke_replay::Usage {
        input: 5,
        cache_read: 70,
        cache_write: 20,
        output: 9,
    };
    let (_server, model) = scripted(move |_| Answer::text("hi").usage(usage)).await;
    let reply = model.reply(&history(), ask()).await.unwrap();
    assert_eq!(
        reply.usage,
        Some(Usage {
            input: 5,
            cache_read: 70,
            cache_write: 20,
            output: 9,
            ..Usage::default()
        })
    );
}

#[tokio::test]
async fn a_long_conversation_with_screenshots_batches_and_a_takeover_is_read_from_the_cache() {
    let batch = |request: &Request| {
        Answer::calls(vec![
            ("bash", ls());
            if request.turn() == 30 { 40 } else { 1 }
        ])
    };
    let (server, model) = scripted(batch).await;
    let mut history = history();
    let shot = screenshot(280, 280);
    for turn in 0..200 {
        let reply = model.reply(&history, ask()).await.unwrap();
        let parts = [
            Part::Text(format!("{turn} {}", "output ".repeat(20))),
            shot.clone(),
        ];
        answer(
            &mut history,
            &reply,
            &parts[..if turn % 4 == 0 { 2 } else { 1 }],
        );
        if turn == 100 {
            let mut restored = blank_history();
            history
                .messages()
                .iter()
                .for_each(|message| restored.push(message.clone()));
            assert!(
                model.request_body(&restored, &ask()).concat()
                    == model.request_body(&history, &ask()).concat()
            );
            history = restored;
        }
    }
    for pair in server.requests().windows(2) {
        assert!(pair[1].extends(&pair[0]));
        assert_eq!(pair[1].usage().unwrap().cache_read, pair[0].prompt_tokens());
    }
    println!("cache reads: {:.3}", server.usage().cache_hit_rate());
    assert!(server.usage().cache_hit_rate() > 0.95);
}

#[tokio::test]
async fn conversations_that_share_their_first_text_share_its_cache() {
    let (server, model) = scripted(|_| Answer::text("ok")).await;
    for own in ["criteria 1 to 5", "criteria 6 to 9"] {
        let mut history = blank_history();
        let parts = vec![Part::Text("spec ".repeat(800)), Part::Text(own.into())];
        history.push(Message::User {
            results: vec![],
            parts,
        });
        model.reply(&history, ask()).await.unwrap();
    }
    assert!(server.requests()[1].usage().unwrap().cache_read > 1000);
}

#[tokio::test]
async fn effort_is_sent_in_the_form_that_each_model_takes() {
    let (server, opus) = scripted(|_| Answer::text("ok")).await;
    let haiku = model_at(
        server.url(),
        "anthropic/claude-haiku-4-5",
        ModelSettings::default(),
    );
    opus.reply(&history(), ask()).await.unwrap();
    haiku.reply(&history(), ask()).await.unwrap();
    haiku
        .reply(
            &history(),
            Ask {
                max_tokens: 900,
                ..ask()
            },
        )
        .await
        .unwrap();
    let requests = server.requests();
    assert_eq!(requests[0].effort(), Some("xhigh"));
    let thinking: Vec<_> = requests
        .iter()
        .map(|request| request.body()["thinking"].clone())
        .collect();
    assert_eq!(
        thinking,
        [
            json!({"type": "adaptive"}),
            json!({"type": "enabled", "budget_tokens": 4000}),
            Value::Null
        ]
    );
}

#[tokio::test]
async fn thinking_under_a_rewritten_history_is_unbound_and_works_without_its_raw_form() {
    let (_server, model) = scripted(|_| Answer::call("bash", ls())).await;
    let reply = model.reply(&history(), ask()).await.unwrap();
    let rewritten = |reply: &Reply| {
        let mut history = blank_history();
        history.push(Message::user("Something else."));
        answer(&mut history, reply, &[]);
        history
    };
    assert_eq!(
        model
            .reply(&rewritten(&reply), ask())
            .await
            .unwrap_err()
            .kind,
        CallErrorKind::Unbound
    );
    model
        .reply(&rewritten(&Reply { raw: None, ..reply }), ask())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_server_that_counts_far_less_than_was_sent_is_flagged_unless_the_rest_was_cached() {
    for (cache_read, flagged) in [(0, true), (26_000, false)] {
        let usage = triyoke_replay::Usage {
            input: 4096,
            cache_read,
            cache_write: 0,
            output: 1,
        };
        let (_server, model) = scripted(move |_| Answer::text("hi").usage(usage)).await;
        let mut history = history();
        history.push(Message::user("word".repeat(30_000)));
        let reply = model.reply(&history, ask()).await.unwrap();
        assert_eq!(
            reply.undercount.map(|gap| gap.counted),
            flagged.then_some(4096)
        );
        history.push(Message::Assistant(reply));
        assert!(history.estimated_tokens() > 30_000);
    }
}
