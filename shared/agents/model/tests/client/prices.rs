//! Where a model's price and limits come from.

use serde_json::json;
use triyoke_model::*;

use crate::support::*;

fn models(settings: &str) -> Models {
    Models::new(&toml::from_str(settings).unwrap(), |name| {
        name.ends_with("_API_KEY").then(|| KEY.into())
    })
    .unwrap()
}

fn describe(settings: &str, id: &str) -> ModelInfo {
    models(settings).describe(id).unwrap()
}

#[test]
fn old_new_and_resold_models_have_prices() {
    let ids = [
        "anthropic/claude-opus-5-6",
        "anthropic/claude-sonnet-5-6",
        "anthropic/claude-sonnet-4-5-20250929",
        "openai/gpt-5",
        "openai/gpt-6.2-sol-2026-11-05",
        "gemini/gemini-4-argon",
        "openrouter/anthropic/claude-opus-5.5",
    ];
    for id in ids {
        assert!(
            describe("", id)
                .price
                .is_some_and(|price| price.output > 0.0),
            "{id}"
        );
    }
}

#[test]
fn a_name_that_only_begins_like_a_listed_one_has_no_price() {
    for id in [
        "openai/gpt-5-colossal",
        "anthropic/claude-opus-4-5-max",
        "openrouter/openrouter/auto",
    ] {
        assert_eq!(describe("", id).price, None, "{id}");
    }
}

#[test]
fn a_provider_has_the_prices_of_the_vendor_at_its_address() {
    let settings = "providers.mine.base_url = 'https://api.deepseek.com/v1'
        providers.openai.base_url = 'https://api.deepseek.com/v1'
        providers.reseller = { base_url = 'https://reseller.test', protocol = 'anthropic' }";
    assert!(describe(settings, "mine/deepseek-chat").price.is_some());
    assert_eq!(describe(settings, "openai/gpt-5").price, None);
    let resold = describe(settings, "reseller/claude-opus-5-5");
    assert_eq!((resold.price, resold.window), (None, 1_000_000));
}

#[test]
fn only_a_local_server_or_the_operators_word_makes_a_model_self_hosted() {
    let settings = "providers.proxy.base_url = 'http://127.0.0.1:4000/v1'
        providers.lab = { base_url = 'http://gpu.test/v1', self_hosted = true }
        providers.ollama.self_hosted = false";
    for (id, self_hosted) in [
        ("vllm/x", true),
        ("lab/x", true),
        ("proxy/x", false),
        ("ollama/x", false),
        (OPUS, false),
    ] {
        assert_eq!(describe(settings, id).self_hosted, self_hosted, "{id}");
    }
}

#[tokio::test]
async fn the_limits_that_a_provider_states_outrank_the_list_but_not_the_operator() {
    let server = canned(
        200,
        json!({"max_input_tokens": 300_000, "max_tokens": 4096}).to_string(),
    )
    .await;
    let models = models(&format!(
        "providers.anthropic.base_url = '{}'\noverrides.'anthropic/claude-new'.window = 50000",
        server.url
    ));
    for (id, window) in [
        (OPUS, 300_000),
        (OPUS, 300_000),
        ("anthropic/claude-new", 50_000),
    ] {
        let model = models.look_up(id).await.unwrap();
        assert_eq!(
            (model.info().window, model.info().max_output),
            (window, 4096)
        );
    }
    let paths: Vec<String> = server
        .seen
        .lock()
        .unwrap()
        .iter()
        .map(|(path, _)| path.clone())
        .collect();
    assert_eq!(
        paths,
        ["/v1/models/claude-opus-5-5", "/v1/models/claude-new"]
    );
}

#[tokio::test]
async fn a_provider_that_states_no_limits_leaves_the_listed_ones_and_only_one_that_is_down_is_asked_again()
 {
    for (status, body, asked) in [
        (404, "Not Found", 1),
        (200, r#"{"max_input_tokens": 0}"#, 1),
        (503, "Down", 2),
    ] {
        let server = canned(status, body).await;
        let models = models(&format!("providers.anthropic.base_url = '{}'", server.url));
        for _ in 0..2 {
            assert_eq!(models.look_up(OPUS).await.unwrap().info().window, 1_000_000);
        }
        assert_eq!(server.seen.lock().unwrap().len(), asked, "{status}");
    }
}
