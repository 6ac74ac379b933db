//! The network as pages and their workers see it.

use serde_json::{Value, json};

use crate::support::{click, with_app};

fn holds(js: &str) -> Value {
    json!({"do": "expect", "js": js})
}

fn offline(offline: bool) -> Value {
    json!({"do": "viewport", "offline": offline})
}

#[tokio::test]
async fn a_page_is_online_until_it_is_cut_off_and_hears_of_each_change() {
    with_app(async |app| {
        let goto = app
            .goto(
                "<button onclick='window.open(location)'>Pop</button><script>
                 var heard = [navigator.onLine]; ononline = onoffline = (event) => heard.push(event.type)</script>",
            )
            .await;
        app.does(json!([
            goto, {"do": "viewport", "width": 900},
            click("Pop"), holds("heard == 'true'"), {"do": "tab", "close": true},
            {"do": "user", "name": "other"}, offline(true), {"do": "user", "name": "third"},
            goto, holds("heard == 'true'"),
            click("Pop"), {"do": "tab", "close": true},
            offline(true), holds("!navigator.onLine"),
            offline(false), holds("heard == 'true,offline,online'"),
        ]))
        .await;
    })
    .await;
}
