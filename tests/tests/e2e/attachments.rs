//! The files that come with a job.

use axum::{Router, response::Redirect, routing::get};
use serde_json::json;
use triyoke_domain::{
    Job, Mode, Status,
    job::{Attachment, MAX_ATTACHED_BYTES},
};
use triyoke_egress::{EgressSettings, Policy};
use triyoke_replay::Request;
use triyoke_testbed::HttpServer;
use triyoke_tests::{
    Fleet, Setup, plain,
    roles::{bash, submit},
};

const MOCK_UP: &[u8] = include_bytes!("../../../docs/images/app.png");

fn pictures(request: &Request) -> usize {
    request.opening().matches("[image]").count()
}

#[tokio::test(flavor = "multi_thread")]
async fn pictures_reach_the_planner_the_generator_and_the_grader_and_files_reach_the_sandbox() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("plan", 0) => bash("cat '/tmp/attachments/prix été.csv'; ls /tmp/attachments"),
        _ => plain::team(request),
    })
    .await;
    let attachments = vec![
        Attachment::new("mock-up.png", MOCK_UP),
        Attachment::new("torn.png", &MOCK_UP[..100]),
        Attachment::new("prix été.csv", b"tea,3\n"),
    ];
    let job = Job {
        attachments,
        tests: vec!["grep tea /tmp/attachments/*.csv".to_owned()],
        ..plain::job(Mode::Continuous, &["a"])
    };
    let run = fleet.run(job).await;

    assert_eq!(run.run.status, Status::Passed, "{:?}", run.run.reason);
    let read = fleet.requests("plan")[1].news();
    assert!(read.contains("tea,3\nmock-up.png\n"), "{read}");
    for request in fleet.model.requests() {
        let opening = request.opening();
        let is_shown = request.step().starts_with(['p', 'b']) || opening.contains("# Rubric");
        assert_eq!(
            pictures(&request),
            usize::from(is_shown),
            "{}",
            request.step()
        );
        assert!(opening.contains("- prix été.csv (6 bytes)"));
    }
    let notices = fleet.notices(&run.run.id).await;
    assert!(notices[0].starts_with("torn.png is not shown to the model: the image is damaged"));
    assert_eq!(
        json!(run.job.attachments[0]),
        json!({"name": "mock-up.png"})
    );
    let record = fleet.runs.job_record(&run.run.id).await.unwrap();
    assert!(json!(record).to_string().len() < 3000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_step_goes_on_with_the_same_pictures() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => bash("sleep 1"),
            _ => submit(json!({"summary": "Done"})),
        })
        .await;
    let job = Job {
        attachments: vec![Attachment::new("mock-up.png", MOCK_UP)],
        ..crate::solo()
    };
    let id = fleet.submit(job).await;
    let first = fleet.asked("build-1", 0).await;
    fleet.runs.pause(&id, "A break").await.unwrap();
    fleet.until_no_sandbox_is_left().await;
    fleet.runs.resume(&id, Default::default()).await.unwrap();

    assert_eq!(fleet.settled(&id).await.run.status, Status::Unverified);
    let last = fleet.requests("build-1").pop().unwrap();
    assert!(last.extends(&first) && pictures(&last) == 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_is_fetched_under_the_address_rules_and_is_not_kept() {
    let unlisted = HttpServer::start(Router::new().fallback(async || "private")).await;
    let away = unlisted.url("/secret");
    let files = Router::new()
        .route("/file", get(async || "content"))
        .route("/secret", get(async || Redirect::temporary("/file")))
        .route("/circle", get(async || Redirect::temporary("/circle")))
        .route("/away", get(async move || Redirect::temporary(&away)))
        .route("/huge", get(async || vec![0; MAX_ATTACHED_BYTES + 1]));
    let listed = HttpServer::start(files).await;
    let setup = Setup {
        roles: Vec::new(),
        ..Setup::default()
    };
    let fleet = setup.start(plain::team).await;
    let settings = EgressSettings {
        allow_hosts: vec![listed.host.clone()],
        ..EgressSettings::default()
    };
    let policy = Policy::with_environment(&settings, |_| None).unwrap();
    let runs = fleet.runs.clone().with_egress(policy);
    let submit = async |url: String| {
        let attachment = Attachment {
            name: "notes.txt".to_owned(),
            base64: None,
            url: Some(url),
        };
        let job = Job {
            attachments: vec![attachment],
            ..crate::solo()
        };
        runs.submit(job.into()).await
    };

    let id = submit(listed.url("/secret")).await.unwrap().id;
    let record = runs.job_record(&id).await.unwrap();
    let content = runs.blob(&id, &record.attachments[0].blob).await.unwrap();
    assert_eq!(content, "content");
    assert!(!json!(record).to_string().contains("secret"));
    for (url, cause) in [
        (unlisted.url("/secret"), "--allow-host"),
        (listed.url("/away"), "--allow-host"),
        (listed.url("/circle"), "more than 5 times"),
        (listed.url("/huge"), "10 MiB in all"),
        (listed.url("/gone"), "answered 404"),
    ] {
        let refusal = submit(url).await.unwrap_err().to_string();
        assert!(refusal.starts_with("attachment `notes.txt`: "), "{refusal}");
        assert!(refusal.contains(cause), "{refusal}");
        assert!(!refusal.contains("secret"), "{refusal}");
    }
}
