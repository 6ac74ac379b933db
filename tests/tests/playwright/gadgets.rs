//! An app with something for every action.

use std::{collections::BTreeMap, net::TcpListener};

use serde_json::{Value, json};
use triyoke_domain::{Check, Launch, Spec, proof::read_steps};
use triyoke_testbed::free_port;
use triyoke_tests::playwright::{Ending, Project, disagreements};

const FILES: [(&str, &str); 2] = [
    ("index.html", include_str!("gadgets/index.html")),
    ("server.py", include_str!("gadgets/server.py")),
];

#[tokio::test]
async fn every_action_ends_as_in_the_replay_and_never_on_the_users_server() {
    let entries: Vec<Value> = serde_yaml_ng::from_str(include_str!("gadgets/checks.yaml")).unwrap();
    let item = |entry: &Value| format!("- {}\n", entry["says"].as_str().unwrap());
    let spec = format!(
        "# Gadgets\n\n{}",
        String::from_iter(entries.iter().map(item))
    );
    let criteria = Spec::from_markdown(&spec, true).unwrap().criteria;
    let mut checks = Vec::new();
    let mut expected = BTreeMap::new();
    for (criterion, entry) in criteria.iter().zip(&entries) {
        let mut check = json!(Check::new(criterion, read_steps(&entry["steps"]).unwrap()));
        for key in ["seed", "files"] {
            if let Some(value) = entry.get(key) {
                check[key] = value.clone();
            }
        }
        let mut check: Check = serde_json::from_value(check).unwrap();
        check.tried = Some(check.digest());
        checks.push(check);
        let ending = match entry["ends"].as_str() {
            Some("green") => Ending::Green,
            Some(_) => Ending::Neither,
            None => Ending::Red(entry["ends"].as_u64().map(|step| step as usize)),
        };
        expected.insert(criterion.id.clone(), vec![ending]);
    }
    let port = free_port();
    let launch = Launch {
        setup: None,
        start: Some(format!("PORT={port} python3 server.py")),
        url: Some(format!("http://localhost:{port}")),
    };
    let project = Project::new(FILES, launch).await;
    let (_, replayed) = project.replay(&spec, &checks).await;

    project.write("app/visits.txt", "the user's");
    let tested = project.playwright("app", &["--config", ".triyoke"]).await;
    assert_eq!(tested.endings, expected, "{tested:#?}\n{replayed:#?}");
    assert_eq!(disagreements(&replayed, &tested), [""; 0], "{replayed:#?}");
    assert!(tested.says("Not judged"));
    assert_eq!(project.read("app/visits.txt"), "the user's");

    // That the port is free also shows that the copy has been stopped.
    let _users_server = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let refused = project.playwright("app/.triyoke", &["-g", "C1:"]).await;
    assert_eq!(refused.endings["C1"], [Ending::Red(None)]);
    assert!(refused.says(&format!("Port {port} is in use")));
}
