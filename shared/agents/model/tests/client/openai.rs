use serde_json::{Value, json};
use triyoke_model::*;
use triyoke_replay::Answer;
use triyoke_transcript::{Reply, Stop, Usage};

use crate::support::*;

const GPT: &str = "openai/gpt-6.2-sol";
const LOCAL: &str = "vllm/Qwen/coder";

async fn streamed(id: &str, history: &History, events: &[Value]) -> Result<Reply, CallError> {
    let server = canned(200, sse(events)).await;
    let reply = model_at(&server.url, id, ModelSettings::default())
        .reply(history, ask())
        .await;
    let (path, headers) = server.seen.lock().unwrap().remove(0);
    assert_eq!(
        path,
        if id == GPT {
            "/v1/responses"
        } else {
            "/v1/chat/completions"
        }
    );
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    reply
}

async fn chat(history: &History, deltas: &[Value]) -> Reply {
    let mut events: Vec<_> = deltas
        .iter()
        .map(|delta| json!({"choices": [{"delta": delta}]}))
        .collect();
    events.extend([
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
        json!("[DONE]"),
    ]);
    streamed(LOCAL, history, &events).await.unwrap()
}

fn fragment(index: Option<u32>, id: Option<&str>, name: Option<&str>, arguments: Value) -> Value {
    json!({
        "tool_calls": [
            {"index": index, "id": id, "function": {"name": name, "arguments": arguments}},
        ],
    })
}

fn next_request(id: &str, reply: &Reply, parts: &[Part]) -> Value {
    let mut history = history();
    answer(&mut history, reply, parts);
    body(&offline(id), &history)
}

#[tokio::test]
async fn calls_are_told_apart_however_the_server_numbers_them() {
    let one = json!({"n": 1});
    let two = json!({"n": 2});
    let bash = Some("bash");
    let whole = |index, ids: [Option<&str>; 2]| {
        vec![
            fragment(index, ids[0], bash, one.clone()),
            fragment(index, ids[1], bash, two.to_string().into()),
        ]
    };
    let interleaved = vec![
        fragment(Some(0), Some("a"), bash, json!("")),
        fragment(Some(1), Some("b"), bash, json!("{\"n\"")),
        fragment(Some(0), None, None, json!("{\"n\":1}")),
        fragment(Some(1), Some("b"), bash, json!(":2}")),
    ];
    let a = Some("a");
    let b = Some("b");
    for deltas in [
        whole(Some(0), [a, b]),
        whole(None, [a, b]),
        whole(Some(0), [a, a]),
        whole(None, [None; 2]),
        interleaved,
    ] {
        let reply = chat(&history(), &deltas).await;
        assert_eq!(
            reply
                .calls
                .iter()
                .map(|call| &call.input)
                .collect::<Vec<_>>(),
            [&one, &two],
            "{deltas:?}"
        );
        assert_ne!(reply.calls[0].id, reply.calls[1].id);
        assert_eq!((reply.stop, reply.usage), (Stop::ToolUse, None));
    }
}

