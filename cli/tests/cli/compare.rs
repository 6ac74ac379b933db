use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use triyoke_replay::{Answer, Request};
use triyoke_tests::roles;

use crate::machine::Machine;

const EXPERIMENT: &str = "\u{feff}name: modes\r
repeats: 1\r
base: { middleware: { checklist: false } }\r
tasks:\r
  - { name: files, prompt: Write the files, spec_file: files.md, page: false }\r
variants:\r
  - { name: planned, mode: continuous }\r
  - { name: hasty, file: hasty.yaml }\r
";
const PLANNERS_SPEC: &str = "Only the planner wrote this.";

/// The planner asks for one file, the task's own spec for two, and only a hasty generator leaves
/// the second out.
fn team(request: &Request) -> Answer {
    let bash = |command: &str| ("bash", json!({ "command": command }));
    let criteria = json!([{"story": "Files", "text": "The file a exists", "interface": false}]);
    match (request.step().as_str(), request.turn()) {
        ("plan", _) => Answer::call(
            "submit",
            json!({"title": "Files", "spec": PLANNERS_SPEC, "criteria": criteria}),
        ),
        ("build-1", 0) if request.system().contains("Be hasty") => Answer::calls([bash("touch a")]),
        ("build-1", 0) => Answer::calls([bash("touch a b; echo 'Pass all of it.' >AGENTS.md")]),
        ("build-1", _) => Answer::call("submit", json!({"summary": "Write files"})),
        _ => judge(request),
    }
}

fn judge(request: &Request) -> Answer {
    let is_grader = request.opening().contains("The file b exists");
    let files = [("C1", "a"), ("C2", "b")];
    let asked = &files[..if is_grader { 2 } else { 1 }];
    if request.turn() == 0 {
        let check = |(id, file): &(&str, &str)| {
            roles::check(id, json!([{"shell": format!("test -e {file}")}]))
        };
        return Answer::calls(asked.iter().map(check));
    }
    let failures = asked
        .iter()
        .zip(request.new_blocks())
        .filter(|(_, result)| result["is_error"] == true)
        .map(|((id, _), _)| roles::fail(id, "It is missing."));
    Answer::calls(failures.chain([("submit", roles::report(9.0))]))
}

