use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    process::Command,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use triyoke_domain::{Mode, Origin, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::Submission;
use triyoke_testbed::{FaultProxy, Rabbit, Server, eventually, free_port, program};
use triyoke_tests::{Fleet, KEY, Setup, binary, roles};

use crate::{
    fixtures::{self, get, in_repository},
    solo,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const SUBMITTER: &str = "b7ad6b7169203331";
const TOKEN: &str = "operator-token-9d41c7e2b05a3f68d1e4";
const PRIVATE: &str = "privateword";

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_follows_a_run_through_three_workers_and_holds_no_content() {
    let collector = fixtures::serve("collector.py", &[]).await;
    let url = format!("http://{}", collector.address);
    // With so long a delay, spans arrive only because workers flush them as they exit.
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
    ];
    let variables = variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .to_vec();
    let mut fleet = Setup {
        variables,
        ..Setup::default()
    }
    .start(roles::team)
    .await;
    let origin = Origin {
        traceparent: Some(format!("00-{TRACE}-{SUBMITTER}-01")),
        ..Origin::default()
    };
    let run = fleet
        .run(Submission {
            origin,
            ..roles::job(Mode::Continuous, &[PRIVATE]).into()
        })
        .await;
    assert_eq!(run.run.status, Status::Passed);
    let calls = fleet.model.request_count();
    let untraced = fleet.run(roles::job(Mode::Solo, &[PRIVATE])).await;
    for worker in &mut fleet.workers {
        worker.signal(Signal::SIGTERM);
        assert!(worker.exited().await.success());
    }

    let (_, exported) = get(&url).await;
    assert!(!exported.contains(KEY) && !exported.contains(PRIVATE));
    let all: Vec<Value> = serde_json::from_str(&exported).unwrap();
    let (spans, others): (Vec<&Value>, Vec<&Value>) =
        all.iter().partition(|span| span["trace"] == TRACE);
    let ancestry = |span: &Value| {
        let parent = |span: &&Value| {
            spans
                .iter()
                .copied()
                .find(|other| other["id"] == span["parent"])
        };
        let line: Vec<&Value> = std::iter::successors(Some(span), parent).collect();
        assert_eq!(line.last().unwrap()["parent"], SUBMITTER, "{span}");
        let names: Vec<&str> = line
            .iter()
            .rev()
            .map(|span| span["name"].as_str().unwrap())
            .collect();
        format!(
            "{}: {}",
            span["service"].as_str().unwrap(),
            names.join(" > ")
        )
    };
    let paths: BTreeSet<String> = spans.iter().map(|span| ancestry(span)).collect();
    for (role, tool) in [
        ("planner", "submit"),
        ("generator", "write_file"),
        ("evaluator", "browser"),
    ] {
        for leaf in [
            "chat claude-opus-5-5".to_owned(),
            format!("execute_tool {tool}"),
        ] {
            let path = format!(
                "{role}-worker: receive triyoke.steps.{role} > invoke_agent {role} > {leaf}"
            );
            assert!(paths.contains(&path), "{path} is not among {paths:#?}");
        }
    }
    let billed =
        |span: &&&Value| span["attributes"]["gen_ai.usage.input_tokens"].as_u64() > Some(0);
    assert_eq!(spans.iter().filter(billed).count(), calls);

    let made = fleet
        .runs
        .run(&untraced.run.id)
        .await
        .unwrap()
        .origin
        .traceparent
        .unwrap();
    assert!(!others.is_empty() && others.iter().all(|span| span["trace"] == made[3..35]));
    let lines: Vec<Value> = fleet.workers[0]
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let claimed = lines
        .iter()
        .find(|line| line["message"] == "claimed")
        .unwrap();
    assert_eq!(
        json!([claimed["run"], claimed["step"], claimed["trace_id"]]),
        json!([run.run.id, "plan", TRACE])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn prometheus_scrapes_all_that_the_rules_and_the_dashboard_ask_for() {
    let mut fleet = Setup {
        roles: Vec::new(),
        ..Setup::default()
    }
    .start(roles::team)
    .await;
    let mut targets = Vec::new();
    for role in Role::ALL {
        targets.push(add_listening(&mut fleet, role).await);
    }
    let server = serve(fleet.variables.clone()).await;
    targets.push(server.address.clone());
    let prometheus = prometheus(&fleet, &targets).await;
    let run = fleet
        .run(roles::job(Mode::Continuous, &["alpha"]))
        .await
        .run;

    let query = async |expression: &str| {
        let url = format!("http://{}/api/v1/query", prometheus.address);
        get(
            reqwest::Url::parse_with_params(&url, [("query", expression)])
                .unwrap()
                .as_str(),
        )
        .await
    };
    let number = async |expression: &str| {
        let answer: Value = serde_json::from_str(&query(expression).await.1).ok()?;
        answer["data"]["result"][0]["value"][1]
            .as_str()?
            .parse::<f64>()
            .ok()
    };
    let usage = fleet.model.usage();
    for (expression, expected) in [
        (r#"sum(triyoke_verdicts_total{result="passed"})"#, 1.0),
        (
            r#"sum(triyoke_tokens_total{kind="output"})"#,
            usage.output as f64,
        ),
        (
            r#"sum(triyoke_tokens_total{kind="cache_read"})"#,
            usage.cache_read as f64,
        ),
        ("sum(triyoke_cost_usd_total)", run.cost_usd.unwrap()),
        ("sum(triyoke_queue_wait_seconds_count)", 4.0),
        ("sum(triyoke_slots) - sum(triyoke_slots_busy)", 15.0),
    ] {
        eventually(expression, async || {
            number(expression)
                .await
                .filter(|seen| (seen - expected).abs() < 1e-4)
        })
        .await;
    }

    let [rules, dashboard] = ["alerts.yaml", "dashboard.json"]
        .map(|name| fs::read_to_string(in_repository("deploy/monitoring").join(name)).unwrap());
    let words = [&rules, &dashboard]
        .into_iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let named: BTreeSet<&str> = words.filter(|word| word.starts_with("triyoke_")).collect();
    assert!(named.len() > 10);
    for name in named {
        eventually(name, async || number(&format!("count({name})")).await).await;
    }
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    for target in dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let expression = target["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "1m");
        assert_eq!(query(&expression).await.0, 200, "{expression}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_with_workers_of_its_own_begins_the_trace_and_exports_their_metrics() {
    let collector = fixtures::serve("collector.py", &[]).await;
    let fleet = Setup {
        roles: Vec::new(),
        ..Setup::default()
    }
    .start(roles::team)
    .await;
    let mut variables = fleet.variables.clone();
    let url = format!("http://{}", collector.address);
    variables.remove("TRIYOKE_AMQP_URL");
    variables.insert("OTEL_EXPORTER_OTLP_ENDPOINT".to_owned(), url.clone());
    let server = serve(variables).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let at = |path: &str| format!("http://{}{path}", server.address);
    let job = json!({"prompt": "Features: alpha", "approve_spec": true});
    assert_eq!(
        client
            .post(at("/v1/runs"))
            .bearer_auth(TOKEN)
            .json(&job)
            .send()
            .await
            .unwrap()
            .status(),
        201
    );

    let planned = |spans: &Vec<Value>| {
        spans
            .iter()
            .any(|span| span["name"] == "invoke_agent planner")
    };
    let spans = eventually("spans", async || {
        serde_json::from_str(&get(&url).await.1)
            .ok()
            .filter(planned)
    })
    .await;
    let orphans = spans
        .iter()
        .filter(|span| spans.iter().all(|other| other["id"] != span["parent"]));
    assert_eq!(
        Vec::from_iter(orphans.map(|span| json!([span["name"], span["parent"]]))),
        [json!(["submit", ""])]
    );
    let metrics = client
        .get(at("/metrics"))
        .bearer_auth(TOKEN)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        metrics.contains("triyoke_steps_total{role=\"planner\",outcome=\"finished\"} 1\n"),
        "{metrics}"
    );
}

#[test]
fn promtool_passes_the_rules_and_their_tests() {
    for arguments in [
        ["check", "rules", "alerts.yaml"],
        ["test", "rules", "alerts.test.yaml"],
    ] {
        let mut promtool = Command::new(program("promtool"));
        let output = promtool
            .args(arguments)
            .current_dir(in_repository("deploy/monitoring"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_is_alive_but_not_ready_without_its_services_and_while_it_hands_over() {
    let link = FaultProxy::start(&Rabbit::vhost().await).await;
    let setup = Setup {
        roles: Vec::new(),
        amqp_url: Some(link.url()),
        ..Setup::generator("worker.grace = '10m'")
    };
    let mut fleet = setup.start(never).await;
    let address = add_listening(&mut fleet, Role::Generator).await;
    let until = async |status: u16, reason: &str| {
        let says =
            |(code, body): (u16, String)| (code == status && body.contains(reason)).then_some(());
        eventually(reason, async || {
            says(get(&format!("http://{address}/readyz")).await)
        })
        .await;
        assert_eq!(get(&format!("http://{address}/healthz")).await.0, 200);
    };
    until(200, "ok").await;
    fleet.redis.kill().await;
    until(503, "store").await;
    fleet.redis.restart().await;
    link.cut();
    until(503, "broker").await;
    link.heal();
    until(200, "ok").await;

    eventually("the store", async || {
        fleet.runs.submit(solo().into()).await.ok()
    })
    .await;
    fleet.asked("build-1", 0).await;
    fleet.workers[0].signal(Signal::SIGTERM);
    until(503, "handing over").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_takeover_is_counted_by_the_worker_that_makes_it() {
    let mut fleet = Setup::generator("lease = { ttl = '6s', renew_every = '1s' }")
        .start(never)
        .await;
    let address = add_listening(&mut fleet, Role::Planner).await;
    fleet.submit(solo()).await;
    fleet.asked("build-1", 0).await;
    fleet.workers[0].signal(Signal::SIGKILL);
    let counted = |text: String| {
        text.contains("triyoke_takeovers_total{role=\"generator\"} 1")
            .then_some(())
    };
    eventually("a takeover", async || {
        counted(get(&format!("http://{address}/metrics")).await.1)
    })
    .await;
}

fn never(_: &Request) -> Answer {
    Answer::later(std::future::pending())
}

async fn add_listening(fleet: &mut Fleet, role: Role) -> String {
    let address = format!("127.0.0.1:{}", free_port());
    fleet
        .variables
        .insert("TRIYOKE_WORKER__LISTEN".to_owned(), address.clone());
    fleet.add_worker(role).await;
    address
}

async fn serve(variables: BTreeMap<String, String>) -> Server {
    Server::start(|port| {
        let mut command = Command::new(binary("triyoke"));
        command
            .args(["serve", "--listen", &format!("127.0.0.1:{port}")])
            .envs(variables)
            .env("TRIYOKE_TOKEN", TOKEN);
        command
    })
    .await
}

async fn prometheus(fleet: &Fleet, targets: &[String]) -> Server {
    let scrape = json!({"authorization": {"credentials": TOKEN}, "job_name": "triyoke", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
    let file = fleet.folder().join("prometheus.yaml");
    let rules = in_repository("deploy/monitoring/alerts.yaml");
    fs::write(
        &file,
        json!({"scrape_configs": [scrape], "rule_files": [rules]}).to_string(),
    )
    .unwrap();
    Server::start(|port| {
        let mut command = Command::new(program("prometheus"));
        command
            .arg("--config.file")
            .arg(file)
            .args(["--storage.tsdb.path", "data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        command
    })
    .await
}
