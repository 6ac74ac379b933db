//! Checks that rules against false passes could wrongly refuse.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::json;
use triyoke_domain::{OutcomeCount, Status};
use triyoke_tests::{Setup, roles::check};

use super::*;
use crate::step_names;

#[tokio::test(flavor = "multi_thread")]
async fn an_api_a_cancel_a_roll_of_dice_and_an_upload_are_proven() {
    let api = json!([
        {"shell": r#"curl -sf localhost:8000/notes -d '["Milk"]' | grep -q Milk"#, "shows": 1},
        "restart",
        {"shell": "curl -sf localhost:8000/notes | grep -q Milk", "shows": 2},
    ]);
    let cancel = json!([
        write("Milk"),
        click("Add"),
        click("Clear"),
        expect("Clear all notes?"),
        click("Cancel"),
        expect("Milk")
    ]);
    let upload =
        json!([{"do": "upload", "name": "Import", "path": "/tmp/list.txt"}, expect("Eggs")]);
    let fleet = Fleet::start(move |request| {
        if request.step() == "build-1" {
            return build(request, PAGE);
        }
        // The evaluator learns what the seed gives from a first check, and then asserts it.
        let seen = request.last_results().pop().unwrap_or_default();
        let roll = seen.split_once("You rolled ").map(|(_, rest)| rest.split('"').next().unwrap());
        let rolling = |number: &str| check("C3", json!([click("Roll"), {"do": "expect", "role": "status", "text": format!("rolled {number}"), "ms": 0}]));
        let first = vec![
            ("bash", json!({"command": "printf Eggs > /tmp/list.txt"})),
            check("C4", upload.clone()),
            check("C1", api.clone()),
            check("C2", cancel.clone()),
            rolling("0"),
        ];
        turns(request, [first, vec![rolling(roll.unwrap_or_default())]])
    })
    .await;
    let spec = "- [shell] Post a note\n  - It is returned\n  - It lasts\n- Cancel keeps the notes\n- Roll gives a number\n- A file can be imported";
    let run = fleet.run(job(spec, 1)).await;

    assert_eq!(
        run.run.status,
        Status::Passed,
        "{:#?}",
        answers(&fleet, "evaluate-1", 0)
    );
    assert_eq!(step_names(&run), ["build-1", "evaluate-1", "replay-1-new"]);
    let verdict = run.artifacts.verdict().unwrap();
    assert_eq!(
        verdict.outcomes,
        Some(OutcomeCount {
            total: 5,
            asserted: 5,
            by_eye: 0
        })
    );
    let steps = &verdict.results[1].replays[0].steps;
    assert_eq!(steps[2].words, r#"Click the button "Clear""#);
    for step in steps.iter().filter(|step| step.asserts) {
        let picture = fleet
            .runs
            .blob(&run.run.id, step.picture.as_ref().unwrap())
            .await;
        assert!(picture.unwrap().starts_with(b"\xff\xd8"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_is_proven_by_commands_that_make_their_own_input() {
    let steps = json!([{"shell": "printf 'b\\na\\n' > in.txt && python3 tool.py in.txt > out.txt"}, {"shell": "head -1 out.txt | grep -x a"}]);
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => turns(
            request,
            [vec![roles::write(
                "tool.py",
                "import sys\nprint(*sorted(open(sys.argv[1])), sep='')",
            )]],
        ),
        _ => turns(request, [vec![check("C1", steps.clone())]]),
    })
    .await;
    let run = fleet.run(job("- [shell] It sorts lines", 1)).await;
    assert_eq!(
        run.run.status,
        Status::Passed,
        "{:?}",
        answers(&fleet, "evaluate-1", 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_with_ai_features_gets_the_replies_that_its_check_carries() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let steps = json!([write("Milk"), click("Add"), click("Summarise"), {"do": "expect", "text": "Summary 1"}]);
    let settings = "agent.app_model = 'anthropic/claude-haiku-4-5'".to_owned();
    let fleet = Setup {
        settings,
        ..Setup::default()
    }
    .start(move |request| match request.step().as_str() {
        _ if request.model() == "claude-haiku-4-5" => {
            Answer::text(format!("Summary {}", CALLS.fetch_add(1, Relaxed) + 1))
        }
        "build-1" => build(request, PAGE),
        _ => turns(request, [vec![check("C1", steps.clone())]]),
    })
    .await;
    let run = fleet
        .run(Job {
            ai_features: true,
            ..job("- Notes are summarised", 1)
        })
        .await;
    assert_eq!(
        run.run.status,
        Status::Passed,
        "{:?}",
        answers(&fleet, "evaluate-1", 0)
    );
    assert_eq!(
        (CALLS.load(Relaxed), run.artifacts.checks[0].replies.len()),
        (1, 1)
    );
}
