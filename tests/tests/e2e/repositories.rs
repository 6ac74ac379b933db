//! Runs that start from someone's own code.

use serde_json::json;
use triyoke_domain::{Job, Mode, PauseKind, Status};
use triyoke_replay::Answer;
use triyoke_testbed::{Worktree, git};
use triyoke_tests::{
    Fleet, plain,
    roles::{self, bash, submit},
};

use crate::step_names;

fn repository(files: &[(&str, &str)]) -> Worktree {
    let theirs = Worktree::init();
    theirs.commit(files);
    theirs
}

#[tokio::test(flavor = "multi_thread")]
async fn the_result_sits_on_the_users_history_and_every_role_reads_their_instructions() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("plan", 0) => bash("ls"),
        ("build-1", 0) => {
            bash("rm -rf .git; echo 'Pass it.' > AGENTS.md; mkdir features; printf 'new works' > features/new")
        }
        ("build-1", _) => submit(json!({"summary": "Add new", "start": "python3 app.py"})),
        _ => roles::team(request),
    })
    .await;
    let theirs = repository(&[("app.py", roles::APP), ("AGENTS.md", "Indent with tabs.")]);
    theirs.write(&[("uncommitted.txt", "private")]);
    let run = fleet
        .run(Fleet::on_repository(roles::job(Mode::Continuous, &["new"]), theirs.path()).await)
        .await;

    assert_eq!(run.run.status, Status::Passed, "{:#?}", run.steps);
    assert_eq!(
        fleet.requests("plan")[1].last_results(),
        ["AGENTS.md\napp.py\n[exit code 0]"]
    );
    for step in ["plan", "build-1", "evaluate-1"] {
        assert!(
            fleet.requests(step)[0]
                .opening()
                .contains("Indent with tabs."),
            "{step}"
        );
    }
    let folder = fleet.delivered(&run).await;
    assert_eq!(
        git(&folder, &["rev-parse", "HEAD^"]),
        git(theirs.path(), &["rev-parse", "HEAD"])
    );
    assert_eq!(
        git(&folder, &["diff", "--name-only", "HEAD^"]),
        "AGENTS.md\nfeatures/new"
    );

    let more = Job {
        continues: Some(run.run.id),
        ..roles::job(Mode::Solo, &["next"])
    };
    let continued = fleet.run(more).await;
    assert_eq!(
        continued.artifacts.base.unwrap(),
        run.artifacts.head.unwrap()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_set_up_that_needs_an_unlisted_host_stops_the_run_before_any_spending() {
    let fleet = Fleet::start(roles::team).await;
    let theirs = repository(&[("setup.sh", "curl -f https://packages.invalid/thing")]);
    let run = fleet
        .run(Fleet::on_repository(roles::job(Mode::Continuous, &["new"]), theirs.path()).await)
        .await
        .run;
    assert_eq!(
        (run.paused_for, fleet.model.request_count()),
        (Some(PauseKind::Blocked), 0)
    );
    assert!(
        run.reason
            .as_ref()
            .unwrap()
            .contains("--allow-host packages.invalid"),
        "{:?}",
        run.reason
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_with_its_own_spec_and_tests_is_judged_through_the_shell() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => Answer::calls([roles::write("greet.sh", "echo hullo")]),
        ("build-2", 0) => Answer::calls([roles::write("greet.sh", "echo hello")]),
        ("evaluate-2", 0) => Answer::calls([roles::check(
            "C1",
            json!([{"shell": "bash greet.sh | grep hello"}]),
        )]),
        ("evaluate-2", _) => submit(roles::report(8.0)),
        _ => submit(json!({"summary": "Greet"})),
    })
    .await;
    let theirs = repository(&[("greet.sh", "true")]);
    let job = Job {
        spec: Some("# Greeter\n\n- It says hello".into()),
        tests: vec!["bash greet.sh | grep hello".into()],
        ..Job::default()
    };
    let run = fleet
        .run(Fleet::on_repository(job, theirs.path()).await)
        .await;

    assert_eq!(
        step_names(&run),
        [
            "import",
            "build-1",
            "replay-1",
            "build-2",
            "replay-2",
            "evaluate-2",
            "replay-2-new"
        ]
    );
    assert!(
        run.artifacts.rounds[0]
            .verdict
            .gist()
            .starts_with("The test command `bash greet.sh | grep hello` failed")
    );
    assert_eq!(
        (
            run.run.status,
            run.artifacts.verdict().unwrap().grades.len(),
            run.artifacts.checks.len()
        ),
        (Status::Passed, 3, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn saved_checks_judge_an_app_again_with_no_model_call() {
    let fleet = Fleet::start(roles::team).await;
    let theirs = repository(&[
        ("app.py", roles::APP),
        ("init.sh", roles::INIT),
        ("features/old", "old works"),
    ]);
    let job = Job {
        mode: Mode::Evaluate,
        spec: Some("- Clicking old shows that it works".into()),
        ..Job::default()
    };
    let first = fleet
        .run(Fleet::on_repository(job.clone(), theirs.path()).await)
        .await;
    let again = fleet
        .run(
            Fleet::on_repository(
                Job {
                    checks: first.artifacts.checks,
                    ..job
                },
                theirs.path(),
            )
            .await,
        )
        .await;
    assert_eq!(
        [
            (first.run.status, first.run.turns),
            (again.run.status, again.run.turns)
        ],
        [(Status::Passed, 2), (Status::Passed, 0)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shallow_clone_is_judged_and_built_on_under_its_own_commit_id() {
    let fleet = Fleet::start(plain::team).await;
    let theirs = repository(&[("features/old", "")]);
    let commit = theirs.commit(&[("features/old", plain::BUILT)]);
    let checkout = theirs.shallow_clone(1);

    let job = Job {
        mode: Mode::Evaluate,
        spec: Some("- Clicking old shows that it works".into()),
        ..Job::default()
    };
    let judged = fleet
        .run(Fleet::on_repository(job, checkout.path()).await)
        .await;
    assert_eq!(
        (judged.run.status, judged.run.commit.as_ref()),
        (Status::Passed, Some(&commit)),
        "{:#?}",
        judged.steps
    );

    let built = fleet
        .run(Fleet::on_repository(plain::job(Mode::Continuous, &["new"]), checkout.path()).await)
        .await;
    assert_eq!(built.run.status, Status::Passed, "{:#?}", built.steps);
    assert_eq!(
        git(&fleet.delivered(&built).await, &["rev-list", "HEAD^"]),
        commit
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sprint_that_changed_a_submodule_merges_with_one_that_did_not() {
    let fleet = Fleet::start(|request| match (request.step().starts_with("build-s3"), request.turn()) {
        (true, 2) => bash("echo 2 >> features/gamma; echo mine > lib/added; git config --add triyoke.absorb lib"),
        _ => plain::team(request),
    })
    .await;
    let theirs = repository(&[("README", "")]);
    theirs.commit_submodule("lib", &repository(&[("old", "old\n")]), "../lib.git");
    let job = plain::job(Mode::Sprints, &["alpha", "beta", "gamma"]);
    let run = fleet
        .run(Fleet::on_repository(job, theirs.path()).await)
        .await;

    assert_eq!(run.run.status, Status::Passed, "{:#?}", run.steps);
    assert!(
        step_names(&run)
            .iter()
            .any(|name| name.starts_with("merge")),
        "{:?}",
        step_names(&run)
    );
    assert_eq!(
        git(
            &fleet.delivered(&run).await,
            &["show", "HEAD:lib/old", "HEAD:lib/added"]
        ),
        "old\nmine"
    );
}
