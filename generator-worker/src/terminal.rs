//! Does a task on a machine that someone else has prepared and will examine. Nothing is committed or started.

use std::sync::Arc;

use serde_json::{Value, json};
use triyoke_agent::{
    Checklist, Conversation, Interrupt, Result, StepContext,
    briefing::Briefing,
    prompt,
    tools::{
        Submit, ToolContext, {self},
    },
};
use triyoke_connection::Command;
use triyoke_domain::Outcome;

const ON_RESUME: &str = "The connection to the machine was lost and is back. Your last calls may have run in part, \
    and nothing was undone. Earlier jobs may still run, but their ids no longer hold.";

pub(crate) async fn operate(step: &Arc<StepContext>) -> Result<Outcome> {
    if !step.services.runs.policy().admits_terminal {
        return Err(Interrupt::Abandon(
            "the process that worked in this task's container has gone".to_owned(),
        ));
    }
    let mut conversation = Conversation::load(step).await?;
    let workspace = step.open_sandbox().await?;
    workspace.sandbox.clear_env();
    let accept = |input: Value, _: &ToolContext| {
        Ok(input["summary"].as_str().unwrap_or_default().to_owned())
    };
    let summary = json!({"summary": {"type": "string", "description": "What you verified, and what falls short."}});
    let submit = Submit::boxed("Ends your work.", summary, &["summary"], accept);
    let checklist = step
        .job()
        .middleware
        .checklist
        .then(|| prompt!(step, "terminal-checklist").to_owned());
    conversation.tools = tools::for_building(&workspace);
    conversation.tools.retain(|tool| tool.name() != "browser");
    conversation.tools.push(Box::new(Checklist {
        submit,
        text: checklist,
    }));
    conversation.on_resume = ON_RESUME;

    let survey = match step.job().middleware.local_context {
        true => {
            workspace
                .sandbox
                .run(Command::new(include_str!("survey_machine.sh")).output_cap(6000))
                .await?
                .text
        }
        false => String::new(),
    };
    let request = Briefing::default().section("Your task", &step.job().prompt);
    let machine = Briefing::default().section("The machine", survey);
    let concluded = conversation
        .run(prompt!(step, "terminal"), request.text(), machine.text())
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Operated))
}
