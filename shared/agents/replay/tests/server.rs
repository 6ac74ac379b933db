use serde_json::{Value, json};
use triyoke_replay::{Answer, ModelServer, Recording, Request, ServerOptions};

const RECORDING: &str = r#"{"version": 1, "conversations": [
    {"key": "plan", "replies": [{"text": "Planned"}]},
    {"key": "build", "replies": [{"calls": [{"name": "bash", "input": {"command": "ls"}}]}, {"text": "Built"}]}
]}"#;

/// Sends a request made of a few defaults and `members`.
async fn post(server: &ModelServer, members: Value) -> (u16, Value) {
    let mut body =
        json!({"model": "claude-opus-5-5", "max_tokens": 100, "messages": [user(json!("Hi"))]});
    body.as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let request = client
        .post(format!("{}/v1/messages", server.url()))
        .json(&body);
    let response = request
        .header("x-api-key", "any")
        .header("anthropic-version", "2026-10-21")
        .send()
        .await
        .unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

fn user(content: Value) -> Value {
    json!({"role": "user", "content": content})
}

fn assistant(content: Value) -> Value {
    json!({"role": "assistant", "content": content})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn marked(text: &str) -> Value {
    json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}})
}

#[tokio::test]
async fn what_the_real_service_refuses_never_reaches_the_script() {
    let options = ServerOptions {
        window: 500,
        ..ServerOptions::default()
    };
    let server = ModelServer::start_with(options, |_| Answer::text("ok"))
        .await
        .unwrap();
    let hi = user(json!("Hi"));
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "done"});
    let call = assistant(json!([{"type": "tool_use", "id": "a", "name": "bash", "input": {}}]));
    let thought =
        assistant(json!([{"type": "thinking", "thinking": "", "signature": "forged"}, text("a")]));
    let failed = json!({
        "type": "tool_result",
        "tool_use_id": "a",
        "is_error": true,
        "content": [{"type": "image"}],
    });
    let cases = [
        (
            json!({"messages": [hi, call, user(json!([failed]))]}),
            "only text",
        ),
        (json!({"messages": [hi, call, hi]}), "needs its tool_result"),
        (
            json!({"messages": [hi, call, user(json!([text("a"), result]))]}),
            "needs its tool_result",
        ),
        (
            json!({"messages": [user(json!([result]))]}),
            "answers no tool_use",
        ),
        (
            json!({"messages": [hi, call, user(json!([result])), call, user(json!([result]))]}),
            "unique",
        ),
        (
            json!({"messages": [hi, assistant(json!("Sure"))]}),
            "last message",
        ),
        (json!({"messages": [user(json!(" "))]}), "blank"),
        (json!({"messages": [user(json!([]))]}), "empty"),
        (
            json!({"messages": [user(vec![marked("a"); 5].into())]}),
            "at most 4",
        ),
        (
            json!({"messages": [hi, thought, hi]}),
            "bound to a different conversation",
        ),
        (
            json!({"messages": [user(json!([{"type": "image", "source": {"data": "AAAA"}}]))]}),
            "could not process",
        ),
        (json!({"system": "long ".repeat(500)}), "prompt is too long"),
        (json!({"temperature": 1}), "temperature"),
        (json!({"tool_choice": {"type": "any"}}), "tool_choice"),
        (json!({"thinking": {"type": "disabled"}}), "thinking"),
    ];
    for (members, reason) in cases {
        assert_eq!(post(&server, members).await.0, 400, "{reason}");
        assert!(
            server.refusals().last().unwrap().contains(reason),
            "{reason}: {:?}",
            server.refusals()
        );
    }
    assert_eq!(server.request_count(), 0);
}

