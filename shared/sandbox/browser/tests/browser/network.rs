//! The network as pages and their workers see it.

use serde_json::{Value, json};

use crate::support::{click, sees, shows, with_app};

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

const SERVICE_WORKER: &str = "oninstall = () => skipWaiting(); onactivate = (event) => event.waitUntil(clients.claim());
    onfetch = (event) => event.respondWith(fetch(event.request).catch(() => new Response('From the cache')))";
const WORKER: &str = "const answer = (port) => port.onmessage = () => fetch('/slow').then((it) => it.text(), () => 'No connection')
    .then((text) => port.postMessage(text)); answer(self); onconnect = (event) => answer(event.ports[0])";

#[tokio::test]
async fn workers_are_on_their_users_network() {
    with_app(async |app| {
        app.sandbox.write_file("service.js", SERVICE_WORKER).await.unwrap();
        app.sandbox.write_file("worker.js", WORKER).await.unwrap();
        let goto = app
            .goto(
                "<p id=said></p><button onclick='ask(own)'>Own</button><button onclick='ask(shared)'>Shared</button>
                 <button onclick='navigator.serviceWorker.register(`/service.js`)'>Install</button>
                 <button onclick='say(`Asking`); fetch(`/slow`).then((it) => it.ok ? it.text() : it.status).then(say)'>Ask</button>
                 <script>const say = (text) => said.textContent = text;
                 const own = new Worker('/worker.js'), shared = new SharedWorker('/worker.js').port;
                 function ask(port) { say('Asking'); port.onmessage = ({ data }) => say(data); port.postMessage(0) }</script>",
            )
            .await;
        let network = |requests: &str| json!({"do": "network", "requests": requests});
        app.does(json!([{"do": "user", "name": "Ann"}, goto])).await;
        for worker in ["Own", "Shared"] {
            app.does(json!([
                click(worker), sees("late answer"),
                offline(true), click(worker), sees("No connection"), offline(false),
                network("fail"), click(worker), sees("No connection"), network("ok"),
            ]))
            .await;
        }
        let installed = json!({"do": "expect", "js": "navigator.serviceWorker.controller", "ms": 20_000});
        app.does(json!([
            click("Install"), installed,
            {"do": "network", "status": 503}, {"do": "reload"}, click("Ask"), sees("503"),
            network("wait"), click("Ask"), sees("Asking"), network("ok"), sees("late answer"),
            offline(true), {"do": "reload"}, sees("From the cache"),
            {"do": "user", "name": "Bob"}, goto, click("Install"), installed, click("Ask"), sees("late answer"),
            {"do": "user", "name": "Ann"}, offline(false), {"do": "reload"}, click("Ask"), sees("late answer"),
        ]))
        .await;
        assert_eq!(app.browser.leads().await.unwrap(), [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn a_self_signed_certificate_and_a_login_in_the_address_let_a_user_in() {
    with_app(async |app| {
        app.shell("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=any -keyout key.pem -out certificate.pem").await;
        app.serve(include_str!("guarded.py"), 8002).await;
        let goto = |url: &str| json!({"do": "goto", "url": url});
        let asked = app.does(json!([goto("https://localhost:8003/"), sees("Who is there")])).await;
        shows(&asked, &["would ask for a name and a password"]);
        assert_eq!(app.sandbox.ask_https(8003, "/").await.unwrap(), Some(401));
        assert_eq!(app.sandbox.ask_https(8004, "/").await.unwrap(), None);
        let report = app
            .does(json!([
                goto("http://ann:wrong@localhost:8002/"), sees("Who is there"),
                goto("http://ann:p%40ss@localhost:8002/"), sees("Welcome"),
                holds("(await fetch('/data')).ok"), {"do": "tab", "url": "http://localhost:8002/next"}, sees("Welcome"),
                goto("https://localhost:8003/"), sees("Who is there"),
                goto("https://ann:p%40ss@localhost:8003/"), sees("Welcome"),
                {"do": "user", "name": "Bob"}, goto("http://localhost:8002/"), sees("Who is there"),
            ]))
            .await;
        assert!(!report.contains("p%40ss"), "{report}");
    })
    .await;
}

#[tokio::test]
async fn a_blocked_host_is_explained_once() {
    with_app(async |app| {
        // The test's own proxy refuses these hosts.
        let page = "<link rel=stylesheet href=https://fonts.test/a><link rel=stylesheet href=https://fonts.test/b>
            <script src=http://scripts.test/a></script>";
        let (fonts, scripts) = (r#"pictures from "fonts.test" do not load"#, r#"from "scripts.test" do not load"#);
        let first = app.open(page).await;
        shows(&first, &[fonts, scripts, "egress.allow_hosts"]);
        assert!(!first.contains("New errors") && !first.contains("times"), "{first}");
        assert!(!app.open(page).await.contains(".test"));
        app.browser.reset().await.unwrap();
        let later = app.open(page).await;
        assert!(later.contains(scripts) && !later.contains(fonts), "{later}");
    })
    .await;
}
