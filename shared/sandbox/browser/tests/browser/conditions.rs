//! Each condition of an `expect`: where it holds, and what it says was there.

use serde_json::{Value, json};
use triyoke_browser::Stop;

use crate::support::{App, shows, with_app};

/// Each expectation must find what stands beside it, or hold if that is empty.
async fn finds(app: &App, cases: Value) {
    let mut wrong = Vec::new();
    for case in cases.as_array().unwrap() {
        let mut action = case[0].clone();
        action["do"] = "expect".into();
        action["ms"] = 0.into();
        let found = case[1].as_str().filter(|found| !found.is_empty());
        let stop = app.stop_of(json!([action])).await;
        if stop != found.map(|found| Stop::Failed(found.into())) {
            wrong.push(format!("{action}: {stop:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn each_condition_holds_or_says_what_was_there() {
    with_app(async |app| {
        app.open(include_str!("pages/shop.html")).await;
        finds(app, json!([
            [{"role": "status", "text": "Total 13"}, r#"it says "Total 12""#],
            [{"text": "Total 13"}, r#"nothing visible matches text "Total 13"; the nearest is "Total 12""#],
            [{"text": "Saved"}, r#"nothing visible matches text "Saved"; it is in the page, but hidden"#],
            [{"role": "button", "name": "Remove"}, r#"nothing visible matches button "Remove"; the nearest is button "Delete""#],
            [{"role": "listitem", "count": 3}, r#"there are 2: "Apple", "Pear""#],
            [{"text": "Apple", "absent": true}, r#"it is there: "Apple""#],
            [{"text": "Apple", "absent": true, "count": 1}, r#"it is there: "Apple""#],
            [{"order": ["first", "second", "third", "Total 12"]}, ""],
            [{"order": ["third", "second"]}, r#"the order is "second", "third""#],
            [{"role": "listitem", "order": ["Pear", "Apple"]}, ""],
            [{"role": "listitem", "order": ["Apple", "Pear"]}, r#"the order is "Pear", "Apple""#],
            [{"role": "listitem", "order": ["Pear", "Pear"]}, r#"the order is "Pear""#],
            [{"role": "list", "order": ["Apple", "first"]}, r#"nothing visible says "first"; there is only "Apple""#],
            [{"name": "Search", "focused": true}, ""],
            [{"name": "Search", "focused": false}, "it is focused"],
            [{"text": "Delete", "focused": true}, r#"the focus is on "textbox Search""#],
            [{"text": "Warning", "color": "white", "background": "#800000"}, ""],
            [{"text": "Warning", "background": "rgba(255, 0, 0, 0.5)"}, ""],
            [{"text": "Warning", "background": "red"}, r##"it has the background "#800000""##],
            [{"role": "button", "color": "rgb(186, 29, 27)", "background": "black"}, ""],
            [{"role": "button", "color": "red"}, r##"it has the colour "#b91c1c""##],
            [{"text": "Apple", "background": "hsl(0 0% 100%)"}, ""],
            [{"text": "Sunset", "background": "white"}, "its background is a picture or a gradient"],
            [{"fits": true}, ""],
            [{"fits": true, "order": ["first", "third"], "download": true}, "nothing was downloaded"],
        ])).await;
        let unknown = json!([{"do": "expect", "text": "Apple", "color": "reddish", "absent": true}]);
        assert!(matches!(app.stop_of(unknown).await, Some(Stop::Refused(why)) if why.contains("not a CSS colour")));

        app.does(json!([{"do": "viewport", "width": 400}, {"do": "click", "text": "Export"}])).await;
        finds(app, json!([
            [{"fits": true}, r#"the page is 108 px wider than the 400 px viewport; div "Banner" sticks out"#],
            [{"download": ".csv", "text": "name\nApple"}, ""],
            [{"download": ".pdf"}, r#"the newest download is "items.csv""#],
            [{"download": true, "text": "Pear"}, r#""items.csv" holds "name\nApple""#],
        ])).await;
        app.does(json!([
            {"do": "click", "text": "Slow export"},
            {"do": "expect", "download": "late", "text": "the end", "ms": 0},
        ])).await;
        let plain = app.fails(json!({"do": "expect", "order": ["third", "first"], "ms": 0})).await;
        shows(&plain, &[r#"the order is "first", "third""#]);
    })
    .await;
}