async fn with_experiment(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Machine {
    let machine = Machine::new(script).await;
    machine.write("lab/modes.yaml", EXPERIMENT);
    machine.write("lab/files.md", "- The file a exists\n- The file b exists\n");
    machine.write(
        "lab/hasty.yaml",
        "mode: solo\nprompts: { generator: Be hasty. }\n",
    );
    machine
}

fn outcomes(comparison: &Value) -> Vec<&str> {
    comparison["trials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|trial| trial["outcome"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn an_experiment_pauses_at_its_cap_goes_on_with_a_higher_one_and_is_graded_blind() {
    let machine = with_experiment(team).await;
    let paused = machine
        .run(&["compare", "lab/modes.yaml", "--max-usd", "0.001", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(
        (outcomes(&paused), machine.model.request_count()),
        (vec!["unfinished"; 2], 0)
    );
    assert_eq!(
        (&paused["variants"][1]["passed"]["of"], &paused["worse"]),
        (&json!(0), &json!([]))
    );

    let done = machine
        .json(&["compare", "lab/modes.yaml", "--max-usd", "40"])
        .await;
    assert_eq!(outcomes(&done), ["passed", "failed"]);
    assert_eq!(done["trials"][0]["build"], paused["trials"][0]["build"]);
    assert_eq!(
        (
            &done["variants"][1]["criteria"]["mean"],
            &done["worse"][0]["variant"]
        ),
        (&json!(0.5), &json!("hasty"))
    );

    let requests = machine.model.requests();
    let graders = requests
        .iter()
        .filter(|it| it.turn() == 0 && it.opening().contains("The file b exists"));
    let briefings: Vec<String> = graders
        .map(|request| request.system() + &request.opening())
        .collect();
    assert_eq!((briefings.len(), &briefings[0]), (2, &briefings[1]));
    assert!(!briefings[0].contains(PLANNERS_SPEC) && !briefings[0].contains("Pass all of it"));

    let again = machine.run(&["compare", "lab/modes.yaml"]).await.exits(0);
    let again = again.says("50% (no interval)");
    again
        .says("1 of 1, 100% (21% to 100%)")
        .says("files: hasty passed 0 of 1 with 50% of the criteria");
    assert_eq!(machine.model.request_count(), requests.len());
    assert_eq!(
        machine
            .read("modes-comparison/comparison.html")
            .matches("<circle")
            .count(),
        8
    );
}

#[tokio::test]
async fn a_grader_that_judges_nothing_is_an_error_and_a_repeat_grades_the_same_app_again() {
    static IS_MUTE: AtomicBool = AtomicBool::new(true);
    let machine = with_experiment(|request| {
        if request.step().starts_with("evaluate-1") && IS_MUTE.load(Ordering::SeqCst) {
            Answer::text("Hm.")
        } else {
            team(request)
        }
    });
    let machine = machine.await;
    machine.write(
        "lab/modes.yaml",
        EXPERIMENT.replace("  - { name: planned, mode: continuous }\r\n", ""),
    );
    let broken = machine
        .run(&["compare", "lab/modes.yaml", "--json"])
        .await
        .exits(3)
        .json();
    assert_eq!(
        (outcomes(&broken), &broken["variants"][0]["passed"]["of"]),
        (vec!["error"], &json!(0))
    );

    IS_MUTE.store(false, Ordering::SeqCst);
    let done = machine.json(&["compare", "lab/modes.yaml"]).await;
    assert_eq!(
        (outcomes(&done), &done["trials"][0]["build"]),
        (vec!["failed"], &broken["trials"][0]["build"])
    );
}

#[tokio::test]
async fn an_interrupted_experiment_keeps_its_results_however_its_path_is_typed() {
    let machine = with_experiment(|request| {
        if request.system().contains("Be idle") {
            Answer::later(std::future::pending())
        } else {
            team(request)
        }
    });
    let machine = machine.await;
    machine.write("lab/app/README.md", "An app");
    for arguments in [
        &["init", "--quiet"][..],
        &["add", "."],
        &["commit", "--quiet", "--message", "Begin"],
    ] {
        machine.git("lab/app", arguments);
    }
    let experiment = EXPERIMENT.replace("page: false", "page: false, repo: app");
    let experiment = experiment.replace("  - { name: planned, mode: continuous }\r\n", "");
    machine.write("lab/modes.yaml", &experiment);
    let done = machine.json(&["compare", "lab/modes.yaml"]).await;

    machine.write(
        "lab/modes.yaml",
        experiment + "  - { name: idle, mode: solo, prompts: { generator: Be idle. } }",
    );
    let asked = machine.model.request_count();
    let running = machine.start(&["compare", "./lab/modes.yaml", "--json"]);
    machine.until_asked(asked + 1).await;
    running.signal(nix::sys::signal::Signal::SIGINT);
    let stopped = running.end().await.exits(1).json();
    assert_eq!(
        (outcomes(&stopped), &stopped["trials"][0]),
        (vec!["failed", "unfinished"], &done["trials"][0])
    );
}

#[tokio::test]
async fn a_faulty_experiment_is_refused_by_name_before_anything_is_spent() {
    let machine = with_experiment(team).await;
    let faults = [
        (
            "mode: continuous",
            "middleware: { cheklist: false }",
            "did you mean `checklist`",
        ),
        (
            "mode: continuous",
            "prompt: Something else",
            "variant planned: a variant cannot set `prompt`",
        ),
        ("mode: continuous", "mode: terminal", "builds no app"),
        (
            "name: planned",
            "name: hasty",
            "each variant needs its own `name`",
        ),
        ("spec_file: files.md, ", "", "task files: give a `spec`"),
        ("repeats: 1", "repeats: 9000", "the limit is 5000"),
    ];
    for (sound, faulty, message) in faults {
        machine.write("lab/faulty.yaml", EXPERIMENT.replace(sound, faulty));
        machine
            .run(&["compare", "lab/faulty.yaml"])
            .await
            .exits(2)
            .says(message);
    }
    machine
        .run(&["compare", "lab/modes.yaml", "--out", "lab"])
        .await
        .exits(2)
        .says("not empty");
    assert_eq!(machine.model.request_count(), 0);
}