#[tokio::test]
async fn an_id_from_an_earlier_turn_is_replaced_and_the_conversation_moves_to_another_protocol() {
    let mut history = history();
    for _ in 0..2 {
        let reply = chat(
            &history,
            &[fragment(
                Some(0),
                Some("functions.bash:0"),
                Some("bash"),
                json!("{}"),
            )],
        )
        .await;
        answer(&mut history, &reply, &[]);
    }
    let (server, claude) = scripted(|_| Answer::text("mine now").and_call("bash", json!({}))).await;
    let reply = claude.reply(&history, ask()).await.unwrap();
    assert_eq!(server.requests()[0].turn(), 2);
    answer(&mut history, &reply, &[]);
    for id in [LOCAL, GPT] {
        let sent = body(&offline(id), &history).to_string();
        assert!(
            sent.contains("mine now")
                && !sent.contains("signature")
                && !sent.contains("cache_control"),
            "{sent}"
        );
    }
    let signed =
        &body(&offline("gemini/any"), &history)["messages"][2]["tool_calls"][0]["extra_content"];
    assert_eq!(
        signed["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
    claude.reply(&history, ask()).await.unwrap();
}

#[tokio::test]
async fn a_garbled_tool_name_goes_back_in_a_form_that_providers_take() {
    let name = format!("bash <|{}", "x".repeat(300));
    let reply = chat(
        &history(),
        &[fragment(Some(0), Some("a"), Some(&name), json!("{}"))],
    )
    .await;
    let sent = next_request(LOCAL, &reply, &[]);
    assert_eq!(
        sent["messages"][2]["tool_calls"][0]["function"]["name"],
        format!("bash___{}", "x".repeat(57))
    );
}

#[tokio::test]
async fn chat_replays_valid_json_in_place_of_broken_arguments() {
    let reply = chat(
        &history(),
        &[fragment(
            Some(0),
            Some("a"),
            Some("bash"),
            json!("{\"path\":"),
        )],
    )
    .await;
    let sent = next_request(LOCAL, &reply, &[Part::Text("not JSON".into())]);
    assert_eq!(
        sent["messages"][2]["tool_calls"][0]["function"]["arguments"],
        "{}"
    );
    assert_eq!(
        sent["messages"][3],
        json!({"role": "tool", "tool_call_id": "a", "content": "Error:\n\nnot JSON"})
    );
}

#[tokio::test]
async fn chat_echoes_reasoning_and_signatures_and_moves_images_after_the_results() {
    let extra = json!({"google": {"thought_signature": "sig"}});
    let call = json!({
        "id": "a",
        "type": "function",
        "function": {"name": "bash", "arguments": "{ }"},
        "extra_content": extra,
    });
    let detail = |text, signature| {
        json!([
            {"type": "reasoning.text", "index": 0, "text": text, "signature": signature},
        ])
    };
    let deltas = [
        json!({"reasoning": "Le", "reasoning_details": detail("Le", "")}),
        json!({"reasoning": "t me", "reasoning_details": detail("t me", "s")}),
        json!({"tool_calls": [call]}),
    ];
    let sent = next_request(LOCAL, &chat(&history(), &deltas).await, &[screenshot(8, 8)]);
    let details = detail("Let me", "s");
    assert_eq!(
        sent["messages"][2],
        json!({
            "role": "assistant",
            "content": null,
            "tool_calls": [call],
            "reasoning": "Let me",
            "reasoning_details": details,
        })
    );
    assert_eq!(sent["messages"][3]["role"], "tool");
    assert!(
        sent["messages"][4]["content"][1]["image_url"]["url"]
            .as_str()
            .unwrap()
            .starts_with("data:image/png;base64,i")
    );
}

#[tokio::test]
async fn chat_usage_leaves_cached_tokens_out_of_the_input_and_counts_hidden_thinking() {
    let details = json!({"cached_tokens": 80});
    let usage = json!({
        "prompt_tokens": 100,
        "completion_tokens": 5,
        "total_tokens": 130,
        "prompt_tokens_details": details,
    });
    let last = json!({"choices": [{"delta": {"content": "hi"}, "finish_reason": "length"}]});
    let reply = streamed(
        LOCAL,
        &history(),
        &[last, json!({"choices": [], "usage": usage})],
    )
    .await
    .unwrap();
    assert_eq!(
        reply.usage,
        Some(Usage {
            input: 20,
            cache_read: 80,
            output: 30,
            ..Usage::default()
        })
    );
    assert_eq!(reply.stop, Stop::Truncated);
}

#[tokio::test]
async fn a_call_written_as_text_is_noticed() {
    let cases = [
        ("<tool_call>{\"name\": \"bash\"}</tool_call>", true),
        (
            "```json\n{\"name\": \"bash\", \"arguments\": {}}\n```",
            true,
        ),
        ("I made a tool call, and the app has a <form>.", false),
    ];
    for (text, expected) in cases {
        assert_eq!(
            chat(&history(), &[json!({"content": text})])
                .await
                .has_call_markup(),
            expected,
            "{text}"
        );
    }
}

#[tokio::test]
async fn responses_items_go_back_verbatim() {
    let items = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}),
        json!({
            "type": "message",
            "role": "assistant",
            "phase": "commentary",
            "content": [{"type": "output_text", "text": "On it"}],
        }),
        json!({
            "type": "function_call",
            "id": "fc_1",
            "call_id": "c1",
            "name": "bash",
            "arguments": "{\"command\": \"ls\"}",
        }),
    ];
    let mut events = items
        .clone()
        .map(|item| json!({"type": "response.output_item.done", "item": item}))
        .to_vec();
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    let usage = json!({"input_tokens": 100, "input_tokens_details": details, "output_tokens": 7});
    events.push(json!({"type": "response.completed", "response": {"usage": usage}}));
    let reply = streamed(GPT, &history(), &events).await.unwrap();
    assert_eq!(
        (reply.text.as_str(), &reply.calls[0].input),
        ("On it", &json!({"command": "ls"}))
    );
    assert_eq!(
        reply.usage,
        Some(Usage {
            input: 10,
            cache_read: 60,
            cache_write: 30,
            output: 7,
            ..Usage::default()
        })
    );
    let sent = next_request(GPT, &reply, &[screenshot(8, 8)]);
    assert_eq!(sent["input"].as_array().unwrap()[1..4], items);
    assert_eq!(sent["input"][4]["output"][0]["type"], "input_image");
    assert_eq!(
        (&sent["store"], &sent["tools"][0]["strict"]),
        (&json!(false), &json!(false))
    );
}

