use std::fs;

use futures::future::join_all;
use serde_json::json;
use triyoke_broker::{Message, Queue};
use triyoke_domain::{Role, Standing, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::Filter;
use triyoke_testbed::eventually;
use triyoke_tests::{KEY, Setup, roles};

use crate::step_names;

/// The first feature's name says how the team behaves.
fn script(request: &Request) -> Answer {
    let step = request.step();
    let kind = roles::requested(request).remove(0);
    match (kind.as_str(), step.as_str()) {
        ("fixed", "build-1") => roles::build(request, &[("features/fixed", "nothing")]),
        ("hopeless", "build-1" | "build-2") => {
            roles::build(request, &[("features/hopeless", &step)])
        }
        ("crashes", "build-1") => roles::build(
            request,
            &[("init.sh", "echo 'no module named flask' >&2; exit 3")],
        ),
        ("unproven", step) if step.starts_with("evaluate") => roles::submit(roles::report(9.0)),
        _ => roles::team(request),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_jobs_at_once_each_end_as_they_deserve() {
    let fleet = Setup {
        settings: "worker.slots = 8".into(),
        ..Setup::default()
    }
    .start(script)
    .await;
    let kinds = [
        "alpha", "beta", "gamma", "fixed", "hopeless", "crashes", "unproven", "alone",
    ];
    for kind in kinds {
        let prompt = format!("Features: {kind} common");
        let mut job = json!({"prompt": prompt, "labels": {"kind": kind}});
        match kind {
            "alone" => job["mode"] = json!("solo"),
            _ => job["max_rounds"] = json!(2),
        }
        fleet
            .runs
            .broker()
            .publish(&Queue::Jobs, Message::json(job.to_string()))
            .await
            .unwrap();
    }
    let all_taken = async || {
        Some(
            fleet
                .runs
                .list(&Filter::default(), None, 50)
                .await
                .unwrap()
                .runs,
        )
        .filter(|runs| runs.len() == 8)
    };
    let listed = eventually("eight runs", all_taken).await;
    let runs = join_all(listed.iter().map(|run| fleet.settled(&run.id))).await;
    let run = |kind: &str| {
        runs.iter()
            .find(|run| run.run.labels["kind"] == kind)
            .unwrap()
    };

    use Status::{Failed, Passed, Unverified};
    let outcomes = kinds.map(|kind| (run(kind).run.status, run(kind).run.rounds));
    let expected = [
        (Passed, 1),
        (Passed, 1),
        (Passed, 1),
        (Passed, 2),
        (Failed, 2),
        (Passed, 2),
        (Failed, 2),
        (Unverified, 0),
    ];
    assert_eq!(
        outcomes,
        expected,
        "{:#?}",
        runs.iter().map(|run| &run.steps).collect::<Vec<_>>()
    );

    let alpha = run("alpha");
    let verdict = alpha.artifacts.verdict().unwrap();
    assert_eq!(Some(&verdict.commit), alpha.run.commit.as_ref());
    for result in &verdict.results {
        let replay = &result.replays[0];
        assert!(replay.is_green() && replay.commit == verdict.commit);
        let picture = replay.steps[2].picture.as_ref().unwrap();
        fleet.runs.blob(&alpha.run.id, picture).await.unwrap();
    }
    assert!(
        fleet
            .runs
            .blob(&alpha.run.id, &verdict.screenshots[0])
            .await
            .unwrap()
            .starts_with(b"\xff\xd8")
    );
    assert_eq!(
        fs::read_to_string(fleet.delivered(alpha).await.join("features/alpha")).unwrap(),
        "alpha works"
    );
    assert_eq!(
        alpha
            .steps
            .iter()
            .map(|step| step.role.unwrap())
            .collect::<Vec<_>>(),
        [
            Role::Planner,
            Role::Generator,
            Role::Evaluator,
            Role::Evaluator
        ]
    );
    assert!(alpha.run.cost_usd.unwrap() > 0.0);

    // The finding reaches the generator, and a replay passes the mended criterion with no evaluator.
    let of = |kind: &str, step: &str| {
        fleet
            .requests(step)
            .into_iter()
            .filter(|it| roles::requested(it)[0] == kind)
            .collect::<Vec<_>>()
    };
    assert!(
        of("fixed", "build-2")[0]
            .opening()
            .contains("C1 failed: The fixed button is dead.")
    );
    assert_eq!(
        step_names(run("fixed")),
        [
            "plan",
            "build-1",
            "evaluate-1",
            "replay-1-new",
            "build-2",
            "replay-2",
            "evaluate-2"
        ]
    );
    assert_eq!(roles::assigned(&of("fixed", "evaluate-2")[0]), []);
    assert_eq!(
        run("hopeless").run.reason.as_deref(),
        Some("1 of 2 criteria passed; score 8.0")
    );

    // An app that does not start costs no model call, and its log goes to the generator.
    assert!(of("crashes", "evaluate-1").is_empty());
    assert!(
        of("crashes", "build-2")[0]
            .opening()
            .contains("no module named flask")
    );

    let unproven = run("unproven").artifacts.verdict().unwrap();
    assert_eq!(
        unproven
            .results
            .iter()
            .map(|result| result.standing)
            .collect::<Vec<_>>(),
        [Standing::Missing; 2]
    );
    assert!(unproven.grades.iter().all(|grade| grade.score.is_none()));

    assert_eq!(fleet.model.refusals(), Vec::<String>::new());
    assert!(
        fleet
            .workers
            .iter()
            .all(|worker| !worker.log().contains(KEY))
    );
    for step in ["plan", "build-1", "evaluate-1"] {
        let body = fleet.requests(step)[0].body().clone();
        let size = body["system"].to_string().len() + body["tools"].to_string().len();
        assert!(
            size <= 12_000,
            "{step} has {size} bytes of system prompt and tools"
        );
    }
    fleet.until_no_sandbox_is_left().await;
}
