//! What is sent to the model, by the scripted server's count.

use std::sync::Arc;

use nix::sys::signal::Signal;
use serde_json::json;
use triyoke_domain::{Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_tests::{Setup, roles};

use crate::{
    driven_model::DrivenModel,
    rig::{self, Rig},
    table::{self, Goal, Targets},
    team, usage,
};

const TURNS: usize = 200;
const BROKEN: [(&str, &str); 3] = [
    ("features/f03", "no"),
    ("features/f14", "no"),
    ("features/f25", "no"),
];

pub async fn measure(rig: &Rig, targets: &mut Targets) {
    two_rounds(rig, targets).await;
    cache_reads(rig, targets).await;
}

async fn two_rounds(rig: &Rig, targets: &mut Targets) {
    let script = |request: &Request| match request.step().as_str() {
        "build-1" => roles::build(request, &BROKEN),
        _ => team::play(request),
    };
    let fleet = Setup {
        amqp_url: Some(rig.rabbit.vhost().await),
        ..Setup::default()
    }
    .start(script)
    .await;
    let run = fleet.run(team::job(Mode::Continuous, 27)).await;
    assert_eq!(
        (run.run.status, run.run.rounds),
        (Status::Passed, 2),
        "{:#?}",
        run.run
    );
    assert_eq!(
        run.artifacts.rounds[0]
            .verdict
            .results
            .iter()
            .filter(|it| !it.passed())
            .count(),
        BROKEN.len()
    );
    // A replay has passed the mended criteria, so only the grading is left.
    assert_eq!(roles::assigned(&fleet.requests("evaluate-2")[0]), []);

    for (role, step) in Role::ALL.into_iter().zip(["plan", "build-1", "evaluate-2"]) {
        let body = fleet.requests(step)[0].body().clone();
        let bytes = body["system"].to_string().len() + body["tools"].to_string().len();
        targets.limit(
            &format!("System prompt and tools of the {role}"),
            "KB",
            bytes as f64 / 1000.0,
            12.0,
        );
    }
    let of_round = |number: &str| {
        let is_of_round = |it: &Arc<Request>| {
            team::is_evaluator(it) && it.step().split('-').nth(1) == Some(number)
        };
        let requests = fleet.model.requests().into_iter().filter(is_of_round);
        requests
            .map(|it| it.prompt_tokens() + it.usage().unwrap().output)
            .sum::<u64>() as f64
    };
    let measure = "Evaluator tokens in a second round, 3 of 27 failed";
    let first = ("the first", of_round("1"));
    targets.compare(measure, "", of_round("2"), first, Goal::AtMost(1.0 / 3.0));
    let stored = usage::stored_bytes(&fleet.redis).await / 1000.0;
    table::print(
        &["Sizing", "Figure"],
        [table::row(
            "Redis memory for a run of two such rounds",
            [(stored, "KB")],
        )],
    );
}

/// Every tenth turn takes a screenshot, and the worker is killed halfway.
async fn cache_reads(rig: &Rig, targets: &mut Targets) {
    let (mut driven, script) = DrivenModel::new();
    let mut fleet = rig.fleet(&[Role::Generator], "", script).await;
    fleet.submit(rig::solo()).await;
    loop {
        let call = driven.next().await;
        assert!(
            call.turn % 10 != 6 || call.news.contains("[image]"),
            "no screenshot in {}",
            call.news
        );
        match call.turn {
            TURNS => break,
            turn if turn == TURNS / 2 && fleet.workers.len() == 1 => {
                fleet.workers[0].signal(Signal::SIGKILL);
                fleet.add_worker(Role::Generator).await;
            }
            turn if turn % 10 == 5 => {
                let draw = json!({"do": "eval", "js": format!("document.body.textContent = 'Turn {turn}'")});
                call.answer(Answer::call(
                    "browser",
                    json!({"actions": [draw, {"do": "screenshot"}]}),
                ));
            }
            turn => call.print("bash", turn, ""),
        }
    }
    let measure = "Prompt tokens read from the cache, 200 turns";
    let read = fleet.model.usage().cache_hit_rate();
    targets.compare(
        measure,
        "%",
        read * 100.0,
        ("all", 100.0),
        Goal::AtLeast(0.95),
    );
}
