//! Does a task on a machine that someone else has prepared and will examine. Nothing is committed
//! or started.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    Agent, Checklist, Conversation, Interrupt, Result, StepContext,
    briefing::Briefing,
    prompt,
    tools::{self, Submit, ToolContext},
};
use triyoke_connection::Command;
use triyoke_domain::Outcome;

const ON_RESUME: &str = "The connection to the machine was lost and is back. Your last calls may have run in part, \
    and nothing was undone. Earlier jobs may still run, but their ids no longer hold.";

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// What you verified, and what falls short.
    // Anything is taken, since the work on the machine counts and the summary does not.
    #[serde(default)]
    #[schemars(!default, with = "String")]
    summary: Value,
}

pub(crate) async fn operate(step: &StepContext) -> Result<Outcome> {
    if !step.policy().admits_terminal {
        return Err(Interrupt::Abandon(
            "the process that worked in this task's container has gone".to_owned(),
        ));
    }
    let agent = Agent::load(step).await?;
    let workspace = step.open_sandbox().await?;
    workspace.sandbox.clear_env();
    let accept =
        |input: Input, _: &ToolContext| Ok(input.summary.as_str().unwrap_or_default().to_owned());
    let submit = Submit::boxed("Ends your work.", accept);
    let checklist = step
        .job()
        .middleware
        .checklist
        .then(|| prompt!(step, "terminal-checklist").to_owned());
    let mut tools = tools::for_building(&workspace);
    tools.retain(|tool| tool.name() != "browser");
    tools.push(Box::new(Checklist {
        submit,
        text: checklist,
    }));

    let survey = if step.job().middleware.local_context {
        let command = Command::new(include_str!("survey_machine.sh")).output_cap(6000);
        workspace.sandbox.run(command).await?.text
    } else {
        String::new()
    };
    let request = Briefing::default().section("Your task", &step.job().prompt);
    let machine = Briefing::default().section("The machine", survey);
    let conversation = Conversation {
        system: prompt!(step, "terminal"),
        shared: request.text(),
        task: machine.text(),
        tools,
        on_resume: ON_RESUME,
        ..Conversation::default()
    };
    let concluded = agent.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Operated))
}
