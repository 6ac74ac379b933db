use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;
use triyoke_domain::{Job, Mode, Status};
use triyoke_replay::{Answer, Request, Usage};
use triyoke_runs::NewCaps;
use triyoke_tests::{KEY, Setup, roles};

use crate::{fixtures, solo};

const APP_MODEL: &str = "claude-haiku-4-5";
const SETTINGS: &str = "agent = { app_model = 'anthropic/claude-haiku-4-5', retry_wait = '10ms' }";
/// A shell function that calls the endpoint as an app would, with more fields for the request in
/// `$1`.
const ASK: &str = r#"ask() {
  curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
    -d '{"model": "dearest", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello"}]'"$1}"
}"#;

fn app_calls(fleet: &triyoke_tests::Fleet) -> usize {
    fleet
        .model
        .requests()
        .iter()
        .filter(|request| request.model() == APP_MODEL)
        .count()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_reaches_its_model_without_a_key_and_the_run_pays() {
    let overloaded = AtomicBool::new(true);
    let commands = [
        "ask",
        r#"ask ', "stream": true'"#,
        "for _ in {1..12}; do ask & done | grep -o 'Hello, app' | wc -l",
        r#"ask ', "tools": [{"type": "web_search", "name": "search"}]'"#,
        r#"head -c 17000000 /dev/zero | curl -s --data-binary @- "$ANTHROPIC_BASE_URL/v1/messages""#,
        "echo $ANTHROPIC_MODEL $ANTHROPIC_API_KEY",
    ];
    let script = move |request: &Request| match request.turn() {
        _ if request.model() == APP_MODEL && overloaded.swap(false, Relaxed) => {
            Answer::overloaded()
        }
        _ if request.model() == APP_MODEL => Answer::text("Hello, app"),
        0 => Answer::calls(
            commands.map(|command| ("bash", json!({"command": format!("{ASK}\n{command}")}))),
        ),
        _ => roles::submit(json!({"summary": "Done"})),
    };
    let fleet = Setup::generator(SETTINGS).start(script).await;
    let run = fleet
        .run(Job {
            ai_features: true,
            ..solo()
        })
        .await
        .run;
    assert_eq!((run.status, app_calls(&fleet)), (Status::Unverified, 15));

    let results = fleet.requests("build-1")[1].last_results();
    let expected = [
        "Hello, app",
        "event: message_stop",
        "12",
        "server tools are not",
        "16 MiB",
        "4-5 added-by-the-worker",
    ];
    for (result, expected) in results.iter().zip(expected) {
        assert!(
            result.contains(expected) && !result.contains(KEY),
            "{result}"
        );
    }
    let spent = fleet.runs.budget(&run.id).await.unwrap().spent;
    assert_eq!(
        (spent.calls, spent.output),
        (16, fleet.model.usage().output)
    );
    fleet.until_no_sandbox_is_left().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_that_reaches_the_cap_pauses_the_run_and_passes_once_it_is_raised() {
    let init = format!(
        "{ASK}\nfor _ in {{1..30}}; do ask | grep -q Hello || exit 1; done\n{}",
        roles::INIT
    );
    let script = move |request: &Request| match request.step().as_str() {
        _ if request.model() == APP_MODEL => Answer::text("Hello").usage(Usage {
            input: 60_000,
            ..Usage::default()
        }),
        "build-1" => roles::build(request, &[("init.sh", &init)]),
        _ => roles::team(request),
    };
    let fleet = Setup {
        settings: SETTINGS.to_owned(),
        ..Setup::default()
    }
    .start(script)
    .await;
    let job = Job {
        ai_features: true,
        max_usd: Some(1.0),
        ..roles::job(Mode::Continuous, &["alpha"])
    };
    let run = fleet.run(job).await.run;
    assert_eq!((run.status, run.rounds), (Status::Paused, 0), "{run:?}");
    assert!(
        run.reason.as_deref().unwrap().contains("--max-usd")
            && (1..30).contains(&app_calls(&fleet))
    );
    fleet.until_no_sandbox_is_left().await;

    fleet
        .runs
        .resume(
            &run.id,
            NewCaps {
                max_usd: Some(50.0),
                ..NewCaps::default()
            },
        )
        .await
        .unwrap();
    let run = fleet.settled(&run.id).await.run;
    assert_eq!((run.status, run.rounds), (Status::Passed, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_of_the_apps_model_pauses_the_run_and_is_never_shown_to_the_agent() {
    let script = |request: &Request| match request.model() {
        APP_MODEL => Answer::overloaded(),
        _ => roles::bash(&format!("{ASK}\nask")),
    };
    let fleet = Setup::generator(SETTINGS).start(script).await;
    let run = fleet
        .run(Job {
            ai_features: true,
            ..solo()
        })
        .await
        .run;
    assert!(
        run.status == Status::Paused && run.reason.as_deref().unwrap().contains("call of the app"),
        "{run:?}"
    );
    assert_eq!((app_calls(&fleet), fleet.requests("build-1").len()), (3, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_whose_model_cannot_serve_its_app_is_stopped_before_spending() {
    let closed = (
        "OPENAI_BASE_URL".to_owned(),
        format!("http://127.0.0.1:{}", triyoke_testbed::free_port()),
    );
    let fleet = Setup {
        variables: vec![closed],
        ..Setup::generator("")
    }
    .start(roles::team)
    .await;
    let job = Job {
        ai_features: true,
        model: Some("openai/gpt-5".to_owned()),
        ..solo()
    };
    assert!(
        fixtures::refusal(&fleet, json!(job))
            .await
            .contains("agent.app_model")
    );

    let run = fleet.run(job).await.run;
    assert!(
        run.status == Status::Paused && run.reason.as_deref().unwrap().contains("agent.app_model"),
        "{run:?}"
    );
    assert_eq!(fleet.runs.budget(&run.id).await.unwrap().spent.calls, 0);
}
