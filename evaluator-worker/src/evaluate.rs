//! Has a model test the running app, and gathers the checks that it made.

use std::sync::Arc;

use serde_json::json;
use triyoke_agent::{
    Agent, Conversation, Result, StepContext, WorkspaceUse,
    briefing::{self, Briefing},
    prompt,
    tools::{self, Tool},
};
use triyoke_domain::{Assessment, BlobHash, Evaluation, text::excerpt};

use crate::{
    app_tool::AppTool,
    check_tool::CheckTool,
    defect_tool::DefectTool,
    desk::Desk,
    fail_tool::FailTool,
    notes::Notes,
    start::start,
    submit::{Submission, submit},
    task::task,
};

const KEPT_SCREENSHOTS: usize = 12;
/// Every turn of every evaluator pays for the first page, which tends to grow with the app.
const FIRST_PAGE_BYTES: usize = 2500;
const ON_RESUME: &str = "You are in a new sandbox, and the app has been reset. Your checks, failures and defects still hold.";

/// The app's first page, as the evaluator finds it.
#[derive(Default)]
struct FirstLook {
    page: String,
    screenshots: Vec<BlobHash>,
    leads: Vec<String>,
}

pub(crate) async fn evaluate(
    step: &Arc<StepContext>,
    evaluation: &Evaluation,
) -> Result<Assessment> {
    let running = match start(step, &evaluation.app, &[], evaluation.needs_page).await? {
        Ok(running) => Arc::new(running),
        Err(blocked) => return Ok(blocked),
    };
    let desk = Arc::new(Desk::new(step, evaluation, running.clone()));
    let agent = Agent::load(step).await?;

    let shared = Briefing::of_run(step)
        .section("How the app runs", briefing::launch(&evaluation.app.launch))
        .section(
            "After its set-up",
            running.ended_after_setup.as_deref().unwrap_or_default(),
        );
    let (first_look, shared, task) = tokio::try_join!(
        open_page(&desk),
        shared.with_local_context(step, &running.workspace),
        task(&desk),
    )?;
    let leads = desk.untold([evaluation.leads.clone(), first_look.leads].concat());
    let task = task
        .section(
            "Leads, which may or may not be faults",
            briefing::bullets(leads),
        )
        .section("The page that is open now", first_look.page);
    let conversation = Conversation {
        system: prompt!(step, "evaluator"),
        shared: shared.text(),
        shows_pictures: !evaluation.rubric.0.is_empty(),
        task: task.text(),
        tools: judging_tools(&desk),
        workspace: WorkspaceUse::Observed(running.workspace.clone()),
        on_resume: ON_RESUME,
    };
    let concluded = agent.run::<Submission>(conversation).await?;

    let memory = concluded.memory;
    let mut notes = Notes::read(memory.recorded.iter()).assessment(&evaluation.criteria);
    let Submission {
        summary,
        scores,
        findings,
    } = concluded.submitted.unwrap_or_else(|reason| {
        // An evaluator that stalled may never have looked at its last pictures.
        notes
            .checks
            .iter_mut()
            .for_each(|check| check.judged.clear());
        Submission {
            summary: format!("The evaluator did not finish: {reason}."),
            ..Submission::default()
        }
    });
    Ok(Assessment {
        screenshots: screenshots(first_look.screenshots, memory.pictures),
        scores: scores.into_iter().map(Into::into).collect(),
        findings,
        summary,
        ..notes
    })
}

fn judging_tools(desk: &Arc<Desk>) -> Vec<Box<dyn Tool>> {
    let mut tools = tools::for_testing(&desk.running.workspace);
    tools.push(Box::new(AppTool(desk.running.clone())));
    tools.push(Box::new(CheckTool(desk.clone())));
    tools.push(Box::new(FailTool(desk.clone())));
    tools.push(Box::new(DefectTool(desk.clone())));
    tools.push(submit(desk.clone()));
    tools
}

/// Opens the app's first page, which saves the evaluator a turn and gives every verdict a picture.
async fn open_page(desk: &Desk) -> Result<FirstLook> {
    let launch = &desk.running.launch;
    if launch.start.is_none() {
        return Ok(FirstLook::default());
    }
    let browser = &desk.running.workspace.browser;
    let actions = json!([{"do": "goto", "url": launch.url()}, {"do": "screenshot"}]);
    let report = browser.act(&actions).await?;
    let shots = report.screenshots.into_iter().map(|shot| shot.bytes.into());
    let screenshots = desk.step.store_blobs(shots.collect()).await?;
    let leads = if desk.evaluation.explores {
        browser.leads().await?
    } else {
        Vec::new()
    };
    Ok(FirstLook {
        page: excerpt(&report.text, FIRST_PAGE_BYTES),
        screenshots,
        leads,
    })
}

fn screenshots(mut kept: Vec<BlobHash>, later: Vec<BlobHash>) -> Vec<BlobHash> {
    for hash in later {
        if kept.len() < KEPT_SCREENSHOTS && !kept.contains(&hash) {
            kept.push(hash);
        }
    }
    kept
}
