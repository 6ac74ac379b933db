//! What needs no browser: access, paging, and forms sent without the script.

use reqwest::{Method, header::CONTENT_TYPE};
use triyoke_client::ErrorKind;
use triyoke_domain::{Cause, Citation, Finding, Job, Mode, Outcome, RunId};
use triyoke_server::Grant;

use crate::site::{OPERATOR, Site, header, refused, status};

const TABS: [&str; 6] = [
    "",
    "/spec",
    "/verdict",
    "/gallery",
    "/changes",
    "/steps/plan",
];
const ACTIONS: [&str; 9] = [
    "deliver", "stop", "approve", "continue", "steer", "pause", "resume", "cancel", "delete",
];

async fn page(site: &Site, token: &str, path: &str) -> String {
    let response = site
        .anonymous(Method::GET, path)
        .bearer_auth(token)
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 200, "{path}");
    let policy = header(&response, "content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
        "{policy}"
    );
    response.text().await.unwrap()
}

fn pages_of(id: &RunId) -> impl Iterator<Item = String> {
    TABS.map(|tab| format!("/runs/{id}{tab}")).into_iter()
}

#[tokio::test]
async fn pages_need_a_token_and_show_only_its_tenants_runs() {
    let site = Site::start().await;
    let id = site.passed_run("acme").await;
    let stranger = site.token(Grant::tenant("other")).await;
    let queued = site.queued_run("acme").await;
    let posts = ACTIONS.map(|action| (Method::POST, format!("/runs/{id}/{action}")));
    for (method, path) in pages_of(&id).map(|path| (Method::GET, path)).chain(posts) {
        refused(
            site.anonymous(method.clone(), &path),
            ErrorKind::Unauthorized,
        )
        .await;
        refused(
            site.anonymous(method, &path).bearer_auth(&stranger),
            ErrorKind::NotFound,
        )
        .await;
    }
    for path in ["/", "/queues"] {
        refused(site.anonymous(Method::GET, path), ErrorKind::Unauthorized).await;
        assert!(page(&site, OPERATOR, path).await.contains(queued.as_str()));
        let strangers = page(&site, &stranger, path).await;
        assert!(!strangers.contains(queued.as_str()) && !strangers.contains("Demand"));
    }
}

#[tokio::test]
async fn a_read_only_token_sees_no_control_and_can_use_none() {
    let site = Site::start().await;
    let passed = site.passed_run("default").await;
    let reader = site.token(Grant::tenant("default").read_only()).await;
    let waiting = site
        .runs
        .submit(
            Job {
                approve_spec: true,
                ..Job::new("Notes")
            }
            .into(),
        )
        .await
        .unwrap()
        .id;
    triyoke_samples::play(&site.runs, &waiting).await;
    let paused = site.queued_run("default").await;
    site.runs.pause(&paused, "for lunch").await.unwrap();
    for path in [passed.clone(), waiting, paused]
        .iter()
        .flat_map(pages_of)
        .chain(["/".to_owned()])
    {
        let forms = async |token| {
            page(&site, token, &path)
                .await
                .matches("method=\"post\"")
                .count()
        };
        assert_eq!(
            forms(&reader).await,
            1,
            "{path} has only the form that logs out"
        );
        assert!(forms(OPERATOR).await > 1, "{path}");
    }
    for path in ACTIONS
        .map(|action| format!("/runs/{passed}/{action}"))
        .into_iter()
        .chain(["/new".to_owned()])
    {
        refused(
            site.anonymous(Method::POST, &path).bearer_auth(&reader),
            ErrorKind::Forbidden,
        )
        .await;
    }
}

