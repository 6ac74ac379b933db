//! A scripted model for the deployment checks: it plans, builds and judges a one-button page.
//!
//!     scripted-model ADDRESS:PORT FOLDER
//!
//! While `FOLDER/hold-build` or `FOLDER/hold-evaluate` exists, steps of that kind take slow turns
//! and do not end. So a check decides which steps are in flight when it stops their workers. Each
//! turn is logged to stdout.

use std::{error::Error, net::SocketAddrV4, path::Path, time::Duration};

use serde_json::json;
use triyoke_replay::{Answer, ModelServer, Request, ServerOptions};

const SLOW_TURN: Duration = Duration::from_secs(4);
const RUBRIC: [&str; 4] = [
    "product_depth",
    "functionality",
    "visual_design",
    "code_quality",
];
const PAGE: &str = "<!doctype html><title>Counter</title><output id=n>0</output> \
                    <button onclick=\"n.textContent = 'Count: ' + ++window.count\">Add</button><script>count = 0</script>";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, folder] =
        <[String; 2]>::try_from(arguments).map_err(|_| "give ADDRESS:PORT and FOLDER")?;
    let address: SocketAddrV4 = address.parse()?;
    let options = ServerOptions {
        keep_requests: false,
        address: *address.ip(),
        port: address.port(),
        ..Default::default()
    };
    let _server =
        ModelServer::start_with(options, move |request| answer(request, Path::new(&folder)))
            .await?;
    std::future::pending().await
}

fn answer(request: &Request, folder: &Path) -> Answer {
    let step = request.step();
    let turn = request.turn();
    println!("{step} {turn}");
    match step.split('-').next().unwrap_or_default() {
        "plan" => plan(),
        // The files come first, so a build that changes workers passes only if its checkpoint is
        // restored.
        "build" if turn == 0 => Answer::calls([
            ("write_file", json!({"path": "index.html", "content": PAGE})),
            (
                "write_file",
                json!({"path": "init.sh", "content": "exec python3 -m http.server 8000\n"}),
            ),
        ]),
        kind if folder.join(format!("hold-{kind}")).exists() => {
            Answer::call("bash", json!({"command": format!("echo turn {turn}")})).delay(SLOW_TURN)
        }
        "build" => Answer::call("submit", json!({"summary": "Add a counter"})),
        _ => evaluate(&request.news()),
    }
}

fn plan() -> Answer {
    let criteria = json!([{"id": "add", "text": "Pressing Add shows Count: 1"}]);
    Answer::call(
        "submit",
        json!({"title": "Counter", "spec": "A page that counts presses.", "criteria": criteria}),
    )
}

/// Submits only once its check is green.
fn evaluate(news: &str) -> Answer {
    if !news.starts_with("Green") {
        let actions = json!([
            {"do": "goto", "url": "/"},
            {"do": "click", "role": "button", "name": "Add"},
            {"do": "expect", "text": "Count: 1"},
        ]);
        return Answer::call(
            "check",
            json!({"criterion": "add", "steps": [{"browser": actions}]}),
        );
    }
    let scores = RUBRIC.map(|name| json!({"name": name, "reason": "Scripted.", "score": 8}));
    Answer::call(
        "submit",
        json!({"summary": "The counter counts.", "scores": scores}),
    )
}
