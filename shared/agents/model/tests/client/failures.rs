use std::time::Duration;

use serde_json::json;
use triyoke_model::{CallErrorKind::*, *};
use triyoke_replay::{Answer, Ending, ModelServer, ServerOptions};
use triyoke_transcript::Reply;

use crate::support::*;

const TRANSIENT: CallErrorKind = Transient { retry_after: None };
const SHORT: Duration = Duration::from_millis(400);

async fn outcome(
    settings: ModelSettings,
    answer: impl Fn() -> Answer + Send + Sync + 'static,
) -> Result<Reply, CallError> {
    let server = ModelServer::start(move |_| answer()).await.unwrap();
    let outcome = model_at(server.url(), OPUS, settings)
        .reply(&history(), ask())
        .await;
    assert!(server.request_count() <= 1, "the client must not retry");
    outcome
}

async fn failure(answer: impl Fn() -> Answer + Send + Sync + 'static) -> CallError {
    outcome(ModelSettings::default(), answer).await.unwrap_err()
}

#[tokio::test]
async fn a_stream_that_breaks_anywhere_gives_no_reply_and_may_have_been_billed() {
    for ending in [Ending::Close, Ending::Reset, Ending::Overloaded] {
        for events in [1, 3, 7, 13] {
            let failure = failure(move || {
                Answer::text("hi")
                    .and_call("bash", json!({}))
                    .interrupted(events, ending)
            })
            .await;
            assert_eq!(failure.kind, TRANSIENT, "{ending:?} {events}");
            match (ending, events) {
                (Ending::Overloaded, 1) => assert!(
                    matches!(failure.billing, Billing::Reported(_)),
                    "{failure:?}"
                ),
                _ => assert!(
                    matches!(failure.billing, Billing::PromptOnly(_)),
                    "{ending:?} {events} {failure:?}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn an_error_before_the_message_starts_is_free() {
    let failure = failure(|| Answer::text("hi").interrupted(0, Ending::Overloaded)).await;
    assert_eq!((failure.kind, failure.billing), (TRANSIENT, Billing::None));
}

#[tokio::test]
async fn silence_endless_pings_and_the_deadline_each_end_a_call() {
    let cases = [
        (
            ModelSettings {
                idle_timeout: SHORT,
                ..Default::default()
            },
            Ending::Stall,
            "idle_timeout",
        ),
        (
            ModelSettings {
                ping_timeout: SHORT,
                ..Default::default()
            },
            Ending::Pings,
            "ping_timeout",
        ),
        (
            ModelSettings {
                deadline: SHORT,
                ..Default::default()
            },
            Ending::Pings,
            "deadline",
        ),
    ];
    for (settings, ending, setting) in cases {
        let failure = outcome(settings, move || Answer::text("hi").interrupted(3, ending))
            .await
            .unwrap_err();
        assert_eq!(failure.kind, TRANSIENT);
        assert!(
            matches!(failure.billing, Billing::PromptOnly(_) | Billing::Unknown),
            "{failure:?}"
        );
        assert!(failure.message.contains(setting), "{failure}");
    }
}

#[tokio::test]
async fn a_slow_but_moving_stream_is_left_alone() {
    let limit = Duration::from_secs(3);
    let settings = ModelSettings {
        idle_timeout: limit,
        ping_timeout: limit,
        ..Default::default()
    };
    assert_eq!(
        outcome(settings, move || Answer::text("slow").pace(limit / 8))
            .await
            .unwrap()
            .text,
        "slow"
    );
}

#[tokio::test]
async fn http_errors_are_classified_and_free() {
    let wait = Duration::from_secs(20);
    let cases: [(fn() -> Answer, CallErrorKind); 22] = [
        (
            || {
                Answer::error(
                    400,
                    "invalid_request_error",
                    "Output blocked by content filtering policy",
                )
            },
            Refused,
        ),
        (
            || {
                Answer::json(
                    403,
                    json!({"error": {"message": "It requires moderation. Your input was flagged"}}),
                )
            },
            Refused,
        ),
        (
            || {
                Answer::json(
                    429,
                    json!({"error": {"message": "Request too large for it on tokens per min"}}),
                )
            },
            Overflow,
        ),
        (
            || {
                Answer::json(
                    400,
                    json!({
                        "error": {"message": "No", "metadata": {"raw": "Bad thought signature"}},
                    }),
                )
            },
            Unbound,
        ),
        (
            || {
                Answer::error(
                    400,
                    "invalid_request_error",
                    "`thinking` blocks cannot be modified",
                )
            },
            Unbound,
        ),
        (Answer::overloaded, TRANSIENT),
        (
            || Answer::rate_limited(Duration::from_secs(20)),
            RateLimited {
                retry_after: Some(wait),
            },
        ),
        (
            || Answer::overloaded().header("retry-after-ms", "20000"),
            Transient {
                retry_after: Some(wait),
            },
        ),
        (
            || Answer::overloaded().header("retry-after", "-1"),
            TRANSIENT,
        ),
        (
            || Answer::overloaded().header("x-should-retry", "false"),
            Invalid,
        ),
        (Answer::out_of_quota, Quota),
        (
            || {
                Answer::json(
                    429,
                    json!({"error": {"code": "insufficient_quota", "message": "No"}}),
                )
            },
            Quota,
        ),
        (|| Answer::error(402, "billing_error", "No"), Quota),
        (
            || {
                Answer::error(
                    400,
                    "invalid_request_error",
                    "You have reached your API usage limits",
                )
            },
            Quota,
        ),
        (Answer::too_long, Overflow),
        (|| Answer::error(413, "request_too_large", "No"), Overflow),
        (
            || Answer::json(400, json!({"error": {"code": "context_length_exceeded"}})),
            Overflow,
        ),
        (
            || Answer::json(500, json!({"error": {"type": "exceed_context_size_error"}})),
            Overflow,
        ),
        (
            || {
                Answer::json(
                    400,
                    json!({"message": "The maximum context length is 4096"}),
                )
            },
            Overflow,
        ),
        (
            || Answer::json(400, json!([{"error": {"message": "API key not valid"}}])),
            Auth,
        ),
        (
            || Answer::error(400, "invalid_request_error", "No such field"),
            Invalid,
        ),
        (
            || Answer::json(307, json!({})).header("location", "/v1/messages"),
            Invalid,
        ),
    ];
    for (answer, kind) in cases {
        let failure = failure(answer).await;
        assert_eq!(
            (failure.kind, failure.billing),
            (kind, Billing::None),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn a_message_holds_neither_the_key_nor_control_characters() {
    let failure =
        failure(|| Answer::error(401, "authentication_error", &format!("bad\x1b[2J\n{KEY}"))).await;
    let expected =
        "refused the key; check ANTHROPIC_API_KEY: HTTP 401 authentication_error: bad [2J [key]";
    assert_eq!(failure.message, format!("{OPUS} {expected}"));
}

#[tokio::test]
async fn a_refused_connection_is_transient_and_free() {
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let model = model_at(
        &format!("http://{}", unheard.local_addr().unwrap()),
        OPUS,
        ModelSettings::default(),
    );
    let failure = model.reply(&history(), ask()).await.unwrap_err();
    assert_eq!((failure.kind, failure.billing), (TRANSIENT, Billing::None));
}

#[tokio::test]
async fn an_endless_event_is_refused() {
    let failure = failure(|| Answer::raw(format!("data: {}", "x".repeat(17 << 20)))).await;
    assert_eq!((failure.kind, failure.billing), (Invalid, Billing::Unknown));
    assert!(failure.message.contains("16 MiB"));
}

#[tokio::test]
async fn verifying_proves_the_key_without_a_model_call() {
    for (key, expected) in [(KEY, Ok(())), ("another", Err(Auth))] {
        let options = ServerOptions {
            key: Some(key.into()),
            ..Default::default()
        };
        let server = ModelServer::start_with(options, |_| Answer::empty())
            .await
            .unwrap();
        let verified = model_at(server.url(), OPUS, ModelSettings::default())
            .verify()
            .await;
        assert_eq!(
            (
                verified.map_err(|failure| failure.kind),
                server.request_count()
            ),
            (expected, 0)
        );
    }
}

#[tokio::test]
async fn verifying_tells_a_missing_model_from_a_missing_route() {
    let cases = [
        (
            r#"{"error":{"type":"not_found_error","message":"model: claude-opus-5-5"}}"#,
            Err(Invalid),
        ),
        (r#"{"detail":"Not Found"}"#, Ok(())),
        ("Cannot GET /v1/models/claude-opus-5-5", Ok(())),
    ];
    for (body, expected) in cases {
        let model = model_at(&canned(404, body).await.url, OPUS, ModelSettings::default());
        assert_eq!(
            model.verify().await.map_err(|failure| failure.kind),
            expected,
            "{body}"
        );
    }
}
