//! What ends up in the commit that a run delivers.

use std::fs;

use serde_json::json;
use triyoke_domain::{Job, Mode, Status};
use triyoke_replay::Answer;
use triyoke_testbed::git;
use triyoke_tests::{
    Fleet, Setup, plain,
    roles::{self, bash, submit},
};

use crate::step_names;

#[tokio::test(flavor = "multi_thread")]
async fn secrets_and_dependencies_are_left_out_and_named_and_the_source_beside_them_is_kept() {
    let work = "python3 -m venv --without-pip backend; mkdir -p node_modules/x; touch node_modules/x/i.js
        echo '*' >backend/.gitignore; touch backend/main.py backend/lib/db.py .env.example .env.test
        echo PASSWORD=secret >.env; echo '-----BEGIN PRIVATE KEY-----' >'tls [1].pem'; echo certificate >ca.pem
        git add -f .env.test";
    let fleet = Setup::generator("")
        .start(move |request| match request.turn() {
            0 => bash(work),
            1 => Answer::call("verify", json!({})),
            _ => submit(json!({"summary": "Add the backend"})),
        })
        .await;
    let run = fleet.run(crate::solo()).await;

    assert_eq!(
        git(&fleet.delivered(&run).await, &["ls-files"]),
        ".env.example\n.env.test\nbackend/lib/db.py\nbackend/main.py\nca.pem"
    );
    let told = "Left out of the commit, as local secrets or installed dependencies: .env, node_modules/, tls [1].pem";
    let notices = fleet.notices(&run.run.id).await;
    assert!(
        notices.iter().any(|notice| notice.starts_with(told)),
        "{notices:?}"
    );
    assert!(fleet.requests("build-1")[2].news().contains(told));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_groundwork_of_a_generator_that_stalls_is_delivered() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => Answer::calls([roles::write("skeleton.py", "half")]),
            _ => Answer::text("Let me think."),
        })
        .await;
    let run = fleet.run(roles::job(Mode::Incremental, &["one"])).await;

    assert_eq!(run.run.status, Status::Failed);
    assert!(
        run.run
            .reason
            .as_ref()
            .unwrap()
            .starts_with("step initialize: "),
        "{:?}",
        run.run.reason
    );
    assert_eq!(
        git(&fleet.delivered(&run).await, &["ls-files"]),
        "skeleton.py"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_that_stalls_is_delivered_as_it_stands_and_names_its_conflicts() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("plan", _) => {
            let track = |id: &str, after: &[&str]| json!({"id": id, "title": id, "goal": id, "criteria": [id], "depends_on": after});
            let tracks = [track("C1", &[]), track("C2", &["C1"]), track("C3", &["C1"])];
            submit(json!({"title": "T", "spec": "Buttons.", "criteria": roles::criteria(&["a", "b", "c"]), "tracks": tracks}))
        }
        (step @ ("build-s2" | "build-s3"), 0) => bash(&format!("echo {step} | tee solved >unsolved")),
        ("merge-s3", 0) => Answer::calls([roles::write("solved", "both\n")]),
        ("merge-s3", _) => Answer::text("Let me think."),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(plain::job(Mode::Continuous, &["a"])).await;

    assert_eq!(run.run.status, Status::Failed);
    assert!(
        run.run
            .reason
            .as_ref()
            .unwrap()
            .ends_with("conflict markers are left in unsolved"),
        "{:?}",
        run.run.reason
    );
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("solved")).unwrap(),
        "both\n"
    );
    assert!(run.artifacts.unmerged.contains_key("s3"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_commit_gets_no_new_verdict_and_the_generator_is_told_so() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => bash("mkdir features; echo wrong >features/a"),
        ("build-2", 0) => bash("git commit --allow-empty -m Again"),
        ("build-3", 0) => bash("seq 0 2 >features/a"),
        ("build-1" | "build-2" | "build-3", _) => submit(json!({"summary": "Done"})),
        _ => plain::team(request),
    })
    .await;
    let run = fleet
        .run(Job {
            max_rounds: Some(3),
            ..plain::job(Mode::Continuous, &["a"])
        })
        .await;

    assert_eq!(
        step_names(&run),
        [
            "plan",
            "build-1",
            "evaluate-1",
            "replay-1-new",
            "build-2",
            "build-3",
            "replay-3",
            "evaluate-3"
        ]
    );
    assert_eq!(run.run.status, Status::Passed);
    assert!(
        fleet.requests("build-3")[0]
            .opening()
            .contains("unchanged since round 1, so that round's verdict stands")
    );
}
