use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use triyoke_domain::{Delivery, RunId};
use triyoke_git::Credential;
use triyoke_testbed::{GitServer, HttpServer, Worktree, git};

use crate::{
    formats::assert_like_fixture,
    rig::{MARKUP, Rig, SECRET, job, name_of},
    webhooks::Receiver,
};

const DASHBOARD: &str = "https://triyoke.test/";
const REPOSITORY: &str = "private/app.git";

/// A remote that needs a token, and a mock of the part of GitHub's API that is used.
struct Forge {
    rig: Rig,
    remote: GitServer,
    url: String,
    source: Worktree,
    pulls: Arc<Mutex<Vec<Value>>>,
    _api: HttpServer,
}

impl Forge {
    /// Opening a pull request is answered with `status`. After a 5xx it exists all the same.
    async fn start(status: u16) -> Self {
        let mut rig = Rig::on_one_machine().await;
        let remote = GitServer::start().await;
        let source = Worktree::init();
        source.commit(&[("a", "1")]);
        let url = remote.host(REPOSITORY, &source);
        let pulls = Arc::<Mutex<Vec<Value>>>::default();
        let state = pulls.clone();
        let serve = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            assert_eq!(
                headers["authorization"],
                format!("Bearer {}", GitServer::TOKEN)
            );
            let body = serde_json::from_str(&body).unwrap_or_default();
            let (status, answer) = github(
                &mut state.lock().unwrap(),
                status,
                method.as_str(),
                &uri,
                body,
            );
            (StatusCode::from_u16(status).unwrap(), Json(answer))
        };
        let api = HttpServer::start(Router::new().fallback(serve)).await;
        rig.allow_hosts = vec![remote.http.host.clone(), api.host.clone()];
        rig.tenant().remotes = vec![remote.http.url("/private/*")];
        rig.settings.github_url = remote.http.url("").parse().unwrap();
        rig.settings.github_api_url = Some(api.url("/api/v3").parse().unwrap());
        let login = Credential {
            host: remote.http.url(""),
            username: "x-access-token".into(),
            token: GitServer::TOKEN.into(),
            tenants: vec!["default".into()],
        };
        rig.git.credentials.insert("forge".into(), login);
        Self {
            rig,
            remote,
            url,
            source,
            pulls,
            _api: api,
        }
    }

    /// A run that has ended with one more commit.
    async fn build(&self, fields: Value) -> (RunId, String) {
        self.rig
            .courier()
            .check(&job(fields.clone()), "default")
            .await
            .unwrap();
        let id = self.rig.submit(fields).await;
        let commit = self.source.commit(&[]);
        self.rig
            .finish_with(&id, &commit, &self.source.bundle(None))
            .await;
        (id, commit)
    }

    fn branches(&self) -> String {
        git(
            &self.remote.path(REPOSITORY),
            &[
                "branch",
                "--list",
                "triyoke/*",
                "--format=%(refname:short) %(objectname)",
            ],
        )
    }

    fn pulls(&self) -> Vec<Value> {
        self.pulls.lock().unwrap().clone()
    }
}

fn github(
    pulls: &mut Vec<Value>,
    status: u16,
    method: &str,
    uri: &Uri,
    mut body: Value,
) -> (u16, Value) {
    match (
        method,
        uri.path()
            .strip_prefix("/api/v3/repos/private/app")
            .unwrap(),
    ) {
        ("GET", "") => (200, json!({ "default_branch": "main" })),
        ("GET", "/branches/release%2F1") => (200, json!({ "name": "release/1" })),
        ("GET", "/pulls") => {
            let mut query = url::form_urlencoded::parse(uri.query().unwrap().as_bytes());
            let head = query.find(|(name, _)| name == "head").unwrap().1;
            (
                200,
                pulls
                    .iter()
                    .filter(|pull| pull["head"] == *head)
                    .cloned()
                    .collect(),
            )
        }
        ("POST", "/pulls") if status == 403 => {
            (403, json!({ "message": "Resource not accessible" }))
        }
        ("POST", "/pulls") => {
            body["number"] = json!(pulls.len() + 1);
            body["state"] = json!("open");
            body["html_url"] = json!(format!(
                "https://github.test/private/app/pull/{}",
                body["number"]
            ));
            pulls.push(body.clone());
            (status, body)
        }
        ("PATCH", "/pulls/1") => {
            pulls[0]["body"] = body["body"].take();
            (200, pulls[0].clone())
        }
        _ => (404, json!({ "message": "Not Found" })),
    }
}

