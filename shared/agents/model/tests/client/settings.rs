use proptest::{prelude::*, test_runner::RngSeed};
use triyoke_model::*;
use triyoke_transcript::Usage;

use crate::support::*;

fn models(settings: &str, env: &[(&str, &str)]) -> Result<Models, SetupError> {
    let env = |name: &str| {
        env.iter()
            .find(|pair| pair.0 == name)
            .map(|pair| pair.1.to_owned())
    };
    Models::new(&toml::from_str(settings).unwrap(), env)
}

fn price(id: &str) -> Option<Price> {
    models("", &[]).unwrap().describe(id).unwrap().price
}

#[test]
fn bad_set_up_names_its_remedy() {
    let cases = [
        ("", &[][..], OPUS, "set ANTHROPIC_API_KEY"),
        (
            "",
            &[("ANTHROPIC_API_KEY", "two words")],
            OPUS,
            "the key alone",
        ),
        (
            "",
            &[
                ("ANTHROPIC_API_KEY", KEY),
                ("ANTHROPIC_BASE_URL", "localhost:80"),
            ],
            OPUS,
            "http(s) URL",
        ),
        ("", &[], "opus", "PROVIDER/NAME"),
        ("", &[], "antropic/x", "anthropic, gemini"),
        ("[providers.mine]", &[], "mine/x", "set its base_url"),
        (
            "[overrides.'vllm/x']\nprice = {input = -1, output = 1}",
            &[],
            "vllm/x",
            "must not be negative",
        ),
        ("idle_timeout = '0s'", &[], "vllm/x", "above zero"),
    ];
    for (settings, env, id, remedy) in cases {
        let error = models(settings, env)
            .and_then(|models| models.get(id))
            .unwrap_err()
            .to_string();
        assert!(error.contains(remedy), "{error}");
    }
}

#[test]
fn secrets_are_listed_for_masking_and_never_printed() {
    let settings =
        "[providers.mine]\nbase_url = 'http://me:url-password@127.0.0.1/v1'\nkey_env = 'MY_KEY'";
    let models = models(
        settings,
        &[
            ("MY_KEY", &format!("{KEY}\r\n")),
            ("OPENAI_API_KEY", "none"),
        ],
    )
    .unwrap();
    assert_eq!(models.secrets(), [KEY, "url-password"]);
    let printed = format!("{models:?} {:?}", models.get("mine/x").unwrap());
    assert!(!printed.contains(KEY) && !printed.contains("url-password"));
}

#[test]
fn overrides_take_the_place_of_what_is_built_in() {
    let settings = "[overrides.'vllm/qwen/coder']\nwindow = 12000\nprice = {input = 1, output = 2}";
    let info = models(settings, &[])
        .unwrap()
        .describe("vllm/Qwen/Coder")
        .unwrap();
    assert_eq!(
        (info.name.as_str(), info.window, info.max_output),
        ("Qwen/Coder", 12_000, 4000)
    );
    assert_eq!(
        info.price.unwrap().cost(&Usage {
            input: 1,
            cache_read: 1,
            cache_write: 4,
            output: 1,
            ..Usage::default()
        }),
        9
    );
}

#[test]
fn an_unknown_price_is_not_zero() {
    for id in [
        "anthropic/claude-opus-5-55",
        "ollama/llama",
        "openrouter/claude-opus-5-5",
    ] {
        assert_eq!(price(id), None);
    }
    assert_eq!(
        price("anthropic/claude-haiku-4-5-20251001").unwrap().output,
        5.0
    );
}

#[test]
fn cost_rounds_up_and_steps_with_long_prompts() {
    let usage = Usage {
        input: 1000,
        cache_read: 100_001,
        cache_write: 2000,
        output: 500,
        ..Usage::default()
    };
    assert_eq!(
        price(OPUS).unwrap().cost(&usage),
        4000 + 20_001 + 10_000 + 10_000
    );
    let gpt = |input| {
        price("openai/gpt-6.2-sol").unwrap().cost(&Usage {
            input,
            output: 100,
            ..Usage::default()
        })
    };
    assert_eq!(
        (gpt(272_000), gpt(272_001)),
        (544_000 + 1000, 1_088_004 + 1500)
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn an_allowance_is_the_largest_that_no_usage_can_overspend(
        id in prop::sample::select(vec![OPUS, "anthropic/claude-haiku-5-5", "openai/gpt-6.2-sol"]),
        (input, cache_read, cache_write) in (0..150_000u64, 0..150_000u64, 0..150_000u64),
        wanted in 1..128_000u64,
        left in 0..4_000_000u64,
    ) {
let price = price(id).unwrap();
let prompt = input + cache_read + cache_write;
        let allowance = price.afford(prompt, wanted, left);
        let output = allowance.map_or(0, |allowance| allowance.max_tokens);
        prop_assert!(output == wanted || price.worst_case(prompt, output + 1) > left);
        if let Some(Allowance { worst_case, .. }) = allowance {
            let cost = price.cost(&Usage {
                input,
                cache_read,
                cache_write,
                output,
                ..Usage::default()
            });
            prop_assert!(cost <= worst_case && worst_case <= left);
        }
    }
}