#[tokio::test]
async fn errors_and_early_ends_inside_a_stream_are_classified() {
    let transient = CallErrorKind::Transient { retry_after: None };
    let failed = |code| {
        json!({
            "type": "response.failed",
            "response": {"error": {"code": code, "message": "No"}},
        })
    };
    let cases = [
        (GPT, failed("server_error"), transient),
        (GPT, failed("invalid_prompt"), CallErrorKind::Refused),
        (GPT, failed("invalid_image"), CallErrorKind::Invalid),
        (
            GPT,
            json!({"type": "error", "code": "context_length_exceeded", "message": "No"}),
            CallErrorKind::Overflow,
        ),
        (
            GPT,
            json!({"type": "error", "error": {"type": "insufficient_quota"}}),
            CallErrorKind::Quota,
        ),
        (
            GPT,
            json!({"type": "response.output_text.delta", "delta": "half"}),
            transient,
        ),
        (
            LOCAL,
            json!({"error": {"code": 429, "message": "No"}}),
            CallErrorKind::RateLimited { retry_after: None },
        ),
        (
            LOCAL,
            json!({"choices": [{"delta": {"content": "half"}}]}),
            transient,
        ),
    ];
    for (id, event, kind) in cases {
        let failure = streamed(id, &history(), &[event]).await.unwrap_err();
        assert_eq!(failure.kind, kind, "{failure}");
    }
}

#[tokio::test]
async fn a_response_that_used_every_token_is_cut_off_whatever_its_status() {
    let output =
        json!([{"type": "function_call", "call_id": "a", "name": "bash", "arguments": "{}"}]);
    let usage = json!({"input_tokens": 9, "output_tokens": ask().max_tokens});
    let response = json!({"status": "completed", "output": output, "usage": usage});
    let reply = streamed(
        GPT,
        &history(),
        &[json!({"type": "response.completed", "response": response})],
    )
    .await
    .unwrap();
    assert_eq!(reply.stop, Stop::Truncated);
    assert!(reply.calls[0].malformed.is_some());
}

#[tokio::test]
async fn a_filtered_reply_is_a_refusal_whatever_cause_follows_the_reason() {
    for reason in ["content_filter", "content_filter: RECITATION"] {
        let reply = streamed(
            LOCAL,
            &history(),
            &[json!({"choices": [{"finish_reason": reason}]})],
        )
        .await
        .unwrap();
        assert_eq!(reply.stop, Stop::Refused(reason.into()));
    }
}