#[tokio::test]
async fn a_passed_run_is_pushed_and_gets_one_pull_request_even_if_the_answer_is_lost() {
    let mut forge = Forge::start(502).await;
    let receiver = Receiver::start(&mut forge.rig, &[]).await;
    let _couriers = [forge.rig.serve(), forge.rig.serve()];
    let webhook = receiver.http.url("/");

    let (id, commit) = forge
        .build(
            json!({ "repo": forge.url, "deliver": { "pull_request": true }, "webhook": webhook }),
        )
        .await;
    forge.rig.until_all_is_sent(&id).await;

    assert_eq!(forge.branches(), format!("triyoke/{id} {commit}"));
    let [pull] = &forge.pulls()[..] else {
        panic!("{:?}", forge.pulls())
    };
    assert_eq!(
        [&pull["head"], &pull["base"], &pull["title"]],
        [&format!("private:triyoke/{id}"), "main", "Timer"]
    );
    let notices = forge.rig.notices(&id).await;
    assert!(
        notices.len() == 2 && notices[0].contains("502") && notices[1].ends_with("/app/pull/1"),
        "{notices:?}"
    );
    let delivered = receiver.calls().pop().unwrap();
    assert_eq!(
        (name_of(&delivered), &delivered["data"]["pull_request"]),
        ("run.delivered", &pull["html_url"])
    );
    assert_like_fixture(&delivered);
    let shown = json!(forge.rig.runs.view(&id).await.unwrap().delivery);
    assert_eq!(
        [&shown["state"], &shown["pull_request"]],
        [&json!("delivered"), &pull["html_url"]]
    );
}

