use serde_json::json;

use crate::support::{click, shows, with_app};

#[tokio::test]
async fn a_late_answer_is_in_the_report_though_the_page_never_goes_quiet() {
    with_app(async |app| {
        assert!(!app.open(include_str!("pages/late.html")).await.contains("No answer yet"));
        let presses =
            [("Fetch", "late answer"), ("Timer", "timer fired"), ("Chain", "chain ended"), ("Store", "stored")];
        for (count, (button, text)) in presses.iter().cycle().take(12).enumerate() {
            shows(&app.does(click(button)).await, &[&format!("{text} {}", count + 1)]);
        }
        shows(&app.does(click("Send")).await, &["pong 13"]);
        shows(&app.does(click("Series")).await, &["series ended 14"]);
        shows(
            &app.does(click("Hang")).await,
            &[r#"No answer yet to GET "http://localhost:8000/never""#],
        );

        let report = app
            .open(
                r#"<link rel=stylesheet href=https://fonts.example/a.css><script src=http://cdn.example/a.js></script>
            <style>@font-face { font-family: F; src: url(/never?font) } h1 { font-family: F }</style>
            <h1>Readable</h1><img src=/never?picture alt=Slow>"#,
            )
            .await;
        shows(
            &report,
            &[
                r#"heading "Readable""#,
                r#"from "fonts.example" do not load"#,
                "cdn.example",
            ],
        );
        assert_eq!(app.act(json!({"do": "screenshot"})).await.screenshots.len(), 1);
    })
    .await;
}

#[tokio::test]
async fn an_endless_loop_fails_the_action_and_the_browser_goes_on() {
    with_app(async |app| {
        app.open("<button onclick='localStorage.kept = 1; setInterval(() => { for (;;); })'>Spin</button>").await;
        shows(&app.fails(click("Spin")).await, &["endless loop", "No tab is open"]);
        shows(&app.open("<p>Alive").await, &["Alive"]);
    })
    .await;
}

#[tokio::test]
async fn a_server_that_never_answers_fails_the_action_and_keeps_the_page() {
    with_app(async |app| {
        app.open("<a href=/never>Away</a>").await;
        shows(
            &app.fails(json!({"do": "click", "text": "Away"})).await,
            &["gave no answer"],
        );
        app.does(json!({"do": "expect", "text": "Away"})).await;
    })
    .await;
}
