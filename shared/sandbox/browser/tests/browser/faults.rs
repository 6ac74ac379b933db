use serde_json::json;
use triyoke_browser::{Browser, BrowserError, Stop};

use crate::support::{App, click, ref_of, shows, with_app};

#[tokio::test]
async fn dialogs_are_reported_at_once_and_a_ref_keeps_its_node_or_goes_stale() {
    with_app(async |app| {
        let report = app
            .open(
                r#"<script>alert('Welcome')</script><button onclick="confirm('Sure?') && this.remove()">Delete</button>
            <button onclick="this.after(prompt('Name?'))">Ask</button>"#,
            )
            .await;
        shows(&report, &[r#"Open dialog: alert "Welcome""#]);
        shows(&app.fails(click("Delete")).await, &["a dialog blocks the page"]);
        shows(&app.does(json!({"do": "dialog", "accept": true})).await, &[r#"button "Delete""#]);
        shows(&app.does(click("Delete")).await, &[r#"Open dialog: confirm "Sure?""#]);
        app.does(json!([
            {"do": "dialog", "accept": false}, click("Delete"), {"do": "dialog", "accept": true},
            {"do": "expect", "text": "Delete", "absent": true},
            click("Ask"), {"do": "dialog", "text": "Ada"}, {"do": "expect", "text": "Ada"},
        ]))
        .await;

        let html = "<button>Save</button><button onclick='this.remove()'>Delete</button>";
        let delete = ref_of(&app.open(html).await, r#""Delete""#);
        let insert = "document.body.insertAdjacentHTML('afterbegin', '<button>New</button>')";
        let again = app.does(json!([{"do": "eval", "js": insert}, {"do": "snapshot"}])).await;
        assert_eq!(ref_of(&again, r#""Delete""#), delete);
        app.does(
            json!([{"do": "click", "ref": delete}, {"do": "expect", "role": "button", "count": 2}]),
        )
        .await;
        shows(&app.fails(json!({"do": "click", "ref": delete})).await, &["is stale"]);
        app.open(html).await;
        shows(
            &app.fails(json!({"do": "click", "ref": ref_of(&again, r#""Save""#)}))
                .await,
            &["is stale"],
        );
    })
    .await;
}

#[tokio::test]
async fn huge_pages_give_bounded_reports_and_pictures() {
    with_app(async |app| {
        let report = app
            .open(
                r#"<nav><a href=/>Home</a></nav><table id=rows></table><button id=more>More</button><script>
              rows.innerHTML = Array.from({ length: 10000 }, (_, n) => `<tr><td>Row ${n}<td>${n * n}`).join('');
              for (let n = 0; n < 5000; n++) console.error(`line ${n}`);
              more.onclick = () => (rows.rows[5000].cells[1].textContent += '!');
            </script>"#,
            )
            .await;
        assert!(report.len() < 13_000, "{} bytes", report.len());
        shows(&report, &["lines cut; use snapshot with page 1 to", "4988 more cut"]);
        for clicks in 1..=5 {
            let change = app
                .does(json!({"do": "click", "ref": ref_of(&report, r#""More""#)}))
                .await;
            assert!(
                change.len() < 300 && change.contains(&format!("25000000{}", "!".repeat(clicks))),
                "{change}"
            );
        }
        shows(&app.does(json!({"do": "snapshot", "page": 2})).await, &["Row 600", "(page 2 of"]);
        assert!(app.does(json!({"do": "snapshot", "role": "navigation"})).await.len() < 100);

        for (height, slices) in [(3000, vec![1920, 1080]), (12_000, vec![1920; 3])] {
            app.open(&format!("<body style='margin: 0; height: {height}px'>Tall")).await;
            let shots = app.act(json!({"do": "screenshot", "full": true})).await.screenshots;
            let pictures: Vec<_> = shots
                .iter()
                .map(|shot| image::load_from_memory(&shot.bytes).unwrap())
                .collect();
            assert!(pictures.iter().all(|picture| picture.width() == 1280));
            assert_eq!(pictures.iter().map(|picture| picture.height()).collect::<Vec<_>>(), slices);
        }
        app.open(
            r#"<body><script>for (let n = 0; n < 50; n++) {
              const canvas = Object.assign(document.createElement('canvas'), { width: 1500, height: 1500 });
              document.body.appendChild(canvas).getContext('2d').fillRect(0, 0, 1400, 1400);
            }</script>"#,
        )
        .await;
        app.does(json!([{"do": "screenshot"}, {"do": "screenshot", "full": true}])).await;
    })
    .await;
}

/// Kills the processes of the test's own Chromium that have this flag.
async fn crash(app: &App, flag: &str) {
    let find = format!("grep -las -e '-[-]{flag}' /proc/[0-9]*/cmdline | cut -d/ -f3 | xargs");
    let ids = app.shell(&find).await;
    app.shell(&format!("kill -KILL {ids} || true")).await;
}

#[tokio::test]
async fn a_crash_stops_a_check_without_failing_it() {
    with_app(async |app| {
        app.open("<button>Go</button>").await;
        crash(app, "type=renderer").await;
        assert_eq!(app.stop_of(json!([click("Go")])).await, Some(Stop::Crashed));
    })
    .await;
}

#[tokio::test]
async fn a_crash_is_not_the_apps_fault_and_a_lost_sandbox_is_an_error() {
    with_app(async |app| {
        for kind in ["type=renderer", "remote-debugging-pipe"] {
            let before = ref_of(&app.open("<button>Go</button>").await, r#""Go""#);
            crash(app, kind).await;
            let report = app.act(click("Go")).await;
            assert!(
                report.crashed && report.failed && !report.saw_page,
                "{report:?}"
            );
            shows(&report.text, &["not the app's fault"]);
            assert_ne!(
                ref_of(&app.open("<button>Go</button>").await, r#""Go""#),
                before
            );
        }
        app.sandbox.close();
        assert!(matches!(
            app.browser.act(&click("Go")).await,
            Err(BrowserError::Sandbox(_))
        ));
    })
    .await;
}

#[tokio::test]
async fn opening_the_browser_a_hundred_times_leaves_no_processes() {
    with_app(async |app| {
        app.open("<p>Ready").await;
        let before = processes(app).await;
        for _ in 0..100 {
            let browser = Browser::new(app.sandbox.clone());
            assert!(
                !tokio::spawn(async move { browser.act(&json!({"do": "snapshot"})).await })
                    .await
                    .unwrap()
                    .unwrap()
                    .failed
            );
        }
        while processes(app).await > before {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        app.does(json!({"do": "expect", "text": "Ready"})).await;
    })
    .await;
}

async fn processes(app: &App) -> usize {
    app.shell("echo /proc/[0-9]*").await.split(' ').count()
}
