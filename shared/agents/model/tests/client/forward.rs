use std::time::Duration;

use serde_json::{Value, json};
use triyoke_model::*;
use triyoke_replay::{Answer, Ending};
use triyoke_transcript::Usage;

use crate::support::*;

fn call(extra: Value) -> Result<AppCall, CallError> {
    let mut body = json!({
        "model": "dearest",
        "max_tokens": 9000,
        "messages": [{"role": "user", "content": "Hi"}],
    });
    body.as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    AppCall::parse(body.to_string().as_bytes())
}

#[tokio::test]
async fn an_app_gets_the_chosen_model_and_limit_and_its_usage_is_counted() {
    let usage = triyoke_replay::Usage {
        input: 12,
        output: 3,
        ..Default::default()
    };
    let (server, model) = scripted(move |_| Answer::text("Hello").usage(usage)).await;
    for (stream, content_type) in [(false, "application/json"), (true, "text/event-stream")] {
        let mark = json!({"type": "ephemeral", "ttl": "1h"});
        let call = call(
            json!({"stream": stream, "temperature": 0.7, "speed": "fast", "cache_control": mark}),
        )
        .unwrap();
        let forwarded = model.forward(call, 500).await.unwrap();
        assert_eq!(
            (forwarded.status, forwarded.content_type.as_str()),
            (200, content_type)
        );
        assert_eq!(
            forwarded.billing,
            Billing::Reported(Usage {
                input: 12,
                output: 3,
                ..Default::default()
            })
        );
        let expected = json!({
            "model": "claude-opus-5-5",
            "max_tokens": 500,
            "stream": stream,
            "cache_control": {"type": "ephemeral"},
            "messages": [{"role": "user", "content": "Hi"}],
        });
        assert_eq!(server.requests().last().unwrap().body(), &expected);
    }
}

#[tokio::test]
async fn an_error_reaches_the_app_without_the_key() {
    let (_server, model) = scripted(|_| Answer::error(401, "authentication_error", KEY)).await;
    let forwarded = model.forward(call(json!({})).unwrap(), 500).await.unwrap();
    assert_eq!((forwarded.status, forwarded.billing), (401, Billing::None));
    assert!(String::from_utf8_lossy(&forwarded.body).contains(r#""message":"[key]""#));
}

#[tokio::test]
async fn a_providers_trouble_is_noticed_inside_a_stream_and_keeps_its_wait() {
    let (_server, model) =
        scripted(|_| Answer::text("Hi").interrupted(0, Ending::Overloaded)).await;
    let forwarded = model
        .forward(call(json!({"stream": true})).unwrap(), 500)
        .await
        .unwrap();
    assert_eq!(forwarded.billing, Billing::None);
    assert_eq!(
        forwarded.failure.unwrap().kind,
        CallErrorKind::Transient { retry_after: None }
    );

    let wait = Duration::from_secs(20);
    let (_server, model) = scripted(move |_| Answer::rate_limited(wait)).await;
    let forwarded = model.forward(call(json!({})).unwrap(), 500).await.unwrap();
    assert_eq!(
        forwarded.failure.unwrap().kind,
        CallErrorKind::RateLimited {
            retry_after: Some(wait)
        }
    );
}

#[test]
fn what_has_no_bound_on_its_cost_is_refused() {
    let sending = |block| call(json!({"messages": [{"role": "user", "content": [block]}]}));
    assert!(AppCall::parse(b"[]").is_err());
    assert!(
        call(json!({"tools": [{"type": "web_search_20260209", "name": "web_search"}]})).is_err()
    );
    assert!(
        sending(json!({"type": "document", "source": {"type": "base64", "data": "AAAA"}})).is_err()
    );
    assert!(sending(json!({"type": "image", "source": {"type": "file", "file_id": "f"}})).is_err());
    let image = sending(
        json!({"type": "image", "source": {"type": "base64", "data": "A".repeat(100_000)}}),
    )
    .unwrap();
    assert!((5184..7000).contains(&image.most_tokens));
}