#[tokio::test]
async fn the_pull_request_holds_the_verdict_with_all_foreign_text_inert() {
    let mut forge = Forge::start(201).await;
    forge.rig.settings.dashboard_url = Some(DASHBOARD.parse().unwrap());
    let deliver = json!({ "remote": forge.url, "pull_request": true });
    let spec = "# Thanks @octocat, fixes #1\n\n- It counts down for @octocat";
    let (id, _) = forge
        .build(json!({ "prompt": MARKUP, "spec": spec, "repo": forge.url, "deliver": deliver }))
        .await;

    forge.rig.courier().flush(&id).await.unwrap();

    let pull = forge.pulls().remove(0);
    let body = pull["body"].as_str().unwrap();
    assert_eq!(pull["title"], "Thanks ＠octocat, fixes ＃1");
    for words in [
        "**passed**",
        "It counts down",
        "Of 1 outcome, 1 was asserted",
        "<details><summary>Green check, 1 step</summary>\n\n1. `",
        &format!("[picture]({DASHBOARD}v1/runs/{id}/blobs/abab"),
        "9 of 10",
        "Cost: $0.00",
    ] {
        assert!(body.contains(words), "{words} is not in {body}");
    }
    assert!(!body.contains(SECRET));
    for event in Parser::new_ext(body, Options::all()) {
        match event {
            Event::Text(text) => assert!(
                !text.contains(['@', '#', '`']) && !text.contains("://"),
                "{text}"
            ),
            Event::Html(html) => assert!(
                [
                    "<details><summary>Green check, 1 step</summary>",
                    "</details>"
                ]
                .contains(&html.trim()),
                "{html}"
            ),
            Event::Start(Tag::Link { dest_url, .. }) => assert!(dest_url.starts_with(DASHBOARD)),
            Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => panic!("{body}"),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_later_run_on_the_same_branch_updates_its_pull_request() {
    let forge = Forge::start(201).await;
    let deliver = json!({ "branch": "triyoke/timer", "pull_request": true });
    for mode in ["continuous", "solo"] {
        let (id, commit) = forge
            .build(
                json!({ "mode": mode, "repo": forge.url, "ref": "release/1", "deliver": deliver }),
            )
            .await;
        forge.rig.courier().flush(&id).await.unwrap();

        assert_eq!(forge.branches(), format!("triyoke/timer {commit}"));
        let [pull] = &forge.pulls()[..] else {
            panic!("{:?}", forge.pulls())
        };
        let body = pull["body"].as_str().unwrap();
        assert_eq!(
            (body.contains(&commit), body.contains("No evaluator")),
            (true, mode == "solo")
        );
        assert_eq!(pull["base"], "release/1");
    }
}

#[tokio::test]
async fn a_refusal_is_reported_and_a_run_that_did_not_pass_is_not_pushed() {
    let mut forge = Forge::start(403).await;
    forge.rig.settings.retry_for = Duration::ZERO;
    let receiver = Receiver::start(&mut forge.rig, &[]).await;
    let fields = json!({
        "repo": forge.url,
        "deliver": { "pull_request": true },
        "webhook": receiver.http.url("/"),
    });
    let cancelled = forge.rig.submit(fields.clone()).await;
    forge.rig.runs.cancel(&cancelled).await.unwrap();
    let (id, commit) = forge.build(fields).await;

    for id in [&cancelled, &id] {
        forge.rig.courier().flush(id).await.unwrap();
    }

    assert_eq!(forge.branches(), format!("triyoke/{id} {commit}"));
    assert_eq!(forge.rig.notices(&cancelled).await, [""; 0]);
    let reason = format!(
        "pushed triyoke/{id} to {}, but cannot open the pull request: GitHub answered 403: Resource not accessible",
        forge.url
    );
    assert_eq!(
        forge.rig.notices(&id).await,
        [format!("delivery failed for good: {reason}")]
    );
    let event = receiver.calls().pop().unwrap();
    assert_eq!(
        (name_of(&event), event["data"]["reason"].as_str()),
        ("run.undelivered", Some(&*reason))
    );
    assert_like_fixture(&event);
    assert_eq!(
        forge.rig.runs.view(&id).await.unwrap().delivery,
        Some(Delivery::Failed { reason })
    );
    assert_eq!(
        forge.rig.runs.view(&cancelled).await.unwrap().delivery,
        None
    );
}

#[tokio::test]
async fn a_token_that_lacks_a_permission_is_tried_again_and_the_run_says_why_once() {
    let forge = Forge::start(403).await;
    let (id, _) = forge
        .build(json!({ "repo": forge.url, "deliver": { "pull_request": true } }))
        .await;
    assert_eq!(
        forge.rig.runs.view(&id).await.unwrap().delivery,
        Some(Delivery::Pending)
    );

    for _ in 0..2 {
        forge.rig.courier().flush(&id).await.unwrap();
    }

    let delivery = forge.rig.runs.view(&id).await.unwrap().delivery;
    assert!(
        matches!(&delivery, Some(Delivery::Retrying { reason }) if reason.contains("403")),
        "{delivery:?}"
    );
    assert_eq!(forge.rig.runs.unsent_channels(&id).await.unwrap().len(), 1);
    assert_eq!(forge.rig.notices(&id).await.len(), 1);
}

#[tokio::test]
async fn a_job_cannot_deliver_beyond_what_the_operator_allows() {
    let forge = Forge::start(201).await;
    let courier = forge.rig.courier();
    let at = |path: &str| forge.remote.http.url(path);
    let cases = [
        (json!({}), "deliver.remote must be an http(s) URL"),
        (
            json!({ "remote": forge.url.replace("//", "//me:pw@") }),
            "must not hold credentials",
        ),
        (json!({ "remote": at("/other/app") }), "is not allowed"),
        (
            json!({ "remote": at("/private-not/app") }),
            "is not allowed",
        ),
        (
            json!({ "remote": at("/private/../other/app") }),
            "is not allowed",
        ),
        (
            json!({ "remote": at("/private/..%2Fother/app") }),
            "is not allowed",
        ),
        (
            json!({ "remote": forge.url, "branch": "main" }),
            "must start with triyoke/",
        ),
        (
            json!({ "remote": forge.url, "branch": "triyoke/a:main" }),
            "cannot name a git branch",
        ),
        (
            json!({ "remote": forge.url, "base": "main" }),
            "needs deliver.pull_request",
        ),
        (
            json!({ "remote": forge.url, "pull_request": true }),
            "shares no history",
        ),
    ];
    for (deliver, words) in cases {
        let refusal = courier
            .check(&job(json!({ "deliver": deliver })), "default")
            .await
            .unwrap_err()
            .0;
        assert!(refusal.contains(words), "{deliver}: {refusal}");
    }
    let nested =
        job(json!({ "repo": at("/private/group/app"), "deliver": { "pull_request": true } }));
    assert!(
        courier
            .check(&nested, "default")
            .await
            .unwrap_err()
            .0
            .contains("OWNER/NAME")
    );
    let refusal = courier
        .check(&job(json!({ "deliver": { "remote": forge.url } })), "other")
        .await
        .unwrap_err()
        .0;
    assert!(refusal.contains("courier.tenants.other.remotes"));
}
