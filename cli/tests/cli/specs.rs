use serde_json::json;

use crate::machine::{Machine, SOLO, id_of, two_files};

#[tokio::test]
async fn the_command_says_how_it_read_a_spec_and_refuses_an_unclear_one_at_no_cost() {
    let machine = Machine::new(two_files).await;
    machine.write(
        "unclear.md",
        "# Notes\n\nIt saves.\n\n## Stack\n\n- React\n",
    );
    machine
        .run(&["run", "--spec", "unclear.md"])
        .await
        .exits(2)
        .says("1 list item under \"Stack\"");
    assert_eq!(machine.model.request_count(), 0);

    machine.write(
        "spec.md",
        "## Criteria\n\nScenario: Saving\nWhen I save\nThen it stays\n\n## Stack\n\n- React\n",
    );
    let account = "The spec has 1 criterion: 1 scenario under \"Criteria\"; left out: 1 list item under \"Stack\".";
    machine
        .run(&["run", "--spec", "spec.md", "--mode", "solo"])
        .await
        .exits(0)
        .says(account);
    let submitted = machine
        .run(&["submit", "--spec", "spec.md", "--approve-spec"])
        .await
        .exits(0)
        .says(account);
    let id = submitted.stdout.trim();
    assert!(machine.run(&["show", id]).await.stdout.contains(account));

    let before = machine.json(&["show", id, "--spec"]).await["criteria"].clone();
    machine.write("same.md", machine.run(&["show", id, "--spec"]).await.stdout);
    machine.json(&["approve", id, "--spec", "same.md"]).await;
    assert_eq!(
        machine.json(&["show", id, "--spec"]).await["criteria"],
        before
    );
}

#[tokio::test]
async fn continue_inherits_unless_it_is_told_not_to() {
    let machine = Machine::new(two_files).await;
    let choices = ["--max-usd", "20", "--label", "team=web", "--setup", "true"];
    let first = machine
        .json(&[&["run"], &SOLO[..], &choices].concat())
        .await;
    for (flags, expected) in [
        (&[][..], json!([20.0, "web", "true"])),
        (&["--no-inherit"], json!([50.0, null, null])),
    ] {
        let next = machine
            .json(&[&["continue", id_of(&first)], &SOLO[..], flags].concat())
            .await;
        let job = &machine.json(&["show", id_of(&next)]).await["job"];
        assert_eq!(
            json!([job["max_usd"], job["labels"]["team"], job["setup"]]),
            expected
        );
    }
}
