//! `evaluate`, `calibrate` and `correct`, with a scripted evaluator and a page of a few words.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use triyoke_model::Models;
use triyoke_replay::{Answer, Request};
use triyoke_runtime::{Node, Queues, Scope, Settings};
use triyoke_testbed::{Rabbit, RedisServer, free_port};
use triyoke_tests::roles;

use crate::machine::{KEY, Machine, id_of};

const INIT: &str = "exec python3 -m http.server 8000\n";
const EVALUATE: [&str; 6] = ["evaluate", "--repo", "app", "--spec", "spec.md", "--json"];
const CALIBRATE: [&str; 5] = ["calibrate", "--cases", "cases", "--name", "trial"];
/// What [`counts`] gives for the scripted evaluator.
const COUNTS: [[usize; 2]; 6] = [[1, 2], [2, 4], [1, 3], [1, 2], [2, 3], [1, 1]];

fn sees(word: &str) -> Value {
    json!([{"browser": [{"do": "expect", "text": word, "ms": 200}]}])
}

/// Looks for the last word of each criterion on the page. It always passes `lenient` and always
/// fails `harsh`.
fn evaluator(request: &Request) -> Answer {
    let opening = request.opening();
    if opening.contains("is not blank") {
        return hunter(request);
    }
    let (_, rest) = opening.rsplit_once("# Criteria\n").unwrap();
    let lines = rest.split("\n# ").next().unwrap().lines();
    let criteria: Vec<(&str, &str)> = lines
        .filter_map(|line| Some((&line.strip_prefix("- ")?[..2], line.rsplit(' ').next()?)))
        .collect();
    if request.turn() == 0 {
        let check = |&(id, word): &(&str, &str)| {
            roles::check(id, sees(if word == "lenient" { "harsh" } else { word }))
        };
        return Answer::calls(criteria.iter().map(check));
    }
    let failures = criteria
        .iter()
        .zip(request.new_blocks())
        .filter(|((_, word), result)| *word == "harsh" || result["is_error"] == true)
        .map(|((id, word), _)| roles::fail(id, &format!("Sought {word}.")));
    Answer::calls(failures.chain([("submit", json!({"summary": "Looked."}))]))
}

/// With the criteria withheld, it never thinks of `lenient`, and asks for an `omega` that no version
/// has.
fn hunter(request: &Request) -> Answer {
    if request.turn() > 0 {
        return roles::submit(json!({"summary": "Hunted."}));
    }
    let defect = |word| {
        let title = format!("The page has {word}");
        let input = json!({"title": title, "note": "It is missing.", "steps": sees(word)});
        ("defect", input)
    };
    let defects = ["alpha", "gamma", "omega"].map(defect);
    Answer::calls(
        defects
            .into_iter()
            .chain([roles::check("C1", sees("harsh"))]),
    )
}

async fn with_app() -> Machine {
    let machine = Machine::new(evaluator).await;
    machine.write("spec.md", "# Words\n\n- It shows alpha\n");
    machine.write("app/init.sh", INIT);
    machine.git("app", &["init", "--quiet"]);
    commit_page(&machine, "alpha");
    machine
}

fn commit_page(machine: &Machine, words: &str) {
    machine.write("app/index.html", format!("<p>{words}"));
    machine.git("app", &["add", "."]);
    machine.git(
        "app",
        &["commit", "--quiet", "--message", "Change the page"],
    );
}

async fn with_case() -> Machine {
    let machine = Machine::new(evaluator).await;
    let defect = |criterion, word| {
        let change = format!("file = 'index.html'\nfind = '{word}'\nreplace = ''");
        format!("[[defect]]\n{criterion}\nkind = 'marker-kind'\nwhat = 'marker-{word}'\n{change}\n")
    };
    machine.write(
        "cases/tiny/labels.toml",
        format!(
            "half = 'tune'\n{}{}{}",
            defect("criterion = 'C1'", "alpha"),
            defect("criterion = 'C2'", "lenient"),
            defect("", "gamma")
        ),
    );
    machine.write(
        "cases/tiny/spec.md",
        "# Words\n\n- It shows alpha\n- It shows lenient\n- It shows harsh\n",
    );
    machine.write("cases/tiny/app/init.sh", INIT);
    machine.write(
        "cases/tiny/app/index.html",
        "<p>alpha<p>lenient<p>harsh<p>gamma",
    );
    machine
}

