//! An app behind a self-signed certificate and an HTTP login, with an editor and a map.

use serde_json::json;
use triyoke_domain::{Check, Launch, Spec, proof::read_steps};
use triyoke_testbed::free_port;
use triyoke_tests::playwright::{Ending, Project};

const SPEC: &str = "# Staff\n\n- Staff can write where they are\n";
const CERTIFY: &str =
    "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=any -keyout key.pem -out certificate.pem";

#[tokio::test]
async fn https_a_login_rich_text_and_a_location_work_as_in_the_replay() {
    let port = free_port();
    let launch = Launch {
        setup: Some(CERTIFY.into()),
        start: Some(format!("PORT={port} python3 server.py")),
        url: Some(format!("https://localhost:{port}")),
    };
    let project = Project::new([("server.py", include_str!("secure.py"))], launch).await;
    let expect = |text: &str| json!({"do": "expect", "text": text});
    let locate = json!({"do": "click", "name": "Locate"});
    let steps = json!([
        expect("Who is there"),
        {"do": "goto", "url": format!("https://ann:p%40ss@localhost:{port}/")},
        {"do": "expect", "js": "(await fetch('/')).ok"},
        {"do": "type", "role": "textbox", "text": "One\nTwo"}, expect("Let go of o"),
        {"do": "type", "role": "textbox", "text": "Café"}, expect("Let go of é"),
        {"do": "expect", "text": "Pressed", "absent": true},
        locate, expect("Lost"),
        {"do": "viewport", "latitude": 35.5, "longitude": -139}, locate, expect("At 35.5"),
    ]);
    let criterion = &Spec::from_markdown(SPEC, true).unwrap().criteria[0];
    let check = Check::new(criterion, read_steps(&steps).unwrap());
    let (_, replayed) = project.replay(SPEC, &[check]).await;
    assert_eq!(replayed.endings["C1"], [Ending::Green], "{replayed:#?}");
    let tested = project.playwright("app/.triyoke", &[]).await;
    assert_eq!(tested.endings, replayed.endings, "{tested:#?}");
}
