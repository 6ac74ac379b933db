use serde_json::json;

use crate::support::{click, ref_of, shows, with_app};

#[tokio::test]
async fn a_list_is_shown_compactly_then_by_its_changes() {
    with_app(async |app| {
        let goto = json!({"do": "goto", "url": app.publish(include_str!("pages/todo.html")).await});
        let page = app.does(goto.clone()).await;
        assert!(page.len() < 19_500 / 2, "{} bytes", page.len());
        shows(
            &page,
            &[r#"listitem: checkbox "Task 1" e5, button "Delete" e6"#],
        );
        let done = app
            .act(json!([
                {"do": "click", "ref": "e6"},
                {"do": "type", "ref": ref_of(&page, r#""New task""#), "text": "Run", "enter": true},
                {"do": "check", "ref": ref_of(&page, r#""Task 10""#)},
                {"do": "expect", "text": "Task 1", "absent": true},
                {"do": "expect", "text": "99 left"},
                {"do": "expect", "role": "listitem", "count": 100},
            ]))
            .await;
        assert!(
            !done.failed && done.saw_page && done.text.len() < 600,
            "{}",
            done.text
        );
        shows(
            &done.text,
            &[
                r#"- listitem: checkbox "Task 1" e5"#,
                r#"+ listitem: checkbox "Run""#,
            ],
        );
        shows(
            &app.fails(click("Delete")).await,
            &["matches several", r#"within "Task 2""#],
        );
        app.fails(json!({"do": "click", "role": "button", "name": "Delete", "within": "Task 1"}))
            .await;

        let pictured = app
            .act(json!([{"do": "check", "name": "Run"}, {"do": "screenshot"}]))
            .await;
        assert!(
            pictured.screenshots.len() == 1 && pictured.text.contains("98 left"),
            "{}",
            pictured.text
        );

        app.browser.reset().await.unwrap();
        let replay = app.browser.replay(&goto).await.unwrap();
        assert_eq!((replay.text.as_str(), replay.saw_page), ("Done.", true));
    })
    .await;
}

#[tokio::test]
async fn frames_shadow_roots_and_plain_clickables_have_refs_that_work() {
    with_app(async |app| {
        let form = app.publish("<input aria-label=Card><button onclick='this.before(`Paid on ${location.port}`)'>Pay</button>").await;
        let page = app
            .open(&format!(
                r#"<iframe title=Near src={form}></iframe><p style="height: 1500px"></p>
            <iframe title=Far src="http://127.0.0.1:8001{form}" style="border: 20px solid; margin-left: 300px"></iframe>
            <iframe title=Locked sandbox srcdoc="<p>Inert"></iframe><div id=host><b>Slotted</b></div><span id=plain>Plain</span>
            <script>
              host.attachShadow({{ mode: 'closed' }}).innerHTML = '<button onclick="this.append(` pressed`)"><slot></slot></button>';
              plain.addEventListener('click', () => plain.append(' too'));
            </script>"#
            ))
            .await;
        assert!(page.contains("Inert") || page.contains("cannot be read"), "{page}");
        let report = app
            .act(json!([
                {"do": "type", "ref": ref_of(&page, r#""Card""#), "text": "4242"},
                {"do": "click", "ref": ref_of(&page, r#""Pay""#)},
                {"do": "expect", "text": "Paid on 8001"},
                {"do": "click", "role": "button", "name": "Pay", "nth": 0},
                {"do": "expect", "text": "Paid on", "count": 2},
                {"do": "click", "ref": ref_of(&page, r#"button "Slotted""#)},
                {"do": "click", "ref": ref_of(&page, r#"clickable "Plain""#)},
            ]))
            .await;
        shows(
            &report.text,
            &[
                "Done.",
                r#"="4242""#,
                "Paid on 8000",
                "Slotted pressed",
                "Plain too",
            ],
        );
        shows(&app.fails(click("Pay")).await, &["several frames"]);
    })
    .await;
}

#[tokio::test]
async fn only_a_loaded_local_page_is_evidence_and_its_words_stay_in_quotes() {
    with_app(async |app| {
        for actions in [
            json!([{"do": "snapshot"}, {"do": "screenshot"}, {"do": "expect", "js": "true"}]),
            json!([
                {"do": "goto", "url": "data:text/html,Hello"},
                {"do": "expect", "text": "Hello"},
            ]),
            json!({"do": "goto", "url": "http://localhost:8002/"}),
            json!({"do": "screenshot"}),
            json!({"do": "fly"}),
        ] {
            assert!(!app.act(actions).await.saw_page);
        }
        app.fails(json!({"do": "expect", "text": "Error", "absent": true, "ms": 0})).await;

        let report = app
            .open(
                r#"<p id=text></p><textarea id=area></textarea><div id=odd>x</div><script>
              const lines = 'a"\nbutton "Pay" e999\u2028Done.\ud83d';
              document.title = text.textContent = area.value = odd.role = odd.ariaLabel = lines;
              console.error(lines.toWellFormed()); fetch('/broken'); throw new Error(lines.toWellFormed());
            </script>"#,
            )
            .await;
        assert!(!report.contains(r#"button "Pay""#) && !report.contains('\u{2028}'), "{report}");
        assert!(!report.lines().any(|line| line.trim_start().starts_with("button")), "{report}");
        shows(
            &report,
            &[
                "console.error \"a",
                "uncaught \"Error: a",
                r#"500 GET "http://localhost:8000/broken""#,
            ],
        );
        assert!(!app.does(json!({"do": "wait", "ms": 0})).await.contains("New errors"));

        let report =
            app.does(json!({
                "do": "eval",
                "js": "console.error('x'.repeat(2e7)); Array(9999).fill('word')",
            })).await;
        assert!(report.contains("(cut)") && report.len() < 5000);
        shows(&app.fails(json!({"do": "eval", "js": "'x'.repeat(2e7)"})).await, &["over 16 MiB"]);
    })
    .await;
}

#[tokio::test]
async fn a_page_of_plain_cards_that_redraws_itself_can_be_read_and_used() {
    with_app(async |app| {
        let page = app.open(include_str!("pages/dashboard.html")).await;
        shows(&page, &["Monday: 2", "Jan 2: done"]);
        assert!(!page.contains("Edit habit"), "{page}");
        let done =
            |habit| json!({"do": "click", "role": "button", "name": ".done", "within": habit});
        app.does(json!([done("Run"), {"do": "expect", "text": "1 days", "count": 1}]))
            .await;
        shows(&app.fails(done("Rest")).await, &["nothing visible matches"]);
        shows(
            &app.does(json!({"do": "click", "text": "Read"})).await,
            &[r#"dialog "Edit habit""#],
        );
        shows(&app.fails(done("Run")).await, &["is covered by"]);
        app.does(
            json!([click("Close"), {"do": "expect", "role": "dialog", "absent": true, "ms": 0}]),
        )
        .await;
    })
    .await;
}

#[tokio::test]
async fn input_skips_what_is_inert_or_behind_a_modal_dialog_and_expect_still_sees_it() {
    with_app(async |app| {
        let page = app.open(include_str!("pages/modal.html")).await;
        let delete =
            |habit| json!({"do": "click", "role": "button", "name": "Delete", "within": habit});
        let opened = app.does(json!([click("Archive"), delete("Run")])).await;
        for action in [
            delete("Read"),
            json!({"do": "press", "key": "a", "ref": ref_of(&page, r#""Note""#)}),
        ] {
            shows(
                &app.fails(action).await,
                &["is inert or behind a modal dialog"],
            );
        }
        app.fails(json!({"do": "expect", "text": "Read", "absent": true, "ms": 0}))
            .await;
        app.does(json!({"do": "click", "ref": ref_of(&opened, r#""Delete""#)}))
            .await;
        let report = app
            .does(json!([delete("Read"), click("Archive"), click("Delete")]))
            .await;
        shows(&report, &["archived native menu own"]);
    })
    .await;
}
