//! What one evaluator is told to do.

use triyoke_agent::{
    Result,
    briefing::{self, Briefing},
    prompt,
};
use triyoke_domain::{Check, Evaluation, Mode, Replay};

use crate::desk::Desk;

const MEND: &str = "A replay ran these on this commit. If the app is wrong, call `fail`. If the page has \
    rightly changed or a step is at fault, `mend` that step, and do not write the check anew.";

pub(crate) async fn task(desk: &Desk) -> Result<Briefing> {
    let Desk {
        step, evaluation, ..
    } = desk;
    let Evaluation {
        criteria,
        rubric,
        sprint,
        suspicions,
        earlier_findings,
        ..
    } = evaluation;
    let examples = match (rubric.0.is_empty(), step.job().mode) {
        (true, _) => "",
        (false, Mode::Design) => prompt!(step, "design-examples"),
        (false, _) => prompt!(step, "grading-examples"),
    };
    let sprint = sprint.iter().map(|sprint| {
        format!(
            "Later sprints are not built yet. Do not hold that against it.\n\n{}",
            briefing::sprint(sprint)
        )
    });
    let suspicions = suspicions.iter().map(|(id, note)| format!("{id}: {note}"));
    let mut task = Briefing::default()
        .section("Your task", duty(evaluation))
        .section("The sprint", sprint.collect::<String>())
        .section("Criteria", briefing::criteria(criteria))
        .section(
            "What went wrong with them before",
            briefing::bullets(suspicions),
        )
        .section(
            "The checks that they have",
            stored_checks(&evaluation.checks),
        );
    if evaluation.explores {
        task = task
            .section("Hunting for defects", prompt!(step, "explore"))
            .with_app_rules(step);
    }
    Ok(task
        .section(
            "Defects that are known, so do not report them",
            briefing::bullets(&evaluation.known_defects),
        )
        .section(
            "Other findings of the last round, to look at again",
            briefing::bullets(earlier_findings),
        )
        .section("What changed", changes(desk).await?)
        .section("Rubric", briefing::rubric(rubric))
        .section("Worked examples of grading", examples)
        .section(
            "Judgements that the user has corrected, to judge alike",
            step.prompt("corrections", ""),
        ))
}

fn duty(evaluation: &Evaluation) -> String {
    let hunt = match evaluation.since {
        Some(_) => "Hunt for defects, only in what changed.",
        None => "Hunt for defects.",
    };
    let duties = [
        match evaluation.criteria.is_empty() {
            true => "You have no criteria to check, so do not speak of them as untested.",
            false => "Give each criterion below a green `check` or a `fail`.",
        },
        if evaluation.explores { hunt } else { "" },
        if evaluation.rubric.0.is_empty() {
            ""
        } else {
            "Grade the app on the rubric."
        },
        "All else is taken care of.",
    ];
    let duties: Vec<&str> = duties.into_iter().filter(|duty| !duty.is_empty()).collect();
    duties.join(" ")
}

/// Those that an evaluator must act on, in numbered words.
fn stored_checks(checks: &[(Check, Option<Replay>)]) -> String {
    let is_failure = |replay: &Replay| {
        let mut failures = checks.iter().filter(|(check, _)| check.failure.is_some());
        failures.any(|(_, other)| other.as_ref() == Some(replay))
    };
    let mut told: Vec<String> = Vec::new();
    for (check, replay) in checks {
        let Some(replay) = replay else { continue };
        let id = &check.criterion;
        let entry = if check.failure.is_none() && replay.awaits_eye(check) {
            format!(
                "{id} gives a picture that nobody has judged. To see it, call `check` with only `criterion`.\n{}",
                replay.listing()
            )
        } else if replay.is_green() {
            continue;
        } else if is_failure(replay) {
            let way_out = if check.defect {
                " A defect that is none takes `withdraw` and no steps."
            } else {
                ""
            };
            format!(
                "{id}, an earlier failure. Other steps count only with `withdraw`.{way_out}\n{}",
                briefing::replay(replay)
            )
        } else {
            format!("{id}\n{}", briefing::replay(replay))
        };
        if !told.contains(&entry) {
            told.push(entry);
        }
    }
    if told.is_empty() {
        return String::new();
    }
    format!("{MEND}\n\n## {}", told.join("\n\n## "))
}

async fn changes(desk: &Desk) -> Result<String> {
    let step = &desk.step;
    let base = step
        .progress()
        .base
        .as_ref()
        .filter(|_| step.job().mode != Mode::Evaluate);
    let Some(since) = desk
        .evaluation
        .since
        .as_ref()
        .or(base.map(|app| &app.commit.id))
    else {
        return Ok(String::new());
    };
    let changes = desk.running.workspace.changes_since(since).await?;
    Ok(format!(
        "`git diff {since:.12}` shows it in full.\n\n{changes}"
    ))
}
