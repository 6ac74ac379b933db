//! `--workdir`, `--env`, `--attach` and `--profile`, on a monorepo.

use std::{fs, path::Path};

use axum::Router;
use serde_json::json;
use triyoke_replay::{Answer, Request};
use triyoke_testbed::HttpServer;

use crate::machine::{Machine, SOLO, id_of};

const PASSWORD: &str = "Marker-7c1e";
const SHOP: [&str; 4] = ["--repo", "mono", "--workdir", "apps/the shop"];
const SERVER: &str = r#"
import http.server, os, urllib.parse

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        given = urllib.parse.unquote(self.path.partition("=")[2])
        text = "Welcome " + given if given == os.environ["PASSWORD"] else "Who are you?"
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<p>{text}<form><input name=p aria-label=Password><button>Sign in".encode())

http.server.ThreadingHTTPServer(("", 8000), Page).serve_forever()
"#;
const FILES: [(&str, &str); 9] = [
    ("AGENTS.md", "Root rules."),
    ("init.sh", "exit 1"),
    ("apps/blog/AGENTS.md", "Blog rules."),
    ("apps/the shop/AGENTS.md", "Shop rules."),
    ("apps/the shop/api/CLAUDE.md", "API rules."),
    ("apps/the shop/café 日記.txt", ""),
    ("apps/the shop/setup.sh", "echo $PASSWORD >.env"),
    ("apps/the shop/init.sh", "exec python3 server.py"),
    ("apps/the shop/server.py", SERVER),
];

async fn with_monorepo(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Machine {
    let mut machine = Machine::new(script).await;
    machine.set("PASSWORD", PASSWORD);
    for (name, content) in FILES {
        machine.write(&format!("mono/{name}"), content);
    }
    machine.git("mono", &["init", "--quiet"]);
    machine.git("mono", &["add", "."]);
    machine.git("mono", &["commit", "--quiet", "--message", "Start"]);
    machine
}

fn running(command: String) -> impl Fn(&Request) -> Answer {
    move |request| match request.turn() {
        0 => Answer::calls([
            ("write_file", json!({"path": "new.txt", "content": "new"})),
            ("bash", json!({"command": command})),
        ]),
        _ => Answer::call("submit", json!({"summary": "Add a file"})),
    }
}

fn last_result(machine: &Machine) -> String {
    let requests = machine.model.requests();
    let second = requests.iter().rfind(|request| request.turn() == 1);
    second.unwrap().last_results().pop().unwrap()
}

fn assert_holds_no_password(path: &Path) {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.for_each(|entry| assert_holds_no_password(&entry.unwrap().path()));
    }
    let content = fs::read(path).unwrap();
    let text = String::from_utf8_lossy(&content);
    assert!(!text.contains(PASSWORD), "{}", path.display());
}

#[tokio::test]
async fn a_check_signs_in_by_name_and_the_value_is_in_nothing_that_is_shown() {
    let signing_in = |expected: &str| {
        json!([{"browser": [
            {"do": "type", "role": "textbox", "name": "Password", "text": "${PASSWORD}"},
            {"do": "click", "role": "button", "name": "Sign in"},
            {"do": "expect", "text": expected, "ms": 500},
        ]}])
    };
    let machine = with_monorepo(move |request| {
        let printing = json!([{"shell": "cat .env; false"}]);
        match request.turn() {
            0 => Answer::calls([
                (
                    "check",
                    json!({"criterion": "C1", "steps": signing_in("Welcome")}),
                ),
                (
                    "fail",
                    json!({"criterion": "C2", "note": "No.", "steps": signing_in("Basket")}),
                ),
                (
                    "fail",
                    json!({"criterion": "C3", "note": "No.", "steps": printing}),
                ),
            ]),
            _ => Answer::call("submit", json!({"summary": "Seen."})),
        }
    })
    .await;
    machine.write(
        "spec.md",
        "- One can sign in\n- There is a basket\n- [shell] It works\n",
    );
    let flags = [
        "--spec",
        "spec.md",
        "--env",
        "PASSWORD",
        "--test",
        "test -s .env",
    ];
    let ran = machine
        .run(&[&["evaluate"], &SHOP[..], &flags].concat())
        .await
        .exits(1);

    let verdict = machine.read("triyoke-report/verdict.json");
    let results = &serde_json::from_str::<serde_json::Value>(&verdict).unwrap()["results"];
    let standings = [0, 1, 2].map(|index| results[index]["standing"].clone());
    assert_eq!(standings, ["passed", "failed", "failed"], "{verdict}");
    assert!(results[2].to_string().contains("${PASSWORD}"), "{verdict}");
    assert_holds_no_password(&machine.path("triyoke-report"));
    let id = id_of(&machine.json(&["list"]).await[0]).to_owned();
    let shown = machine.json(&["show", &id]).await;
    assert_eq!(shown["job"]["env"], json!({"PASSWORD": "${PASSWORD}"}));
    let watched = machine.run(&["watch", &id]).await;
    assert!(!format!("{ran:?} {shown} {watched:?}").contains(PASSWORD));
    for request in machine.model.requests() {
        assert!(request.opening().contains("- PASSWORD"));
        assert!(!String::from_utf8_lossy(request.bytes()).contains(PASSWORD));
    }
}

