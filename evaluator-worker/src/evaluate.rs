//! Has a model use the running app, and gathers what it recorded.

use std::sync::Arc;

use serde_json::json;
use triyoke_agent::{
    Conversation, Interrupt, Memory, Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt, tools,
};
use triyoke_domain::{App, Assessment, BlobHash, Evaluation, Mode};
use triyoke_runs::Batch;
use triyoke_workspace::{Fault, Running};

use crate::{
    app_tool::AppTool,
    checks,
    hands_off::HandsOff,
    record::{Judging, Record},
    report::{
        Report, {self},
    },
};

const KEPT_SCREENSHOTS: usize = 12;
const ON_RESUME: &str = "You are in a new sandbox, and the app has been reset. Your recorded results and evidence ids still hold.";

pub(crate) async fn evaluate(
    step: &Arc<StepContext>,
    evaluation: &Evaluation,
) -> Result<Assessment> {
    let running = match start(step, &evaluation.app, &[], evaluation.needs_page).await? {
        Ok(running) => Arc::new(running),
        Err(blocked) => return Ok(blocked),
    };
    let judging = Arc::new(Judging {
        step: step.lease.id.name.clone(),
        evaluation: evaluation.clone(),
    });
    let mut conversation = Conversation::load(step).await?;
    conversation.tools = tools::for_testing(&running.workspace);
    conversation.observed = Some(running.workspace.clone());
    conversation.tools.retain(|tool| tool.name() != "bash");
    conversation.tools.insert(
        0,
        Box::new(HandsOff::new(&running, &evaluation.app.commit.id)),
    );
    conversation.tools.push(Box::new(AppTool(running.clone())));
    conversation.tools.push(Box::new(Record(judging.clone())));
    conversation.tools.push(report::submit(judging.clone()));
    conversation.cites_evidence = true;
    conversation.on_resume = ON_RESUME;

    let shared = Briefing::of_run(step)
        .section("How the app runs", briefing::launch(&evaluation.app.launch));
    let ((page, first_look), shared, task) = tokio::try_join!(
        open_page(step, &running, conversation.is_new()),
        shared.with_local_context(step, &running.workspace),
        task(step, evaluation, &running),
    )?;
    let task = task.section("The page that is open now", page);
    let concluded = conversation
        .run::<Report>(prompt!(step, "evaluator"), shared.text(), task.text())
        .await?;

    let memory = &concluded.memory;
    let unfinished = |reason| Report {
        summary: format!("The evaluator did not finish: {reason}."),
        ..Report::default()
    };
    let Report {
        summary,
        scores,
        findings,
    } = concluded.submitted.unwrap_or_else(unfinished);
    let results = judging.latest(memory.recorded.iter());
    Ok(Assessment {
        blocker: None,
        claims: results
            .iter()
            .map(|result| judging.claim(result, memory))
            .collect(),
        checks: checks::keep(step, &running, &judging, &results, memory).await?,
        screenshots: screenshots(first_look, memory),
        scores,
        findings,
        summary,
    })
}

/// Sets the commit up in a fresh sandbox and starts it. An app that will not start is assessed on that alone.
pub(crate) async fn start(
    step: &Arc<StepContext>,
    app: &App,
    tests: &[String],
    needs_page: bool,
) -> Result<Result<Running, Assessment>> {
    let (workspace, ()) = tokio::try_join!(
        step.open_at(Some(&app.commit)),
        step.announce("setting up and starting the app")
    )?;
    // A browser that cannot start is reported when it is first used.
    let warm = async { app.launch.start.is_some() && workspace.browser.warm().await.is_ok() };
    let (launched, _) = tokio::join!(workspace.launch(&app.launch, tests, needs_page), warm);
    let launched = launched?;
    step.keep_downloads(&workspace).await?;
    // No generator chose the hosts of a repository that is only judged, so a refusal says nothing about the app.
    let is_only_judged = step.job().mode == Mode::Evaluate && step.job().repo.is_some();
    if is_only_judged && let Some(reason) = launched.as_ref().err().and_then(Fault::unlisted_hosts)
    {
        return Err(Interrupt::blocked(reason));
    }
    Ok(launched.map_err(|fault| Assessment {
        blocker: Some(step.mask(fault.report)),
        ..Assessment::default()
    }))
}

