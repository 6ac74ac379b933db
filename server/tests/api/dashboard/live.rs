//! One person takes a run from the prompt to its deletion.

use serde_json::json;
use triyoke_domain::{Job, RunId, Status};
use triyoke_runs::{Filter, Runs};
use triyoke_server::Grant;

use super::{script::Script, visitor::visit};

async fn newest(runs: &Runs) -> RunId {
    runs.list(&Filter::default(), None, 1)
        .await
        .unwrap()
        .runs
        .remove(0)
        .id
}

#[tokio::test]
async fn a_run_is_submitted_approved_watched_and_continued_in_the_browser() {
    visit(async |site, visitor| {
        let runs = &site.runs;
        let script = Script::new(&site.runs, visitor, "").await;
        visitor.opens("/new").await;
        visitor
            .types("What should be built?", "A habit tracker\nwith streaks")
            .await;
        visitor.clicks("checkbox", "Wait for my approval").await;
        visitor.unfolds("Your own spec").await;
        visitor.types("Other keys", "max_round: 4").await;
        visitor.clicks("button", "Start the run").await;
        visitor.sees("did you mean `max_rounds`?").await;
        visitor.types("Other keys", "max_rounds: 4").await;
        visitor.clicks("button", "Start the run").await;
        visitor.sees("waiting for a worker").await;
        let id = newest(runs).await;
        let job = runs.job_record(&id).await.unwrap().job;
        assert_eq!(
            (job.prompt.as_str(), job.max_rounds),
            ("A habit tracker\nwith streaks", Some(4))
        );

        script.play(&id, 1).await;
        visitor.clicks("link", "Review the spec").await;
        visitor.unfolds("Edit the spec").await;
        visitor
            .types("Spec in Markdown", "# Streaks\n\nKeep it small.")
            .await;
        visitor.types("Criterion C1", "A habit can be added").await;
        visitor.types("Criterion C2", "").await;
        visitor
            .types("New criteria", "[shell] The tests pass\n- None is skipped")
            .await;
        visitor.clicks("button", "Approve and build").await;
        visitor.sees("waiting for a worker").await;
        let spec = runs.progress(&id).await.unwrap().spec.unwrap();
        let criteria: Vec<_> = spec
            .criteria
            .iter()
            .map(|it| (it.id.as_str(), it.interface))
            .collect();
        assert_eq!(
            criteria,
            [
                ("C1", true),
                ("C3", true),
                ("C4", true),
                ("C5", true),
                ("C6", false),
                ("C7", false)
            ]
        );
        assert_eq!(
            [&spec.markdown, &spec.criteria[0].text],
            ["# Streaks\n\nKeep it small.", "A habit can be added"]
        );

        assert_eq!(spec.criteria[5].outcomes(), ["None is skipped"]);

        script.play(&id, 2).await;
        visitor.sees("Round 1 failed").await;
        script.play(&id, 4).await;
        visitor.finds("document.title.startsWith('passed')").await;
        visitor
            .finds("document.querySelectorAll('.chart .overall circle').length == 3")
            .await;
        visitor
            .sees("7 were asserted and 1 was judged by eye")
            .await;
        visitor.clicks("link", "Round 2").await;
        visitor.sees("It counts all ticks").await;
        visitor.sees("The habit is listed twice.").await;
        visitor
            .finds("document.querySelector('.result .mismatch').innerText.includes('says \"4\"')")
            .await;
        visitor
            .finds("document.querySelector('.scene img').naturalWidth > 0")
            .await;
        visitor.clicks("link", "What changed").await;
        visitor
            .finds("document.querySelector('.patch pre ins')?.textContent.includes('#5566dd')")
            .await;

        visitor.clicks("link", "Timeline").await;
        visitor
            .types("What should change next?", "Add a dark theme")
            .await;
        visitor.clicks("button", "Ask for a change").await;
        visitor.sees("waiting for a worker").await;
        assert_eq!(
            runs.job_record(&newest(runs).await)
                .await
                .unwrap()
                .job
                .continues,
            Some(id)
        );
    })
    .await;
}

#[tokio::test]
async fn updates_keep_focus_typed_text_and_open_sections_and_the_controls_work() {
    visit(async |site, visitor| {
        let runs = &site.runs;
        let script = Script::new(&site.runs, visitor, "").await;
        let id = script.run(Job::new("A habit tracker"), 1).await;
        let build = script.claim(&id).await.unwrap();
        script.work(&build).await;
        visitor.opens(&format!("/runs/{id}/steps/build-1")).await;
        visitor.unfolds("bash pytest -q").await;
        // With polling off, only the event stream can bring the next turn.
        visitor
            .does(json!([
                {"do": "eval", "js": "delete document.querySelector('main').dataset.live"},
            ]))
            .await;
        script
            .turn(
                &build,
                "One more look.",
                json!({
                    "id": "call",
                    "name": "bash",
                    "input": {},
                }),
                "done",
            )
            .await;
        visitor.sees("One more look.").await;
        visitor
            .finds("document.activeElement.parentElement.open")
            .await;
        visitor
            .finds("document.activeElement.textContent.includes('pytest')")
            .await;

        visitor.clicks("link", "Timeline").await;
        visitor.types("Steer the agents", "Use green").await;
        script.finish(&build).await;
        script.play(&id, 1).await;
        visitor.sees("Round 1 failed").await;
        visitor
            .finds("document.activeElement.value == 'Use green'")
            .await;
        visitor
            .does(json!([{"do": "press", "key": "Control+Enter"}]))
            .await;
        visitor
            .finds("document.querySelector('.activity q')?.textContent == 'Use green'")
            .await;
        visitor.finds("document.activeElement.value == ''").await;
        assert_eq!(runs.steering(&id, 0).await.unwrap(), ["Use green"]);

        visitor.clicks("button", "Pause").await;
        visitor.sees("Paused by its owner").await;
        visitor
            .does(json!([
                {"do": "type", "role": "spinbutton", "name": "New cap in dollars", "text": "75.5"},
            ]))
            .await;
        visitor.clicks("button", "Resume").await;
        visitor.sees("of $75.50").await;

        visitor.types("Steer the agents", "Not sent yet").await;
        visitor.unfolds("Cancel").await;
        visitor.clicks("button", "Yes, cancel the run").await;
        visitor.sees("What should change next?").await;
        visitor
            .finds("document.querySelector('[name=message]').value == 'Not sent yet'")
            .await;
        assert_eq!(runs.run(&id).await.unwrap().status, Status::Cancelled);
        visitor.unfolds("Delete").await;
        visitor.clicks("button", "Yes, delete the run").await;
        visitor.sees("No runs yet.").await;

        visitor.clicks("button", "Log out").await;
        visitor
            .types(
                "Token",
                &site.token(Grant::tenant("default").read_only()).await,
            )
            .await;
        visitor.clicks("button", "Log in").await;
        visitor.sees("default, read-only").await;
        script
            .run(Job::new("A run that another person started"), 0)
            .await;
        visitor.sees("A run that another person started").await;
    })
    .await;
}