fn counts(report: &Value) -> Value {
    let rates = [
        &report["missed"],
        &report["false_alarms"],
        &report["false_alarms_in_twins"],
        &report["twin_checks"]["caught"],
        &report["withheld"]["found"],
        &report["withheld"]["found_unnamed"],
    ];
    json!(rates.map(|rate| [&rate["count"], &rate["of"]]))
}

#[tokio::test]
async fn evaluate_needs_no_model_while_its_saved_checks_are_green_and_fails_when_the_app_breaks() {
    let mut machine = with_app().await;
    assert_eq!(machine.run(&EVALUATE).await.exits(0).json()["turns"], 2);
    assert!(
        machine
            .read("triyoke-report/report.html")
            .contains("It shows alpha")
    );
    let checks = machine.read("triyoke-report/checks.json");

    machine.set(
        "ANTHROPIC_BASE_URL",
        &format!("http://127.0.0.1:{}", free_port()),
    );
    assert_eq!(machine.run(&EVALUATE).await.exits(0).json()["turns"], 0);

    commit_page(&machine, "beta");
    let scripted = machine.model.url().to_owned();
    machine.set("ANTHROPIC_BASE_URL", &scripted);
    let starved = machine
        .run(&[&EVALUATE[..], &["--max-usd", "0.0001"]].concat())
        .await
        .exits(1)
        .json();
    assert_eq!(
        (
            &starved["status"],
            machine.read("triyoke-report/checks.json")
        ),
        (&json!("paused"), checks)
    );
    machine.set("TRIYOKE_URL", &format!("http://127.0.0.1:{}", free_port()));
    machine
        .run(
            &EVALUATE
                .map(|it| it.replace("app", "missing"))
                .each_ref()
                .map(String::as_str),
        )
        .await
        .exits(2);
    assert!(!machine.path("triyoke-report/junit.xml").exists());
    let starved = machine
        .run(&[&EVALUATE[..], &["--max-usd", "0.0001"]].concat())
        .await
        .exits(1)
        .json();
    let resumed = machine
        .run(&["resume", id_of(&starved), "--max-usd", "9", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(resumed["status"], "failed");
    assert!(
        machine
            .read("triyoke-report/junit.xml")
            .contains("<failure")
    );
    let kept: Vec<Value> =
        serde_json::from_str(&machine.read("triyoke-report/checks.json")).unwrap();
    assert!(
        kept.iter().any(|check| check["failure"] == "Sought alpha."),
        "{kept:?}"
    );
}

#[tokio::test]
async fn a_corrected_verdict_reaches_an_evaluator_that_has_no_rubric() {
    let machine = with_app().await;
    let run = machine.run(&EVALUATE).await.exits(0).json();
    let correct = [
        "correct",
        id_of(&run),
        "--reason",
        "Small print does not count.",
    ];
    machine
        .run(&[&correct[..], &["--pass", "C1"]].concat())
        .await
        .exits(2)
        .says("nothing to correct");
    for _ in 0..2 {
        machine
            .run(&[&correct[..], &["--fail", "C1"]].concat())
            .await
            .exits(0)
            .says("corrections=corrections.md");
    }
    let example = machine.read("corrections.md");
    assert_eq!(example.matches("Small print").count(), 1);

    let taught = [
        "--out",
        "taught",
        "--prompt-file",
        "corrections=corrections.md",
    ];
    machine
        .run(&[&EVALUATE[..], &taught].concat())
        .await
        .exits(0);
    let has_example = machine
        .model
        .requests()
        .into_iter()
        .map(|request| request.opening().contains(example.trim()));
    assert_eq!(has_example.collect::<Vec<_>>(), [false, false, true, true]);
}

#[tokio::test]
async fn calibrate_stops_at_its_cap_goes_on_by_name_and_lists_the_evaluators_mistakes() {
    let machine = with_case().await;
    let starved = machine
        .run(&[&CALIBRATE[..], &["--max-usd", "0.0001"]].concat())
        .await
        .exits(1);
    starved
        .says("the cap that it shares")
        .says("2 with a defect, 4 sound")
        .says("--name trial");
    machine
        .run(&CALIBRATE)
        .await
        .exits(1)
        .says("the cap that it shares");
    assert_eq!(machine.model.request_count(), 0);

    let report = machine
        .json(&[&CALIBRATE[..], &["--max-usd", "9"]].concat())
        .await;
    assert_eq!(counts(&report), json!(COUNTS), "{report:#}");
    let withheld = &report["withheld"];
    assert_eq!(
        json!([
            withheld["finds"][0]["reported_as"],
            withheld["finds"][1]["reported_as"],
            withheld["red_on_twin"][0]["title"],
            withheld["reported"],
            withheld["unmatched"],
            report["defects_without_red_check"],
        ]),
        json!([
            ["The page has alpha"],
            ["The page has gamma"],
            "The page has omega",
            3,
            [],
            []
        ])
    );
    let again = machine
        .run(&CALIBRATE)
        .await
        .exits(0)
        .says("1 of 2, 50% (9% to 91%)")
        .says("2 of 3, 67% (21% to 94%)")
        .says("tiny/twin C3")
        .says("evaluator: Sought harsh.")
        .says("Not found with the criteria withheld:\n✗ tiny marker-kind")
        .says("The page has omega\n    evaluator: It is missing.");
    again.says("It shows lenient\n    defect: marker-lenient\n    replay: Its check is green.");
    assert_eq!(machine.model.request_count(), 6);
    let hunting = machine.model.requests().into_iter().map(|it| it.opening());
    let hunting: Vec<String> = hunting.filter(|it| it.contains("is not blank")).collect();
    assert!(hunting.len() == 2 && !hunting[0].contains("It shows"));
    for request in machine.model.requests() {
        let sent = request.body().to_string();
        assert!(
            [
                "marker-",
                "tiny",
                "twin",
                "seeded",
                "withheld",
                "calibration"
            ]
            .iter()
            .all(|word| !sent.contains(word)),
            "{sent}"
        );
    }

    machine.write("cases/tiny/app/index.html", "<p>alpha<p>lenient<p>gamma");
    machine
        .run(&CALIBRATE)
        .await
        .exits(2)
        .says("choose a new --name");
}

#[tokio::test]
async fn with_a_broker_calibrate_leaves_the_runs_to_the_workers() {
    let (mut machine, redis, amqp_url) =
        tokio::join!(with_case(), RedisServer::start(), Rabbit::vhost());
    machine.set("TRIYOKE_REDIS_URL", &redis.url());
    machine.set("TRIYOKE_AMQP_URL", &amqp_url);
    let addresses = json!({"store": {"redis_url": redis.url()}, "broker": {"amqp_url": amqp_url}});
    let settings: Settings = serde_json::from_value(addresses).unwrap();
    let variable = |name: &str| match name {
        "ANTHROPIC_BASE_URL" => Some(machine.model.url().to_owned()),
        "ANTHROPIC_API_KEY" => Some(KEY.to_owned()),
        _ => None,
    };
    let models = Models::new(&settings.models, variable).unwrap();
    let node = Node::connect_with_models(settings, Queues::Broker, models);
    let node = node.await.unwrap();
    let stop = CancellationToken::new();
    machine.set("ANTHROPIC_API_KEY", "");
    let calibrating = async {
        let _stop = stop.drop_guard_ref();
        machine.json(&CALIBRATE).await
    };
    let serving = node.serve(triyoke::local::workers(&node), Scope::All, stop.clone());
    assert_eq!(counts(&tokio::join!(calibrating, serving).0), json!(COUNTS));
}

#[tokio::test]
async fn bad_input_to_evaluate_and_calibrate_is_refused_before_any_spending() {
    let machine = with_app().await;
    machine.write("broken.json", "[{}]");
    let refusals: [(&[&str], &[&str], &str); 6] = [
        (&EVALUATE, &["--out", "app"], "is not empty"),
        (&EVALUATE, &["--checks", "broken.json"], "broken.json"),
        (
            &["calibrate"],
            &["--only", "nothing"],
            "the set has board, ledger, maze, memos, recipes, sprites",
        ),
        (
            &["calibrate"],
            &["--only", "board", "--half", "held-out"],
            "no such case is in that half",
        ),
        (
            &["calibrate"],
            &["--cases", "app"],
            "one folder for each case",
        ),
        (
            &["calibrate"],
            &["--max-usd", "0"],
            "max_usd must be above 0",
        ),
    ];
    for (command, flags, refusal) in refusals {
        machine
            .run(&[command, flags].concat())
            .await
            .exits(2)
            .says(refusal);
    }
    assert_eq!(machine.model.request_count(), 0);
}