#[tokio::test]
async fn agents_work_in_the_workdir_under_its_instructions_and_a_continued_run_does_too() {
    let look = "pwd; cat new.txt; echo \" $PASSWORD\"; git ls-files '*.txt'; cat /tmp/attachments/*; echo 1 >>../../shared";
    let machine = with_monorepo(running(look.to_owned())).await;
    machine.write("prices.csv", "tea,3\n");
    let flags = [
        "--env",
        "PASSWORD",
        "--attach",
        "prices.csv",
        "--out",
        "first",
    ];
    let ran = machine
        .run(&[&["run"], &SOLO[..], &SHOP, &flags].concat())
        .await;
    ran.exits(0).says("first/apps/the shop' && bash setup.sh");

    let seen = format!("/workspace/apps/the shop\nnew {PASSWORD}\ncafé 日記.txt\n");
    assert!(last_result(&machine).starts_with(&format!("{seen}tea,3")));
    let changed = machine.git("first", &["diff", "--name-only", "HEAD~"]);
    assert_eq!(changed.trim(), "apps/the shop/new.txt\nshared");
    let opening = machine.model.requests()[0].opening();
    let places =
        ["Root rules.", "Shop rules.", "API rules."].map(|text| opening.find(text).unwrap());
    assert!(places.is_sorted() && !opening.contains("Blog rules."));
    assert!(opening.contains("\n  café 日記.txt\n"), "{opening}");

    let id = id_of(&machine.json(&["list"]).await[0]).to_owned();
    let next = ["continue", &id, "More", "--mode", "solo", "--out", "second"];
    machine.run(&next).await.exits(0);
    assert!(last_result(&machine).starts_with(&seen));
    assert_holds_no_password(&machine.path("second"));
}

#[tokio::test]
async fn a_missing_workdir_or_variable_costs_nothing() {
    let machine = with_monorepo(running(String::new())).await;
    let run = async |flags: &[&str]| {
        let arguments = [&["run", "--repo", "mono"], &SOLO[..], flags].concat();
        machine.run(&arguments).await
    };
    run(&["--workdir", "apps/shop"])
        .await
        .says("workdir apps/shop is no folder");
    run(&["--workdir", "init.sh"])
        .await
        .says("workdir init.sh is no folder");
    run(&["--env", "UNSET"])
        .await
        .says("export it, or write UNSET=VALUE");
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn a_profile_gives_its_hosts_and_variables_only_to_the_jobs_that_may_pick_it() {
    let server = HttpServer::start(Router::new().fallback(async || "reached")).await;
    let host = &server.host;
    let mut machine =
        with_monorepo(running(format!("echo $KIND; curl -s --noproxy '' {host}"))).await;
    let settings = format!(
        "[sandbox.profiles]\nopen = {{env.KIND = 'open', allow_hosts = ['{host}']}}\ntheirs.tenants = ['shop']"
    );
    machine.write("triyoke.toml", settings);
    machine.set("TRIYOKE_CONFIG", "triyoke.toml");
    let run = async |flags: &[&str]| machine.run(&[&["run"], &SOLO[..], flags].concat()).await;

    run(&["--profile", "theirs"])
        .await
        .says("no profile `theirs` for tenant default; use open");
    assert_eq!(machine.model.request_count(), 0);
    run(&["--profile", "open"]).await.exits(0);
    assert!(last_result(&machine).starts_with("open\nreached"));
    run(&[]).await.exits(0);
    let refused = last_result(&machine);
    assert!(
        refused.contains("is refused") && !refused.starts_with("open"),
        "{refused}"
    );
}

#[tokio::test]
async fn a_database_that_the_set_up_started_is_named_when_the_app_misses_it() {
    let machine = with_monorepo(running(String::new())).await;
    machine.write("spec.md", "- It has a page\n");
    let setup = "initdb --no-sync -D data && pg_ctl -D data -l log -w start";
    let flags = ["--spec", "spec.md", "--setup", setup, "--start", "psql -l"];
    machine
        .run(&[&["evaluate"], &SHOP[..], &flags].concat())
        .await
        .exits(1);
    let verdict = machine.read("triyoke-report/verdict.md");
    assert!(
        verdict.contains("left running was ended: postgres."),
        "{verdict}"
    );
}
