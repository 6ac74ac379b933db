//! How a check runs: its report, its pages, its randomness and its leads.

use std::collections::HashSet;

use serde_json::{Value, json};
use triyoke_browser::{CheckMode, Stop};

use crate::support::{App, click, shows, with_app};

#[tokio::test]
async fn a_check_reports_only_news_and_is_not_failed_by_its_output() {
    with_app(async |app| {
        let goto = app.goto("<h1>Streak</h1><p>1 day</p><button onclick='confirm(`Sure?`)'>Go</button>").await;
        let mode = CheckMode { shows_page: true, ..CheckMode::default() };
        let quiet = json!([goto, {"do": "press", "key": "Tab"}, click("Go"), {"do": "dialog"}, {"do": "expect", "text": "1 day"}]);
        let green = app.check_in(mode, quiet).await;
        assert_eq!((green.stop, green.report.text.as_str()), (None, ""));
        assert_eq!(green.pictures, vec![None; 5]);

        let wrong = json!({"do": "expect", "text": "2 days", "ms": 0});
        let red = app.check_in(mode, json!([{"do": "eval", "js": "1 + 1"}, wrong, click("Go")])).await;
        let found = r#"nothing visible matches text "2 days"; the nearest is "1 day""#;
        assert_eq!((red.stop, red.pictures.len()), (Some(Stop::Failed(found.into())), 2));
        assert!(red.report.text.starts_with("Eval: 2\nPage "), "{}", red.report.text);
        shows(&red.report.text, &[r#"heading "Streak""#]);
        assert_eq!(app.check_in(CheckMode::default(), json!([wrong])).await.report.text, "");

        let mut long = vec![json!({"do": "eval", "js": "'word '.repeat(700)"}); 20];
        long.extend(vec![json!({"do": "expect", "text": "1 day"}); 280]);
        let long = app.check_in(mode, long.into()).await;
        assert_eq!((long.stop, long.pictures.len()), (None, 300));
        assert!(long.report.text.len() < 40_000 && long.report.text.ends_with("are cut"));

        let blocked = app.stop_of(json!([click("Go"), wrong])).await;
        assert_eq!(blocked, Some(Stop::Failed(r#"a dialog blocks the page: confirm "Sure?""#.into())));
    })
    .await;
}

#[tokio::test]
async fn a_check_opens_and_judges_only_the_apps_pages() {
    with_app(async |app| {
        let is_refused = async |actions: Value| {
            let stop = app.stop_of(actions.clone()).await;
            assert!(matches!(&stop, Some(Stop::Refused(why)) if why.contains("the app")), "{actions}: {stop:?}");
        };
        is_refused(json!([{"do": "expect", "js": "true"}])).await;
        is_refused(json!([{"do": "look", "for": "anything"}])).await;
        let proxy = format!("http://127.0.0.1:{}/", app.sandbox.proxy_port());
        for url in ["file:///workspace/serve.py", "data:text/html,Hi", "javascript:1", "about:blank", "http://outside.test/", &proxy] {
            is_refused(json!([{"do": "goto", "url": url}])).await;
            is_refused(json!([{"do": "tab", "url": url}])).await;
        }
        assert!(app.proxy.0.lock().unwrap().is_empty());

        // The test's own proxy answers for the outside host.
        let goto = app.goto("<a href=http://outside.test/docs>Docs</a>\
            <button onclick='location = window.URL.createObjectURL(new Blob([`Invoice 7`], {type: `text/html`}))'>Print</button>").await;
        let leaves = json!([goto, {"do": "click", "text": "Docs"}, {"do": "expect", "url": "outside.test/docs"}]);
        assert_eq!(app.stop_of(leaves).await, None);
        is_refused(json!([{"do": "expect", "url": "outside.test", "js": "true"}])).await;
        is_refused(json!([{"do": "expect", "text": "Docs", "absent": true, "ms": 0}])).await;
        let blob = json!([goto, click("Print"), {"do": "expect", "text": "Invoice 7"}]);
        assert_eq!(app.stop_of(blob).await, None);

        app.fails(json!({"do": "goto", "url": "http://localhost:8002/"})).await;
        let unloaded = app.stop_of(json!([{"do": "expect", "js": "true"}])).await;
        assert!(matches!(&unloaded, Some(Stop::Failed(found)) if found.contains("did not load")), "{unloaded:?}");
    })
    .await;
}

/// The first random number of each of 14 pages and of its two frames, from a reset.
async fn draws(app: &App, goto: &Value, seed: u32) -> Vec<String> {
    app.browser.reset().await.unwrap();
    let mode = CheckMode {
        seed,
        ..CheckMode::default()
    };
    let read = json!({"do": "eval", "js": "[drawn, frames[0].drawn, frames[1].drawn].join(' ')"});
    let tab = json!({"do": "tab", "url": goto["url"]});
    let mut text = String::new();
    for opening in [goto, &tab]
        .into_iter()
        .chain([&json!({"do": "reload"}); 12])
    {
        let checked = app.check_in(mode, json!([opening, read])).await;
        assert_eq!(checked.stop, None);
        text += checked.report.text.split('"').nth(1).unwrap();
        text += " ";
    }
    text.split_whitespace().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_seed_repeats_after_a_reset_and_differs_for_each_load() {
    with_app(async |app| {
        let draw = "<script>var drawn = Math.random()</script>";
        let frame = app.publish(draw).await;
        let goto = app
            .goto(&format!(
                "{draw}<iframe src={frame}></iframe><iframe src={frame}></iframe>"
            ))
            .await;
        let first = draws(app, &goto, 7).await;
        assert_eq!(first.iter().collect::<HashSet<_>>().len(), 42, "{first:?}");
        assert!(
            first
                .iter()
                .all(|it| (0.0..1.0).contains(&it.parse::<f64>().unwrap()))
        );
        assert_eq!(draws(app, &goto, 7).await, first);
        assert!(
            draws(app, &goto, 8)
                .await
                .iter()
                .all(|it| !first.contains(it))
        );
        app.does(json!([goto, {"do": "expect", "js": "/native code/.test(Math.random)"}]))
            .await;
    })
    .await;
}

#[tokio::test]
async fn empty_pages_keep_everything_from_the_app_and_do_not_outlast_the_check() {
    with_app(async |app| {
        let goto = app.goto("<p>Hello").await;
        let mode = CheckMode { empty_pages: true, ..CheckMode::default() };
        let empty = json!({"do": "expect", "js": "const r = await fetch('/broken'); r.ok && !(await r.text() + document.body.innerText)"});
        // Nothing listens on this port, so an answer cannot be the app's.
        let actions = json!([
            goto, empty, {"do": "expect", "url": goto["url"]},
            {"do": "tab", "url": "http://localhost:8002/a"}, {"do": "reload"}, empty,
        ]);
        assert_eq!(app.check_in(mode, actions).await.stop, None);
        let hello = json!({"do": "expect", "text": "Hello", "ms": 0});
        let later = app.check_in(mode, json!([goto, hello])).await.stop;
        assert!(matches!(later, Some(Stop::Failed(_))), "{later:?}");
        shows(&app.does(json!({"do": "snapshot"})).await, &["about:blank"]);
        app.does(json!([goto, hello])).await;
    })
    .await;
}

#[tokio::test]
async fn leads_name_errors_nameless_controls_and_overflow_until_a_reset() {
    with_app(async |app| {
        let faulty = app.goto("<button class=trash></button><button class=trash></button><table width=600><td>Wide</table>\
            <script>fetch('/broken?a'); fetch('/missing'); throw new Error('boom')</script>").await;
        assert_eq!(app.stop_of(json!([faulty, {"do": "reload"}])).await, None);
        let leads = app.browser.leads().await.unwrap();
        assert_eq!(leads.len(), 4, "{leads:#?}");
        let path = &faulty["url"];
        shows(&leads.join("\n"), &[
            &format!(r#"{path}: uncaught "Error: boom"#),
            r#""/broken": GET was answered with 500"#,
            &format!(r#"{path}: button ".trash""#),
            "the page scrolls sideways at a width of 375 px",
        ]);
        app.does(json!({"do": "expect", "js": "innerWidth == 1280", "ms": 0})).await;

        app.browser.reset().await.unwrap();
        assert!(app.browser.leads().await.unwrap().is_empty());
        app.open("<label>Name <input></label><button aria-label=Close></button><a href=/><img alt=Home></a>").await;
        assert_eq!(app.browser.leads().await.unwrap(), [""; 0]);
    })
    .await;
}
