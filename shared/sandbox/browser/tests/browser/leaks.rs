//! Leads from a user's requests, sent again as another user and as nobody.

use serde_json::json;

use crate::support::{sees, with_app};

#[tokio::test]
async fn only_private_text_that_a_stranger_can_read_or_change_gives_a_lead() {
    with_app(async |app| {
        app.serve(include_str!("notes.py"), 8002).await;
        let enter = |name: &str, text: &str| json!({"do": "type", "name": name, "text": text, "enter": true});
        for (fault, lead) in [
            ("sound", None),
            ("blog", None),
            ("guest", None),
            ("open", Some(r#"GET sent again as nobody got "Buy more milk", which user "ann" typed"#)),
            ("read", Some(r#"GET sent again as user "bob" got "Buy more milk""#)),
            ("write", Some(r#"POST sent again as user "bob" changed data of user "ann""#)),
        ] {
            app.browser.reset().await.unwrap();
            let goto = json!({"do": "goto", "url": format!("http://localhost:8002/{fault}/")});
            let steps = json!([
                {"do": "user", "name": "Ann"}, goto, enter("key", "ann-secret"),
                enter("text", "Buy bread"), enter("text", "Buy more milk"), sees("Buy more milk"),
                {"do": "user", "name": "Bob"}, goto, enter("key", "bob-secret"),
            ]);
            assert_eq!(app.stop_of(steps).await, None);
            let leads = app.browser.leads().await.unwrap();
            assert_eq!(leads.len(), usize::from(lead.is_some()), "{fault}: {leads:?}");
            let start = format!(r#""/{fault}/notes/1": {}"#, lead.unwrap_or_default());
            assert!(leads.iter().all(|it| it.starts_with(&start)), "{leads:?}");
        }
    })
    .await;
}
