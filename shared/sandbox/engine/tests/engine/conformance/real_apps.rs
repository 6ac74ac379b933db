//! What checks of real apps need: several users, one clock, mail and a bad network.

use serde_json::{Value, json};
use triyoke_domain::{
    Check, Colour, Launch, Replay,
    proof::{self, read_steps},
};
use triyoke_engine::SandboxSettings;
use triyoke_workspace::{Running, Workspace};

use crate::support::Trial;

const START: &str = "python3 club.py";

async fn launch(settings: &SandboxSettings, setup: &str, start: &str) -> (Trial, Running) {
    let trial = Trial::start(settings).await;
    let source = include_str!("../scripts/club.py");
    trial.sandbox.write_file("club.py", source).await.unwrap();
    let workspace = Workspace::new(trial.sandbox.clone(), trial.proxy.clone());
    workspace.catch_mail().await.unwrap();
    let launch = Launch {
        setup: Some(setup.into()),
        start: Some(start.into()),
        url: None,
    };
    let running = workspace.launch(&launch, &[], true).await.unwrap().unwrap();
    (trial, running)
}

fn check(steps: Value) -> Check {
    Check {
        steps: read_steps(&steps).unwrap(),
        ..Check::default()
    }
}

async fn replay(app: &Running, check: &Check) -> Replay {
    app.replay(check, "commit", proof::Trial::once())
        .await
        .unwrap()
        .replay
}

async fn holds(app: &Running, check: &Check) {
    let replay = replay(app, check).await;
    assert!(
        replay.is_green(),
        "{}\n{}",
        replay.listing(),
        replay.account()
    );
}

fn user(name: &str) -> Value {
    json!({"do": "user", "name": name})
}

fn write(text: &str) -> Value {
    json!({"do": "type", "name": "Text", "text": text})
}

fn click(name: &str) -> Value {
    json!({"do": "click", "name": name})
}

fn expect(text: &str) -> Value {
    json!({"do": "expect", "text": text, "ms": 20_000})
}

pub async fn users_are_apart_and_all_live(settings: SandboxSettings) {
    let (trial, app) = launch(&settings, "true", START).await;
    let steps = json!([
        user("Ann"), write("Ann"), click("Join"), expect("You are Ann"), write("A draft"),
        user("Bob"), expect("You are nobody"), write("Hello"), click("Say"),
        user("ann"), expect("Hello"), expect("You are Ann"),
        {"do": "expect", "name": "Text", "value": "A draft"},
        "reset", user("Ann"), expect("You are nobody"),
    ]);
    holds(&app, &check(steps)).await;
    trial.end().await;
}

pub async fn browser_server_and_databases_share_one_clock(settings: SandboxSettings) {
    let start = format!("pg_ctl -D db -l db.log start; redis-server --daemonize yes; {START}");
    let (trial, app) = launch(&settings, "initdb -D db --no-sync", &start).await;
    let open = json!({"do": "goto", "url": "/?times"});
    let all_say = |hour: &str| expect(&[hour; 6].join(" "));
    let steps = json!([
        open, all_say("2021-02-28T23"), write("Ann"), click("Join"), expect("You are Ann"),
        {"do": "clock", "advance": "25h"}, open, all_say("2021-03-02T00"), expect("You are nobody"),
        {"do": "clock", "set": "2040-01-01T09:00:00+02:00"}, "restart", open, all_say("2040-01-01T07"),
        {"shell": "date -u +%F | grep -x 2040-01-01"},
    ]);
    let time = "2021-02-28T23:10:00Z".parse().ok();
    holds(
        &app,
        &Check {
            time,
            ..check(steps)
        },
    )
    .await;

    // A new check notes the day on which it is made.
    let mut new = check(json!([write("Hi"), click("Say"), {"do": "expect", "text": "Sent"}]));
    assert!(
        app.try_new(&mut new, "commit")
            .await
            .unwrap()
            .replay
            .is_green()
    );
    let year = trial.text("date -u +%Y").await;
    assert!(new.time.unwrap().to_string().starts_with(&year));
    trial.end().await;
}

pub async fn the_clock_is_refused_beside_a_server_that_it_cannot_reach(settings: SandboxSettings) {
    let (trial, app) = launch(&settings, "true", &format!("env -i {START}")).await;
    let advancing = check(json!([{"do": "clock", "advance": "1h"}, expect("You are nobody")]));
    let refused = replay(&app, &advancing).await;
    assert_eq!(refused.colour, Colour::Refused);
    assert!(
        refused
            .note
            .contains(r#"cannot reach the server "python3""#),
        "{}",
        refused.note
    );

    // The browser then stays at the server's time.
    let is_today = json!([{"do": "expect", "js": "new Date().getFullYear() > 2021"}]);
    let time = "2021-02-28T23:10:00Z".parse().ok();
    holds(
        &app,
        &Check {
            time,
            ..check(is_today)
        },
    )
    .await;
    trial.end().await;
}

pub async fn mail_is_caught_and_its_link_and_code_are_used(settings: SandboxSettings) {
    let (trial, app) = launch(&settings, "true", START).await;
    let mail = |to: &str, ms: u32| json!({"do": "mail", "to": to, "ms": ms});
    let steps = json!([
        write("Bob@a.test"), click("Invite"),
        user("Bob"), mail("bob@a.test", 20_000), expect("Café <b> club"), expect("Message 1 of 1"),
        {"do": "remember", "as": "code", "pattern": r"code is (\d+)"},
        {"do": "click", "role": "link"}, expect("Welcome"),
        {"do": "goto", "url": "/code/${code}"}, expect("Welcome"),
        {"shell": "curl -s localhost:8000/code/$code | grep -x Welcome"},
        {"do": "goto", "url": "/"}, write("bob@a.test"), click("Invite"),
        mail("bob@a.test", 20_000), expect("Message 2 of 2"), click("Accept"), expect("Welcome"),
        {"do": "mail", "to": "bob@a.test", "subject": "café", "ms": 0}, expect("Message 2 of 2"),
        {"do": "mail", "to": "bob@a.test", "subject": "Reminder", "ms": 0}, expect("No mail"),
        mail("ann@a.test", 0), expect("No mail"),
        "reset", mail("bob@a.test", 0), expect("No mail"),
    ]);
    holds(&app, &check(steps)).await;
    trial.end().await;
}

pub async fn requests_fail_or_wait_for_one_user(settings: SandboxSettings) {
    let (trial, app) = launch(&settings, "true", START).await;
    let posts = |requests: &str| json!({"do": "network", "requests": requests, "method": "POST"});
    let steps = json!([
        user("Ann"), posts("fail"), write("One"), click("Say"), expect("No connection"),
        {"do": "network", "status": 503, "url": "/chat", "method": "POST"}, click("Say"), expect("Error 503"),
        posts("wait"), write("Two"), click("Say"), expect("Sending"),
        user("Bob"), write("Three"), click("Say"), expect("Sent"),
        {"shell": r#"curl -s localhost:8000/chat | grep -xF '["Three"]'"#},
        user("Ann"), expect("Sending"), {"do": "network", "requests": "ok"}, expect("Sent"),
        {"do": "expect", "role": "listitem", "count": 2, "order": ["Three", "Two"], "ms": 20_000},
    ]);
    let tried = app
        .replay(&check(steps), "commit", proof::Trial::once())
        .await
        .unwrap();
    assert!(tried.replay.is_green(), "{}", tried.replay.account());
    // The check made the 503 itself, so it hints at nothing.
    assert_eq!(tried.leads, Vec::<String>::new());
    trial.end().await;
}
