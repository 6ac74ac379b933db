mod inherit;
mod materials;
mod silent;

use std::time::Duration;

use proptest::prelude::*;
use triyoke_domain::{Job, Mode, Policy, Role, job::Format};

fn refusal(json: &str) -> String {
    let policy = Policy {
        prompt_names: Some(&["planner", "generator"]),
        ..Policy::default()
    };
    Job::parse(json.as_bytes(), Format::Json)
        .and_then(|job| policy.admit(job))
        .unwrap_err()
        .0
}

#[test]
fn the_three_formats_mean_the_same_however_they_were_saved() {
    let expected = Job {
        mode: Mode::Solo,
        max_usd: Some(5.0),
        max_time: Some(Duration::from_secs(5400)),
        ..Job::new("日記\napp\n")
    };
    let files = [
        (
            Format::Json,
            "{\n\"prompt\": \"日記\\napp\\n\", \"mode\": \"solo\", \"max_usd\": 5, \"max_time\": \"1h 30m\"}\n",
        ),
        (
            Format::Yaml,
            "# Mine\nprompt: |\n  日記\n  app\nmode: solo\nmax_usd: 5\nmax_time: 90min\n",
        ),
        (
            Format::Toml,
            "# Mine\nprompt = \"\"\"\n日記\napp\n\"\"\"\nmode = 'solo'\nmax_usd = 5\nmax_time = '90m'\n",
        ),
    ];
    for (format, clean) in files {
        for text in [
            clean.to_owned(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        ] {
            assert_eq!(
                Job::parse(text.as_bytes(), format).as_ref(),
                Ok(&expected),
                "{text}"
            );
        }
    }
}

#[test]
fn an_unknown_key_is_refused_with_the_nearest_known_one() {
    let files = [
        (Format::Json, r#"{"max_ust": 1}"#),
        (Format::Yaml, "max_ust: 1"),
        (Format::Toml, "max_ust = 1"),
    ];
    for (format, text) in files {
        let error = Job::parse(text.as_bytes(), format).unwrap_err().0;
        assert!(
            error.ends_with("unknown key `max_ust`; did you mean `max_usd`?"),
            "{error}"
        );
    }
    assert!(refusal(r#"{"prompt": "a", "mode": "sprint"}"#).contains("did you mean `sprints`?"));
}

#[test]
fn each_bad_job_is_refused_with_its_cause() {
    let huge = format!(r#"{{"prompt": "{}"}}"#, "a".repeat(70_000));
    let cases = [
        (r#"{"prompt": " \n"}"#, "prompt is empty"),
        (&huge, "the limit is 64 KiB"),
        (
            r#"{"prompt": "a", "prompt": "b"}"#,
            "duplicate field `prompt`",
        ),
        (
            r#"{"prompt": "a", "max_usd": -1}"#,
            "max_usd must be above 0",
        ),
        (
            r#"{"prompt": "a", "max_usd": "ten"}"#,
            "max_usd: invalid type",
        ),
        (
            r#"{"prompt": "a", "model": "opus"}"#,
            "is not PROVIDER/NAME",
        ),
        (
            r#"{"prompt": "a", "thresholds": {"beauty": 5}}"#,
            "the rubric's lines are",
        ),
        (r#"{"prompt": "a", "threshold": 70}"#, "from 0 to 10"),
        (
            r#"{"prompt": "a", "url": "http://example.com"}"#,
            "the app's own address",
        ),
        (
            r#"{"prompt": "a", "repo": "--upload-pack=x"}"#,
            "does not start with a dash",
        ),
        (
            r#"{"prompt": "a", "repo": "https://me:marker@git.test/a"}"#,
            "must not hold credentials",
        ),
        (
            r#"{"prompt": "a", "prompts": {"plannr": "x"}}"#,
            "unknown prompt `plannr`; the prompts are planner, generator",
        ),
    ];
    for (json, cause) in cases {
        let refusal = refusal(json);
        assert!(
            refusal.contains(cause) && !refusal.contains("marker"),
            "{refusal}"
        );
    }
}

#[test]
fn a_job_gets_the_operators_defaults_and_cannot_pass_their_limits() {
    let policy = Policy {
        max_usd: Some(20.0),
        allowed_models: vec!["anthropic/*".into()],
        max_parallel: 2,
        ..Policy::default()
    };
    let job = policy.admit(Job::new("a")).unwrap();
    assert_eq!(
        (job.max_usd, job.max_parallel, job.model_for(Role::Planner)),
        (Some(20.0), Some(2), "anthropic/claude-opus-5-5")
    );

    let mut sneaky = Job::new("a");
    sneaky.evaluator.fallback_model = Some("openai/gpt-6.2-sol".into());
    let wider = [
        Job {
            max_usd: Some(21.0),
            ..Job::new("a")
        },
        Job {
            max_parallel: Some(3),
            ..Job::new("a")
        },
        sneaky,
    ];
    let refusals = wider.map(|job| policy.admit(job).unwrap_err().0);
    assert!(
        refusals
            .iter()
            .zip(["policy.max_usd", "policy.max_parallel", "not allowed"])
            .all(|(text, cause)| text.contains(cause))
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_prompt_survives_being_written_and_read(prompt in "\\PC{0,60}") {
        let job = Job::new(prompt);
        prop_assert_eq!(Job::parse(&serde_json::to_vec(&job).unwrap(), Format::Json), Ok(job));
    }

    #[test]
    fn any_refusal_is_one_short_inert_line(text in "(prompt|mode|planner|[{}\\[\\]:=\"'\n\u{1b} ,&*a-c0-9]){0,30}") {
        for format in [Format::Json, Format::Yaml, Format::Toml] {
            if let Err(error) = Job::parse(text.as_bytes(), format) {
                prop_assert!(error.0.chars().count() <= 400 && !error.0.contains(char::is_control));
            }
        }
    }
}
