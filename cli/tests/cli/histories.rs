//! What a run takes from earlier work, and what it leaves when it is cut short.

use serde_json::json;
use triyoke_replay::{Answer, Request};

use crate::machine::{KEY, Machine, SOLO, id_of, two_files};

/// A foundation, and two tracks that write the same file. The model refuses to merge them.
fn rival_tracks(request: &Request) -> Answer {
    let criteria =
        ["a", "b", "c"].map(|name| json!({"text": format!("It has {name}"), "interface": false}));
    let track = |id, after: &[&str]| {
        json!({
            "id": id,
            "title": id,
            "goal": id,
            "criteria": [id],
            "depends_on": after,
        })
    };
    let tracks = [track("C1", &[]), track("C2", &["C1"]), track("C3", &["C1"])];
    match (request.step().as_str(), request.turn()) {
        ("plan", _) => Answer::call(
            "submit",
            json!({"title": "T", "spec": "T.", "criteria": criteria, "tracks": tracks}),
        ),
        ("merge-s3", _) => Answer::error(400, "invalid_request_error", "No"),
        (step, 0) => Answer::call("write_file", json!({"path": "by.txt", "content": step})),
        _ => Answer::call("submit", json!({"summary": "Write it"})),
    }
}

#[tokio::test]
async fn a_track_that_was_never_merged_is_named_and_can_be_fetched() {
    let machine = Machine::new(rival_tracks).await;
    let ran = machine
        .run(&["run", "Three parts", "--out", "app"])
        .await
        .exits(1);
    let run = &machine.json(&["list"]).await[0];
    ran.says(&format!("triyoke fetch {} --round s3", id_of(run)));
    machine
        .json(&["fetch", id_of(run), "--round", "s3", "--out", "other"])
        .await;
    assert_eq!(
        [machine.read("app/by.txt"), machine.read("other/by.txt")],
        ["build-s2", "build-s3"]
    );
}

#[tokio::test]
async fn a_history_that_could_not_be_delivered_is_refused_before_any_spending() {
    let machine = Machine::new(two_files).await;
    machine.write("old/a", "");
    let git = |arguments: &[&str]| machine.git("old", arguments);
    git(&["init", "--quiet"]);
    git(&["add", "."]);
    let blob = git(&["hash-object", "a"]);
    let id = (0..20).map(|at| u8::from_str_radix(&blob[2 * at..][..2], 16).unwrap());
    machine.write(
        "twice",
        b"100644 a\0"
            .iter()
            .copied()
            .chain(id)
            .collect::<Vec<u8>>()
            .repeat(2),
    );
    let tree = git(&["hash-object", "-w", "-t", "tree", "--literally", "../twice"]);
    git(&[
        "update-ref",
        "HEAD",
        &git(&["commit-tree", "-m", "Hold one name twice", &tree]),
    ]);
    git(&["commit", "--quiet", "--message", "Mend it"]);

    machine
        .run(&[&["run", "--repo", "old"], &SOLO[..]].concat())
        .await
        .exits(3)
        .says("duplicateEntries");
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn a_third_run_on_one_app_knows_both_earlier_specs_and_stores_no_key() {
    let machine = Machine::new(two_files).await;
    machine.write("first.md", "- It keeps notes");
    machine.write("second.md", "- It has tags");
    machine.write("prompt.md", format!("Never say {KEY}."));
    let first = machine
        .json(&["run", "--spec", "first.md", "--mode", "solo"])
        .await;
    let second = machine
        .json(&[
            "continue",
            id_of(&first),
            "--spec",
            "second.md",
            "--mode",
            "solo",
        ])
        .await;
    let third = [
        &[
            "continue",
            id_of(&second),
            "--prompt-file",
            "generator=prompt.md",
        ],
        &SOLO[..],
    ]
    .concat();
    let third = machine.json(&third).await;

    let opening = machine.model.requests().pop().unwrap().opening();
    assert!(
        opening.contains("It keeps notes") && opening.contains("It has tags"),
        "{opening}"
    );
    assert_eq!(
        machine.json(&["show", id_of(&third)]).await["job"]["prompts"]["generator"],
        "Never say [masked]."
    );
}
