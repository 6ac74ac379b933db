//! Who is blamed when an app cannot get at a host.

use axum::{Router, http::StatusCode};
use triyoke_domain::{Job, Mode, PauseKind, Role, Status};
use triyoke_testbed::{Certificates, HttpServer, Worktree, eventually};
use triyoke_tests::{Fleet, Setup, plain};

use crate::fixtures::THROUGH_PROXY;

/// Paths and their contents.
type Files<'a> = &'a [(&'a str, &'a str)];

async fn answering(status: StatusCode) -> HttpServer {
    HttpServer::start(Router::new().fallback(async move || status)).await
}

fn repository(files: Files) -> Worktree {
    let theirs = Worktree::init();
    theirs.commit(files);
    theirs
}

fn evaluation() -> Job {
    Job {
        mode: Mode::Evaluate,
        spec: Some("# Tool\n\n- It says hello".into()),
        ..Job::default()
    }
}

async fn fleet_that_may_reach(hosts: &[&HttpServer]) -> Fleet {
    let hosts: Vec<&String> = hosts.iter().map(|server| &server.host).collect();
    Setup {
        settings: format!("egress.allow_hosts = {hosts:?}"),
        ..Setup::default()
    }
    .start(plain::team)
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_test_that_touches_a_dead_host_ends_in_a_pause_that_shows_its_output() {
    let dead = answering(StatusCode::SERVICE_UNAVAILABLE).await;
    let fleet = fleet_that_may_reach(&[&dead]).await;
    let test = format!(
        "{THROUGH_PROXY} curl -so /dev/null {}; echo 'expected 2, got 3'; exit 1",
        dead.url("/")
    );
    let theirs = repository(&[("test.sh", &test)]);
    let job = Job {
        tests: vec!["bash test.sh".into()],
        ..evaluation()
    };
    let run = fleet
        .run(Fleet::on_repository(job, theirs.path()).await)
        .await
        .run;

    assert_eq!(
        (run.paused_for, run.wakes_at, run.rounds),
        (Some(PauseKind::Blocked), None, 0)
    );
    let reason = run.reason.unwrap();
    assert!(
        reason.contains(&dead.host) && reason.ends_with("\nexpected 2, got 3"),
        "{reason}"
    );
}

/// pip's console says the same about both indexes, and the proxy cannot see their answers.
#[tokio::test(flavor = "multi_thread")]
async fn an_index_that_fails_inside_https_is_an_outage_and_one_without_the_package_is_not() {
    let certificates = Certificates::generate();
    let failing = answering(StatusCode::GATEWAY_TIMEOUT).await;
    let failing = failing.behind_tls(&certificates).await;
    let empty = answering(StatusCode::NOT_FOUND).await;
    let empty = empty.behind_tls(&certificates).await;
    let fleet = fleet_that_may_reach(&[&failing, &empty]).await;
    let theirs = repository(&[("tool.py", "")]);
    let installing_from = async |index: &HttpServer| {
        let setup = format!(
            "{THROUGH_PROXY} pip install --trusted-host {} -i {} thing",
            index.host,
            index.url("/")
        );
        Fleet::on_repository(
            Job {
                setup: Some(setup),
                ..evaluation()
            },
            theirs.path(),
        )
        .await
    };

    assert_eq!(
        fleet.run(installing_from(&empty).await).await.run.status,
        Status::Failed
    );

    let id = fleet.submit(installing_from(&failing).await).await;
    let notice = eventually("a notice", async || fleet.notices(&id).await.pop()).await;
    assert!(
        notice.contains("A package registry is in trouble") && notice.contains("504 Server Error"),
        "{notice}"
    );
    assert_eq!(fleet.runs.view(&id).await.unwrap().rounds, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_that_does_not_build_fails_the_round_with_the_builds_own_output() {
    let fleet = Fleet::start(plain::team).await;
    let theirs = repository(&[
        (
            "pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
        ),
        ("backend.py", "raise SystemExit('a header is missing')"),
    ]);
    let job = Job {
        setup: Some("pip install --no-index .".into()),
        ..evaluation()
    };
    let run = fleet
        .run(Fleet::on_repository(job, theirs.path()).await)
        .await;

    let blocker = run.artifacts.verdict().unwrap().blocker.as_ref().unwrap();
    assert!(blocker.contains("a header is missing"), "{blocker}");
}

#[tokio::test(flavor = "multi_thread")]
async fn manifests_anywhere_pause_a_run_that_can_reach_no_registry_before_any_spending() {
    let settings = "[sandbox.env]\nNPM_CONFIG_REGISTRY = 'http://npm.invalid/'\nPIP_INDEX_URL = 'https://pip.invalid/'";
    let setup = Setup {
        roles: vec![Role::Planner],
        settings: settings.into(),
        ..Setup::default()
    };
    let fleet = setup.start(plain::team).await;
    let needs_react = r#"{"dependencies": {"react": "19"}}"#;
    let in_workspace = r#"{"dependencies": {"ui": "workspace:*", "react": "catalog:"}}"#;
    let cases: [(Files, &[&str]); 3] = [
        (
            &[
                ("frontend/package.json", needs_react),
                ("backend/requirements.txt", "flask"),
            ],
            &["npm", "pip"],
        ),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", ""),
                ("apps/web/package.json", in_workspace),
            ],
            &["npm"],
        ),
        (
            &[
                ("setup.sh", "exit 1"),
                ("web app/package.json", needs_react),
            ],
            &["npm"],
        ),
    ];
    for (files, registries) in cases {
        let theirs = repository(files);
        let run = fleet
            .run(Fleet::on_repository(plain::job(Mode::Continuous, &["a"]), theirs.path()).await)
            .await
            .run;
        assert_eq!(
            (run.paused_for, fleet.model.request_count()),
            (Some(PauseKind::Blocked), 0),
            "{files:?}"
        );
        let reason = run.reason.unwrap();
        assert!(
            registries
                .iter()
                .all(|it| reason.contains(&format!("--allow-host {it}.invalid"))),
            "{reason}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluation_whose_set_up_needs_an_unlisted_host_pauses_and_blames_no_app() {
    let fleet = fleet_that_may_reach(&[]).await;
    let theirs = repository(&[("setup.sh", "curl --fail http://packages.invalid/")]);
    let run = fleet
        .run(Fleet::on_repository(evaluation(), theirs.path()).await)
        .await
        .run;
    assert_eq!(
        (run.paused_for, run.rounds, fleet.model.request_count()),
        (Some(PauseKind::Blocked), 0, 0)
    );
    assert!(
        run.reason
            .unwrap()
            .contains("--allow-host packages.invalid")
    );
}
