//! What a call counts for, when it fails inside its stream or costs more than its tokens show.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use triyoke_model::*;
use triyoke_transcript::{Reply, Usage};

use crate::support::*;

const GPT: &str = "openai/gpt-6.2-sol";
const RESOLD: &str = "openrouter/anthropic/claude-opus-5.5";

async fn streamed(id: &str, events: &[Value]) -> Result<Reply, CallError> {
    model_at(
        &canned(200, sse(events)).await.url,
        id,
        ModelSettings::default(),
    )
    .reply(&history(), ask())
    .await
}

fn created() -> Value {
    json!({"type": "response.created", "response": {"status": "in_progress", "usage": null}})
}

fn limited(message: &str) -> Value {
    json!({
        "type": "error",
        "error": {"type": "tokens", "code": "rate_limit_exceeded", "message": message},
    })
}

fn started(usage: Value) -> Value {
    json!({"type": "message_start", "message": {"usage": usage}})
}

#[tokio::test]
async fn a_rate_limit_before_any_output_is_free_and_keeps_its_stated_wait() {
    let error = json!({"code": "rate_limit_exceeded", "message": "Please try again in 6m0s."});
    let zeros = json!({"input_tokens": 0, "output_tokens": 0});
    let with_header = json!({
        "type": "too_many_requests",
        "message": "Slow",
        "headers": {"retry-after-ms": "750"},
    });
    let cases = [
        (
            limited("Limit 30000, Used 29000. Please try again in 11.054s. Visit the docs."),
            Some(11_054),
        ),
        (limited("Please try again in 20ms."), Some(20)),
        (
            limited("Please retry after 35 seconds. To raise it, ask."),
            Some(35_000),
        ),
        (limited("Please try again in a while."), None),
        (
            json!({"type": "response.failed", "response": {"error": error, "usage": zeros}}),
            Some(360_000),
        ),
        (json!({"type": "error", "error": with_header}), Some(750)),
    ];
    for (event, millis) in cases {
        let failure = streamed(
            GPT,
            &[created(), json!({"type": "response.in_progress"}), event],
        )
        .await
        .unwrap_err();
        let kind = CallErrorKind::RateLimited {
            retry_after: millis.map(Duration::from_millis),
        };
        assert_eq!(
            (failure.kind, failure.billing),
            (kind, Billing::None),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn an_error_in_a_stream_is_free_only_if_the_model_cannot_have_run() {
    let chunk = |delta| json!({"choices": [{"delta": delta}]});
    let error = |code| json!({"error": {"code": code, "message": "No"}});
    let thinking = json!({"type": "response.output_item.added", "item": {"type": "reasoning"}});
    let cases = [
        (
            GPT,
            vec![
                created(),
                json!({"type": "error", "code": "server_is_overloaded"}),
            ],
            Billing::None,
        ),
        (
            GPT,
            vec![created(), thinking, limited("No")],
            Billing::Unknown,
        ),
        (GPT, vec![created()], Billing::Unknown),
        (
            RESOLD,
            vec![
                chunk(json!({"role": "assistant", "content": ""})),
                error(429),
            ],
            Billing::None,
        ),
        (
            RESOLD,
            vec![chunk(json!({"content": "half"})), error(429)],
            Billing::Unknown,
        ),
        (RESOLD, vec![error(504)], Billing::Unknown),
    ];
    for (id, events, billing) in cases {
        assert_eq!(
            streamed(id, &events).await.unwrap_err().billing,
            billing,
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn a_message_that_fails_after_its_start_counts_its_exact_prompt() {
    let start =
        started(json!({"input_tokens": 5, "cache_read_input_tokens": 900, "output_tokens": 1}));
    let usage = Usage {
        input: 5,
        cache_read: 900,
        output: 1,
        ..Usage::default()
    };
    let block =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}});
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let uncounted = started(json!({"input_tokens": 0, "output_tokens": 0}));
    let cases = [
        (
            vec![start.clone(), overloaded.clone()],
            Billing::Reported(usage),
        ),
        (
            vec![start, block.clone(), overloaded.clone()],
            Billing::PromptOnly(usage),
        ),
        (vec![uncounted, block, overloaded], Billing::Unknown),
    ];
    for (events, billing) in cases {
        assert_eq!(
            streamed(OPUS, &events).await.unwrap_err().billing,
            billing,
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn inference_in_one_region_costs_a_tenth_more_and_stays_within_what_is_reserved() {
    let model = offline(OPUS);
    for (region, cost) in [("global", 7000), ("us", 7700)] {
        let events = [
            started(json!({
                "input_tokens": 0,
                "cache_creation_input_tokens": 1000,
                "inference_geo": region,
            })),
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": {"output_tokens": 100},
            }),
            json!({"type": "message_stop"}),
        ];
        let usage = streamed(OPUS, &events).await.unwrap().usage.unwrap();
        assert_eq!(model.info().cost(&usage), Some(cost));
        assert!(cost <= model.info().dearest_price().unwrap().worst_case(1000, 100));
    }
}

#[tokio::test]
async fn a_reseller_that_bills_more_than_the_listed_price_is_believed() {
    let own_key =
        json!({"cost": 0.001, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.02}});
    for (mut usage, cost) in [
        (json!({}), 6000),
        (json!({"cost": 0.009}), 9000),
        (own_key, 21_000),
    ] {
        usage["prompt_tokens"] = 1000.into();
        usage["completion_tokens"] = 100.into();
        let events = [
            json!({"choices": [{"finish_reason": "stop"}], "usage": usage}),
            json!("[DONE]"),
        ];
        let usage = streamed(RESOLD, &events).await.unwrap().usage.unwrap();
        assert_eq!(offline(RESOLD).info().cost(&usage), Some(cost));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_stated_wait_is_read_whatever_follows_it(
        millis in 1..100_000u64,
        after in "[.,)]?( \\PC{0,20})?",
    ) {
        let message = format!("Please try again in {}s{after}", millis as f64 / 1000.0);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let failure = runtime.block_on(streamed(GPT, &[limited(&message)])).unwrap_err();
        prop_assert_eq!(
            failure.kind,
            CallErrorKind::RateLimited {
                retry_after: Some(Duration::from_millis(millis))
            }
        );
    }
}