/// Saves the evaluator a turn, and gives every verdict a picture. It is no evidence, since the evaluator did nothing.
async fn open_page(
    step: &StepContext,
    running: &Running,
    describe: bool,
) -> Result<(String, Vec<BlobHash>)> {
    if running.launch.start.is_none() {
        return Ok(Default::default());
    }
    let browser = &running.workspace.browser;
    let actions = json!([{"do": "goto", "url": running.launch.url()}, {"do": "screenshot"}]);
    let report = if describe {
        browser.act(&actions).await?
    } else {
        browser.replay(&actions).await?
    };
    let mut batch = Batch::default();
    let hashes = report
        .screenshots
        .into_iter()
        .map(|shot| batch.blob(shot.bytes))
        .collect();
    step.lease.store(batch).await?;
    Ok((report.text, hashes))
}

async fn task(step: &StepContext, evaluation: &Evaluation, running: &Running) -> Result<Briefing> {
    let Evaluation {
        criteria,
        rubric,
        sprint,
        suspicions,
        earlier_findings,
        ..
    } = evaluation;
    let judges = !criteria.is_empty();
    let grades = !rubric.0.is_empty();
    let duty = match (judges, grades) {
        (true, true) => {
            "Judge each criterion below, and grade the app on the rubric. Any other criteria are taken care of."
        }
        (true, false) => {
            "Judge each criterion below. Others take care of any other criteria, and of grading."
        }
        (false, _) => {
            "Grade the app on the rubric. You have no criteria to record: explore it as a new user would, and then try to trip it up."
        }
    };
    let examples = match (grades, step.job().mode) {
        (false, _) => "",
        (true, Mode::Design) => prompt!(step, "design-examples"),
        (true, _) => prompt!(step, "grading-examples"),
    };
    let base = step
        .lease
        .progress
        .base
        .as_ref()
        .filter(|_| step.job().mode != Mode::Evaluate)
        .map(|app| &app.commit.id);
    let mut changes = String::new();
    if let Some(since) = evaluation.since.as_ref().or(base) {
        changes = format!(
            "`git diff {since:.12}` shows it in full.\n\n{}",
            running.workspace.changes_since(since).await?
        );
    }
    let sprint = sprint.iter().map(|sprint| {
        format!(
            "Later sprints are not built yet. Do not hold that against it.\n\n{}",
            briefing::sprint(sprint)
        )
    });
    Ok(Briefing::default()
        .section("Your task", duty)
        .section("The sprint", sprint.collect::<String>())
        .section("Criteria", briefing::criteria(criteria))
        .section(
            "What went wrong with them before",
            briefing::bullets(suspicions.iter().map(|(id, note)| format!("{id}: {note}"))),
        )
        .section(
            "Other findings of the last round, to look at again",
            briefing::bullets(earlier_findings),
        )
        .section("What changed", changes)
        .section("Rubric", briefing::rubric(rubric))
        .section("Worked examples of grading", examples)
        .section(
            "Judgements that the user has corrected, to judge alike",
            step.prompt("corrections", ""),
        ))
}

fn screenshots(first_look: Vec<BlobHash>, memory: &Memory) -> Vec<BlobHash> {
    let mut kept = first_look;
    for hash in memory
        .observations
        .iter()
        .flat_map(|seen| &seen.evidence.screenshots)
    {
        if kept.len() < KEPT_SCREENSHOTS && !kept.contains(hash) {
            kept.push(hash.clone());
        }
    }
    kept
}
