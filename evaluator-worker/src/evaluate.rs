//! Has a model use the running app, and gathers what it recorded.

use std::sync::Arc;

use serde_json::json;
use triyoke_agent::{
    Agent, Conversation, Memory, Result, StepContext, WorkspaceUse,
    briefing::{self, Briefing},
    prompt,
    tools::{self, Tool},
};
use triyoke_domain::{Assessment, BlobHash, Evaluation, Mode};
use triyoke_workspace::Running;

use crate::{
    app_tool::AppTool,
    checks,
    guarded_bash::GuardedBash,
    record::{Judging, Record},
    start::start,
    submit::{Submission, submit},
};

const KEPT_SCREENSHOTS: usize = 12;
const ON_RESUME: &str = "You are in a new sandbox, and the app has been reset. Your recorded results and evidence ids still hold.";

pub(crate) async fn evaluate(step: &StepContext, evaluation: &Evaluation) -> Result<Assessment> {
    let running = match start(step, &evaluation.app, &[], evaluation.needs_page).await? {
        Ok(running) => Arc::new(running),
        Err(blocked) => return Ok(blocked),
    };
    let judging = Arc::new(Judging {
        step: step.id().name.clone(),
        evaluation: evaluation.clone(),
    });
    let agent = Agent::load(step).await?;

    let shared = Briefing::of_run(step)
        .section("How the app runs", briefing::launch(&evaluation.app.launch));
    let ((page, first_look), shared, task) = tokio::try_join!(
        open_page(step, &running, agent.is_new()),
        shared.with_local_context(step, &running.workspace),
        task(step, evaluation, &running),
    )?;
    let task = task.section("The page that is open now", page);
    let conversation = Conversation {
        system: prompt!(step, "evaluator"),
        shared: shared.text(),
        task: task.text(),
        tools: judging_tools(&running, &judging),
        workspace: WorkspaceUse::Observed(running.workspace.clone()),
        cites_evidence: true,
        on_resume: ON_RESUME,
    };
    let concluded = agent.run::<Submission>(conversation).await?;

    let memory = &concluded.memory;
    let unfinished = |reason| Submission {
        summary: format!("The evaluator did not finish: {reason}."),
        ..Submission::default()
    };
    let Submission {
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
        scores: scores.into_iter().map(Into::into).collect(),
        findings,
        summary,
    })
}

fn judging_tools(running: &Arc<Running>, judging: &Arc<Judging>) -> Vec<Box<dyn Tool>> {
    let commit = &judging.evaluation.app.commit.id;
    let mut tools = tools::for_testing(&running.workspace);
    tools.retain(|tool| tool.name() != "bash");
    tools.insert(0, Box::new(GuardedBash::new(running, commit)));
    tools.push(Box::new(AppTool(running.clone())));
    tools.push(Box::new(Record(judging.clone())));
    tools.push(submit(judging.clone()));
    tools
}

/// Opens the app's first page, which saves the evaluator a turn and gives every verdict a picture.
/// It is no evidence, since the evaluator did nothing.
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
    let shots = report.screenshots.into_iter().map(|shot| shot.bytes.into());
    let hashes = step.store_blobs(shots.collect()).await?;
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
        .progress()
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
