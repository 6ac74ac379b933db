//! How a report names controls and tabs.

use serde_json::json;

use crate::support::{click, shows, with_app};

#[tokio::test]
async fn a_report_names_icons_what_was_hit_what_is_near_and_the_tab_of_an_error() {
    with_app(async |app| {
        let others = String::from_iter((1..300).map(|n| format!("<button>Item {n}</button>")));
        let page = app
            .open(&format!(
                "<li>Milk <button class=inline-flex><svg class='lucide lucide-trash-2' width=9 height=9 /></button>
                 <li>Tea <button class=inline-flex><i class='fa-solid fa-pen'></i></button>
                 <li>Jam <button></button> <button class=plus></button> <button><svg width=9 height=9><title>Close</title></svg></button></li>
                 {others}<button>Save changes</button><a href=/>Export list</a>"
            ))
            .await;
        shows(&page, &[
            r#"button (no name, "icon:trash-2") e"#,
            r#"button (no name, "icon:pen") e"#,
            r#"button (no name) e"#,
            r#"button (no name, ".plus") e"#,
            r#"button "Close" e"#,
        ]);
        let clicks = json!([click("icon:pen"), click(".plus"), {"do": "click", "role": "button", "nth": 1}]);
        shows(&app.does(clicks).await, &[r#"button nth 1 was button (no name, "icon:pen") within "Tea"."#]);
        for (name, nearest) in [
            ("Save change", r#"button "Save changes""#),
            ("Export lists", r#"link "Export list""#),
            ("Trash", r#"button (no name, "icon:trash-2")"#),
        ] {
            shows(&app.fails(click(name)).await, &[&format!("there is {nearest}")]);
        }

        let listener = app.goto("<script>new BroadcastChannel('a').onmessage = () => { throw 'behind' }</script>").await;
        let sender = app.publish("<script>new BroadcastChannel('a').postMessage(0); console.error('here')</script>").await;
        let report = app.does(json!([listener, {"do": "tab", "url": sender}, {"do": "wait", "ms": 500}])).await;
        let lines: Vec<&str> = report.lines().collect();
        assert!(lines.contains(&r#"uncaught "behind" in tab 0"#) && lines.contains(&r#"console.error "here""#), "{report}");
        let report = app.does(json!([{"do": "reload"}, {"do": "user", "name": "Bob"}])).await;
        shows(&report, &[r#"console.error "here" in tab 1 of the first user"#]);
    })
    .await;
}