#[tokio::test]
async fn a_form_sent_twice_makes_one_run_and_a_refusal_is_a_page() {
    let site = Site::start().await;
    for prompt in ["A+timer", "A+timer", "A+clock"] {
        assert_eq!(
            status(
                site.post("/new")
                    .body(format!("nonce=1&prompt={prompt}&model=&max_usd=&spec="))
            )
            .await,
            303
        );
    }
    let refusal = site
        .post("/new")
        .header("accept", "text/html")
        .body("prompt=")
        .send()
        .await
        .unwrap();
    assert_eq!(
        (
            refusal.status().as_u16(),
            header(&refusal, CONTENT_TYPE.as_str())
        ),
        (422, "text/html; charset=utf-8")
    );
    assert!(refusal.text().await.unwrap().contains("prompt is empty"));
    assert!(
        refused(
            site.post("/new").body("prompt=x&max_usd=much"),
            ErrorKind::Refused
        )
        .await
        .contains("max_usd")
    );
    assert_eq!(site.stored_runs().await, 2);
}

#[tokio::test]
async fn the_list_is_filtered_and_paged() {
    let site = Site::start().await;
    triyoke_samples::fill(&site.runs, 40, 1).await;
    let rows = |page: &str| page.matches("<li id=\"run-").count();
    let first = page(&site, OPERATOR, "/?status=cancelled&mode=&label=").await;
    let older = first
        .split("\">Older")
        .next()
        .unwrap()
        .rsplit("href=\"")
        .next()
        .unwrap()
        .replace("&amp;", "&");
    assert_eq!(
        [rows(&first), rows(&page(&site, OPERATOR, &older).await)],
        [30, 6]
    );
    assert_eq!(
        rows(&page(&site, OPERATOR, "/?mode=solo&label=team%3D1").await),
        1
    );
}

#[tokio::test]
async fn a_transcripts_pages_show_each_turn_once_with_its_result() {
    let site = Site::start().await;
    for (turns, expected) in [(50, vec![25, 25]), (51, vec![25, 25, 1])] {
        let id = triyoke_samples::fill(&site.runs, 0, turns).await;
        let mut shown = Vec::new();
        for number in 1..=expected.len() {
            let page = page(
                &site,
                OPERATOR,
                &format!("/runs/{id}/steps/build-1?page={number}"),
            )
            .await;
            assert!(
                page.contains(&format!("{number} of {}", expected.len()))
                    && !page.contains("no result so far")
            );
            shown.push(page.matches("<dt>result</dt>").count());
        }
        assert_eq!(shown, expected);
    }
}

#[tokio::test]
async fn an_analysis_shows_its_causes_as_text_and_links_the_steps_that_they_cite() {
    let site = Site::start().await;
    let subject = site.passed_run("default").await;
    let job = Job {
        mode: Mode::Analyze,
        analyzes: vec![subject.clone()],
        ..Job::new("Why?")
    };
    let id = site.runs.submit(job.into()).await.unwrap().id;
    let turns = vec![Citation {
        run: subject.clone(),
        step: "build-1".into(),
        turn: 2,
    }];
    let finding = Finding {
        problem: "Untested".into(),
        turns: turns.clone(),
        remedy: "Test".into(),
    };
    let title = "<b>Untested</b>".into();
    let explanation = "No test ran.".into();
    let change = "Ask for one.".into();
    let cause = Cause {
        title,
        explanation,
        turns,
        change,
        variant: None,
    };
    for outcome in [Outcome::Found(vec![finding]), Outcome::Ranked(vec![cause])] {
        triyoke_samples::claim(&site.runs, &id)
            .await
            .unwrap()
            .finish(outcome)
            .await
            .unwrap();
    }

    let shown = page(&site, OPERATOR, &format!("/runs/{id}")).await;
    let cited = format!("/runs/{subject}/steps/build-1");
    for expected in [
        "1. &lt;b&gt;Untested&lt;/b&gt;",
        "No test ran.",
        "Ask for one.",
        &format!("href=\"{cited}\""),
    ] {
        assert!(shown.contains(expected), "{expected} is not in {shown}");
    }
    assert!(!shown.contains("tab-verdict"));
    assert!(
        page(&site, OPERATOR, &cited)
            .await
            .contains("<h2>build-1</h2>")
    );
}
