use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use triyoke_domain::{Delivery, RunId};
use triyoke_git::{Credential, GitHubApp};
use triyoke_testbed::{Certificates, GitHubMock, GitServer, HttpServer, Worktree, git};

use crate::{
    formats::assert_like_fixture,
    rig::{MARKUP, Rig, SECRET, job, name_of},
    webhooks::Receiver,
};

const DASHBOARD: &str = "https://triyoke.test/";
const REPOSITORY: &str = "private/app.git";

/// A remote that needs a token, and a mock of GitHub's API for it.
struct Forge {
    rig: Rig,
    remote: GitServer,
    url: String,
    source: Worktree,
    github: GitHubMock,
}

impl Forge {
    async fn start() -> Self {
        let mut rig = Rig::on_one_machine().await;
        let remote = GitServer::start().await;
        let source = Worktree::init();
        source.commit(&[("a", "1")]);
        git(source.path(), &["branch", "release/1"]);
        let url = remote.host(REPOSITORY, &source);
        let github = GitHubMock::start(&remote.path(REPOSITORY)).await;
        rig.allow_hosts = vec![remote.http.host.clone(), github.host.clone()];
        rig.tenant().remotes = vec![remote.http.url("/private/*")];
        rig.settings.github_url = remote.http.url("").parse().unwrap();
        rig.settings.github_api_url = Some(github.url().parse().unwrap());
        let login = Credential {
            host: remote.http.url(""),
            username: "x-access-token".into(),
            token: GitServer::TOKEN.into(),
            app: None,
            tenants: vec!["default".into()],
        };
        rig.git.credentials.insert("forge".into(), login);
        Self {
            rig,
            remote,
            url,
            source,
            github,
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

    async fn pulls(&self) -> Vec<Value> {
        self.github.all("pulls").await
    }

    /// The next `times` requests to open a pull request are refused.
    async fn refuse_pulls(&self, times: usize) {
        let refusal =
            json!({"route": "POST /pulls", "status": 403, "message": "Resource not accessible"});
        self.github
            .tell(json!({"failures": vec![refusal; times]}))
            .await;
    }

    /// Makes one attempt, and returns how the delivery stands.
    async fn attempt(&self, id: &RunId) -> String {
        self.rig.runs.deliver_again(id).await.unwrap();
        self.rig.courier().flush(id).await.unwrap();
        let delivery = self.rig.runs.view(id).await.unwrap().delivery;
        delivery.unwrap().to_string()
    }

    /// Somebody else commits these files to `branch`, on top of `parent`.
    fn push(&self, branch: &str, parent: &str, files: &[(&str, &str)]) -> String {
        let in_source = |args: &[&str]| git(self.source.path(), args);
        in_source(&["checkout", "--quiet", "--detach", parent]);
        let commit = self.source.commit(files);
        let remote = self.remote.path(REPOSITORY);
        let refspec = format!("+HEAD:refs/heads/{branch}");
        in_source(&["push", "--quiet", remote.to_str().unwrap(), &refspec]);
        commit
    }
}

#[tokio::test]
async fn a_passed_run_is_pushed_and_gets_one_pull_request_even_if_the_answer_is_lost() {
    let mut forge = Forge::start().await;
    let lost =
        json!({"route": "POST /pulls", "status": 502, "message": "Bad gateway", "late": true});
    forge.github.tell(json!({"failures": [lost]})).await;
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
    let [pull] = &forge.pulls().await[..] else {
        panic!("{:?}", forge.pulls().await)
    };
    assert_eq!(
        [&pull["head"], &pull["base"], &pull["title"]],
        [&format!("triyoke/{id}"), "main", "Timer"]
    );
    let notices = forge.rig.notices(&id).await;
    assert!(
        notices.len() == 2 && notices[0].contains("502") && notices[1].ends_with("/pull/1"),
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
    let mut forge = Forge::start().await;
    forge.rig.settings.dashboard_url = Some(DASHBOARD.parse().unwrap());
    let deliver = json!({ "remote": forge.url, "pull_request": true });
    let spec = "# Thanks @octocat, fixes #1\n\n- It counts down for @octocat";
    let (id, _) = forge
        .build(json!({ "prompt": MARKUP, "spec": spec, "repo": forge.url, "deliver": deliver }))
        .await;

    forge.rig.courier().flush(&id).await.unwrap();

    let pull = forge.pulls().await.remove(0);
    let body = pull["body"].as_str().unwrap();
    assert_eq!(pull["title"], "Thanks ＠octocat, fixes ＃1");
    for words in [
        "**passed**",
        "It counts down",
        "Of 1 outcome, 1 was asserted",
        "<details><summary>Green check, 1 step</summary>\n\n1. `",
        &format!("[picture]({DASHBOARD}v1/runs/{id}/blobs/abab"),
        &format!("[Try it]({DASHBOARD}runs/{id}/try)"),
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
    let forge = Forge::start().await;
    let deliver = json!({ "branch": "triyoke/timer", "pull_request": true });
    for mode in ["continuous", "solo"] {
        let (id, commit) = forge
            .build(
                json!({ "mode": mode, "repo": forge.url, "ref": "release/1", "deliver": deliver }),
            )
            .await;
        forge.rig.courier().flush(&id).await.unwrap();

        assert_eq!(forge.branches(), format!("triyoke/timer {commit}"));
        let [pull] = &forge.pulls().await[..] else {
            panic!("{:?}", forge.pulls().await)
        };
        let body = pull["body"].as_str().unwrap();
        assert_eq!(
            (body.contains(&commit), body.contains("No evaluator")),
            (true, mode == "solo")
        );
        assert_eq!(pull["base"], "release/1");
    }
    let statuses = forge.github.all("statuses").await;
    let contexts = Vec::from_iter(statuses.iter().map(|it| &it["context"]));
    assert_eq!(contexts, ["triyoke", "triyoke/unverified"]);
}

#[tokio::test]
async fn a_refusal_is_reported_and_a_run_that_did_not_pass_is_not_pushed() {
    let mut forge = Forge::start().await;
    forge.refuse_pulls(1).await;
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
    let forge = Forge::start().await;
    forge.refuse_pulls(2).await;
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
    let forge = Forge::start().await;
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

#[tokio::test]
async fn an_app_delivers_to_a_moved_repository_behind_a_private_authority_and_rests_when_asked() {
    let mut forge = Forge::start().await;
    let certificates = Certificates::generate();
    let secure = HttpServer::tls_before(&forge.github.host, &certificates).await;
    forge.rig.allow_hosts.push(secure.host.clone());
    forge.rig.settings.github_api_url = Some(secure.url("/api/v3").parse().unwrap());
    forge.rig.git.ca_file = Some(certificates.ca.clone());
    let log_in_as = |forge: &mut Forge, id: &str| {
        let login = forge.rig.git.credentials.get_mut("forge").unwrap();
        login.token = "".into();
        login.app = Some(GitHubApp {
            id: id.into(),
            private_key: forge.github.app_key.as_str().into(),
        });
    };
    log_in_as(&mut forge, "another");
    let deliver = json!({"branch": "triyoke/timer", "pull_request": true});
    let (id, _) = forge
        .build(json!({ "repo": forge.url, "deliver": deliver }))
        .await;
    let refused = forge.attempt(&id).await;
    assert!(
        refused.contains("GitHub App") && refused.ends_with("decoded: [masked]"),
        "{refused}"
    );

    log_in_as(&mut forge, GitHubMock::APP_ID);
    let headers = json!({"retry-after": "2"});
    let orders = json!({
        "name": "acme/shop",
        "add_pulls": [
            {"head": "release/1", "base": "main"},
            {"head": "triyoke/timer", "base": "main", "fork": 8},
        ],
        "failures": [
            {"route": "POST /pulls", "status": 403, "message": "Slow down", "headers": headers},
            {"route": "POST /statuses", "status": 403, "message": "Resource not accessible"},
        ],
    });
    forge.github.tell(orders).await;
    forge.rig.runs.deliver_again(&id).await.unwrap();
    let _courier = forge.rig.serve();
    forge.rig.until_all_is_sent(&id).await;

    let notice = forge.rig.notices(&id).await.pop().unwrap();
    assert!(
        notice.contains("opened https://github.test/pull/3; the commit has no status"),
        "{notice}"
    );
    let calls = forge.github.all("calls").await;
    let limited = calls
        .iter()
        .position(|it| it["route"] == "POST /pulls")
        .unwrap();
    let at = |index: usize| calls[index]["at"].as_f64().unwrap();
    assert!(at(limited + 1) - at(limited) >= 2.0);
}

#[tokio::test]
async fn a_delivery_that_comes_late_opens_no_conflict_and_overwrites_nobody() {
    let forge = Forge::start().await;
    let start = git(forge.source.path(), &["rev-parse", "HEAD"]);
    forge.source.write(&[("a", "ours")]);
    let (id, commit) = forge
        .build(json!({ "repo": forge.url, "deliver": { "pull_request": true } }))
        .await;
    let branch = format!("triyoke/{id}");
    let stands = async |words: &str| {
        let delivery = forge.attempt(&id).await;
        assert!(delivery.contains(words), "{delivery}");
    };

    forge.push("main", &start, &[("a", "theirs")]);
    stands("Not delivered: main has moved, and now conflicts in a; continue run").await;
    assert_eq!(
        (forge.branches(), forge.pulls().await),
        (String::new(), Vec::new())
    );

    forge.push("main", &start, &[("b", "theirs")]);
    let hook = forge.remote.path(REPOSITORY).join("hooks/pre-receive");
    let words = "refusing to allow a GitHub App to create or update workflow";
    fs::write(&hook, format!("#!/bin/sh\necho {words}\nexit 1\n")).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    stands("write access to workflows").await;
    assert_eq!(forge.rig.runs.unsent_channels(&id).await.unwrap().len(), 1);
    fs::remove_file(hook).unwrap();

    forge.push(&branch, &start, &[("c", "theirs")]);
    stands("has commits that this run lacks").await;

    let reviewed = forge.push(&branch, &commit, &[("c", "theirs")]);
    stands("/pull/1").await;
    let closed = json!({"number": 1, "state": "closed"});
    forge.github.tell(json!({ "change_pull": closed })).await;
    stands("/pull/2").await;
    assert_eq!(forge.branches(), format!("{branch} {reviewed}"));
}