#[tokio::test]
async fn the_cache_is_missed_beyond_twenty_blocks_and_after_a_change_of_effort() {
    for (between, effort, hit) in [(5, "high", true), (25, "high", false), (5, "low", false)] {
        let server = ModelServer::start(|_| Answer::text("ok")).await.unwrap();
        post(
            &server,
            json!({"messages": [user(json!([marked("a")]))], "output_config": {"effort": "high"}}),
        )
        .await;
        let content = [vec![text("a"); 1 + between], vec![marked("z")]].concat();
        post(
            &server,
            json!({"messages": [user(content.into())], "output_config": {"effort": effort}}),
        )
        .await;
        let requests = server.requests();
        let usage = requests[1].usage().unwrap();
        assert_eq!(
            usage.cache_read,
            if hit { requests[0].prompt_tokens() } else { 0 }
        );
        assert_eq!(
            usage.cache_read + usage.cache_write,
            requests[1].prompt_tokens()
        );
    }
}

#[tokio::test]
async fn a_script_sees_the_conversation_as_text_and_may_answer_later() {
    let server = ModelServer::start(|_| Answer::later(async { Answer::call("bash", json!({})) }))
        .await
        .unwrap();
    let opening = user(json!([text("Spec"), text("Step: build\nGo")]));
    let mut members =
        json!({"system": "Be good", "tools": [{"name": "bash"}], "messages": [opening]});
    let content = post(&server, members.clone()).await.1["content"].take();
    let result =
        json!({"type": "tool_result", "tool_use_id": content[1]["id"], "content": "a.txt"});
    members["messages"] = json!([
        opening,
        assistant(content),
        user(json!([result, text("Hurry")]))
    ]);
    post(&server, members).await;
    let seen = &server.requests()[1];
    assert_eq!(
        [seen.system(), seen.step(), seen.news()],
        ["Be good", "build", "a.txt\nHurry"]
    );
    assert_eq!(
        (seen.turn(), seen.tool_names(), seen.last_results()),
        (1, vec!["bash".into()], vec!["a.txt".into()])
    );
}

#[tokio::test]
async fn a_recording_answers_by_key_and_turn_until_it_ends() {
    let server = Recording::from_json(RECORDING)
        .unwrap()
        .serve(Request::step)
        .await
        .unwrap();
    let at = async |key: &str, turn: usize| {
        let mut messages = vec![user(format!("Step: {key}").into())];
        (0..turn).for_each(|_| messages.extend([assistant(json!("a")), user(json!("b"))]));
        post(&server, json!({"messages": messages})).await
    };
    assert_eq!(at("build", 1).await.1["content"][1], text("Built"));
    assert_eq!(
        at("build", 0).await.1["content"][1]["input"],
        json!({"command": "ls"})
    );
    assert_eq!(at("plan", 0).await, at("plan", 0).await);
    let (status, error) = at("plan", 1).await;
    assert_eq!(status, 400);
    assert!(
        error["error"]["message"]
            .as_str()
            .unwrap()
            .contains(r#"no reply 2 for "plan""#)
    );
}

#[test]
fn a_recording_is_outdated_if_its_evaluators_call_record_and_none_of_todays_tools() {
    let read = |key: &str, tools: &[&str]| {
        let calls: Vec<_> = tools
            .iter()
            .map(|name| json!({"name": name, "input": {}}))
            .collect();
        let conversation = json!({"key": key, "replies": [{"calls": calls}]});
        Recording::from_json(&json!({"version": 1, "conversations": [conversation]}).to_string())
    };
    let error = read("evaluate-1", &["browser", "record"]).unwrap_err();
    assert!(error.to_string().contains("record it again"), "{error}");
    assert!(read("evaluate-1", &["record", "check"]).is_ok());
    assert!(read("build-1", &["record"]).is_ok());
}

#[test]
fn a_recording_survives_an_editor_and_bad_ones_are_explained() {
    let recording = Recording::from_json(RECORDING).unwrap();
    let saved = format!("\u{feff}{}", recording.to_json().replace('\n', "\r\n"));
    assert_eq!(Recording::from_json(&saved).unwrap(), recording);
    let cases = [
        (r#"{"version": 2, "other": []}"#.to_owned(), "upgrade"),
        (RECORDING.replace("plan", "build"), "two conversations"),
        (RECORDING.replace("text", "txet"), "txet"),
    ];
    for (json, reason) in cases {
        assert!(
            Recording::from_json(&json)
                .unwrap_err()
                .to_string()
                .contains(reason),
            "{reason}"
        );
    }
}
