//! Checks from round to round: failures, defects, mended steps, looks and flaky checks.

use serde_json::json;
use triyoke_domain::{OutcomeCount, Status};
use triyoke_tests::{
    Setup,
    roles::{check, fail},
};

use super::*;
use crate::{
    fixtures::{self, THROUGH_PROXY},
    step_names,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_defect_stops_a_pass_until_its_check_is_green_and_the_generator_can_run_it() {
    let lossy = PAGE
        .replace("[...notes, field.value]", "[field.value]")
        .replace("<h1>", "<button></button><h1>");
    let defect = |steps: Value| {
        (
            "defect",
            json!({"title": "A new note keeps the old ones", "note": "Data loss.", "steps": steps}),
        )
    };
    let losing = json!([
        write("Milk"),
        click("Add"),
        write("Eggs"),
        click("Add"),
        expect("Milk")
    ]);
    let reports = vec![
        check("C1", adding()),
        defect(adding()),
        defect(json!([click("Missing"), expect("Milk")])),
        defect(losing),
    ];
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => build(request, &lossy),
        "build-2" => turns(
            request,
            [vec![
                ("verify", json!({})),
                roles::write("index.html", PAGE),
                ("verify", json!({})),
            ]],
        ),
        _ => turns(request, [reports.clone()]),
    })
    .await;
    let run = fleet.run(job("- A note can be added", 2)).await;

    let errors: Vec<bool> = answers(&fleet, "evaluate-1", 0)
        .iter()
        .map(|it| it.1)
        .collect();
    assert_eq!(errors, [false, true, true, false]);
    assert!(
        fleet.requests("evaluate-1")[0]
            .opening()
            .contains("# Leads")
    );
    assert_eq!(
        run.artifacts.rounds[0].verdict.gist(),
        "1 of 1 criterion passed; 1 open defect"
    );
    let told = fleet.requests("build-2")[0].opening();
    assert!(
        told.contains("D1 failed: Data loss.") && told.contains("red at step 5"),
        "{told}"
    );
    let verified = answers(&fleet, "build-2", 0);
    assert!(
        verified[0].0.contains("D1 is red") && verified[2].0.contains("2 of 2"),
        "{verified:?}"
    );
    assert_eq!(step_names(&run)[3..], ["build-2", "replay-2"]);
    assert_eq!(run.run.status, Status::Passed);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluator_mends_the_one_step_and_a_red_failure_needs_a_reason_to_go() {
    let wrong = json!({"criterion": "C2", "note": "No count.", "steps": [expect("0 notes")]});
    let clearing = json!([click("Clear"), expect("Clear all notes?")]);
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => build(request, PAGE),
        "build-2" => build(request, &PAGE.replace(">Add<", ">Save<")),
        "evaluate-1" => turns(
            request,
            [vec![check("C1", adding()), ("fail", wrong.clone())]],
        ),
        _ => {
            let mend = (
                "check",
                json!({"criterion": "C1", "mend": [2, 2], "steps": [click("Save")]}),
            );
            let withdraw = (
                "check",
                json!({"criterion": "C2", "withdraw": "No count was asked for."}),
            );
            turns(
                request,
                [vec![mend, check("C2", clearing.clone())], vec![withdraw]],
            )
        }
    })
    .await;
    let run = fleet
        .run(job("- A note can be added\n- Clear asks first", 2))
        .await;

    let told = fleet.requests("evaluate-2")[0].opening();
    assert!(
        told.contains(r#"2. Click the button "Add""#) && told.contains("red at step 2"),
        "{told}"
    );
    let answers = answers(&fleet, "evaluate-2", 0);
    assert!(
        !answers[0].1 && answers[1].0.contains("earlier failure is still red"),
        "{answers:?}"
    );
    assert_eq!(run.run.status, Status::Passed);
    let results = &run.artifacts.verdict().unwrap().results;
    assert_eq!(results[0].replays[0].steps.len(), 3);
    assert!(results[1].note.ends_with("No count was asked for."));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_look_is_judged_again_only_when_its_picture_changes() {
    let chart = json!([write("Milk"), click("Add"), {"do": "look", "for": "one black bar"}]);
    let fleet = Fleet::start(move |request| {
        let not_yet = || fail("C2", "Not yet.");
        match request.step().as_str() {
            "build-1" => build(request, PAGE),
            "build-2" => build(request, &format!("{PAGE}<!-- The page looks the same. -->")),
            "build-3" => build(request, &PAGE.replace("40 *", "60 *")),
            "evaluate-1" => turns(
                request,
                [vec![
                    check("C1", chart.clone()),
                    not_yet(),
                    ("submit", json!({"summary": "Unseen"})),
                ]],
            ),
            "evaluate-2" => turns(request, [vec![not_yet()]]),
            _ => turns(
                request,
                [vec![
                    ("check", json!({"criterion": "C1"})),
                    check("C2", adding()),
                ]],
            ),
        }
    })
    .await;
    let run = fleet
        .run(job(
            "- The chart has a bar for each note\n- A note can be added",
            3,
        ))
        .await;

    assert!(
        answers(&fleet, "evaluate-1", 0)[2]
            .0
            .contains("not yet seen the pictures of C1")
    );
    assert!(!fleet.requests("evaluate-2")[0].opening().contains("- C1"));
    let last = fleet.requests("evaluate-3");
    assert!(
        last[0]
            .opening()
            .contains("C1 gives a picture that nobody has judged")
    );
    assert!(last[1].new_blocks()[0].to_string().contains("image/jpeg"));
    assert_eq!(run.run.status, Status::Passed);
    let outcomes = run.artifacts.verdict().unwrap().outcomes;
    assert_eq!(
        outcomes,
        Some(OutcomeCount {
            total: 2,
            asserted: 1,
            by_eye: 1
        })
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_check_fails_no_app_and_goes_back_to_be_mended() {
    // Each start of the app fetches a word. The evaluator starts it three times and the replay once
    // before it first runs the check, and only that run gets the wrong word.
    let greeter = fixtures::serve("greeter.py", &["5"]).await;
    let host = &greeter.address;
    let init = format!(
        "{THROUGH_PROXY} curl -s http://{host}/ > word.txt; {}",
        roles::INIT
    );
    let settings = format!("egress.allow_hosts = ['{host}']");
    let steps = json!([{"do": "goto", "url": "/word.txt"}, expect("Hello")]);
    let fleet = Setup {
        settings,
        ..Setup::default()
    }
    .start(move |request| match request.step().as_str() {
        "build-1" => {
            let files = [("index.html", PAGE), ("app.py", SERVER), ("init.sh", &init)];
            turns(
                request,
                [files.map(|(path, text)| roles::write(path, text)).to_vec()],
            )
        }
        "evaluate-1" => turns(request, [vec![check("C1", steps.clone())]]),
        _ => turns(request, [vec![check("C1", adding())]]),
    })
    .await;
    let run = fleet.run(job("- It works", 1)).await;
    let told = fleet.requests("evaluate-1-again")[0].opening();
    assert!(told.contains("The check is flaky"), "{told}");
    assert_eq!((run.run.status, run.run.rounds), (Status::Passed, 1));
}
