//! Agents that read other runs: one for each run, and one that ranks what those found. They need no
//! sandbox.

mod inputs;
mod pages;
mod subjects;
mod tool;

use serde_json::json;
use triyoke_agent::{
    Agent, Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{Submit, Tool, ToolContext},
};
use triyoke_domain::{Finding, Outcome, RunId};

use self::{
    inputs::{Causes, Findings},
    subjects::Subjects,
    tool::TranscriptTool,
};

pub(crate) async fn read(step: &StepContext, run: &RunId) -> Result<Outcome> {
    let subjects = Subjects::load(step, std::slice::from_ref(run)).await?;
    let Some(detail) = subjects.0.first() else {
        return Ok(Outcome::Stalled(format!("run {run} has been deleted")));
    };
    let agent = Agent::load(step).await?;
    let transcript = TranscriptTool {
        runs: step.other_runs(),
        subjects: subjects.clone(),
    };
    let task = Briefing::default()
        .section("Your task", prompt!(step, "read-run"))
        .section("The run", pages::overview(detail))
        .section("Its last verdict", pages::last_verdict(detail))
        .section("Outlines", transcript.first_outlines(detail).await?);
    let accept = move |Findings { findings }, _: &ToolContext| subjects.accept_findings(findings);
    let submit = Submit::boxed("Hands in the findings, if any.", accept);
    let conversation = conversation(step, task, transcript, submit);
    let concluded = agent.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Found))
}

pub(crate) async fn rank(step: &StepContext, findings: &[Finding]) -> Result<Outcome> {
    let subjects = Subjects::load(step, &step.job().analyzes).await?;
    let prompts = subjects.system_prompts(step).await?;
    let agent = Agent::load(step).await?;
    let task = Briefing::default()
        .section("Your task", prompt!(step, "rank-causes"))
        .section(
            "The runs",
            briefing::bullets(subjects.0.iter().map(pages::gist)),
        )
        .section(
            "The findings",
            briefing::bullets(findings.iter().map(|finding| json!(finding).to_string())),
        );
    let task = prompts.iter().fold(task, |task, (role, prompt)| {
        task.section(&format!("The {role}'s prompt"), pages::quoted(&prompt.text))
    });
    let transcript = TranscriptTool {
        runs: step.other_runs(),
        subjects: subjects.clone(),
    };
    let accept = move |Causes { causes }, _: &ToolContext| subjects.accept_causes(causes, &prompts);
    let submit = Submit::boxed("Hands in the causes, gravest first.", accept);
    let conversation = conversation(step, task, transcript, submit);
    let concluded = agent.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Ranked))
}

fn conversation(
    step: &StepContext,
    task: Briefing,
    transcript: TranscriptTool,
    submit: Box<dyn Tool>,
) -> Conversation<'_> {
    let question = Briefing::default().section("The question", &step.job().prompt);
    Conversation {
        system: prompt!(step, "analyst"),
        shared: question.text(),
        task: task.text(),
        tools: vec![Box::new(transcript), submit],
        ..Conversation::default()
    }
}
