//! The generator's side of a sprint's contract.

use schemars::JsonSchema;
use serde::Deserialize;
use triyoke_agent::{
    Agent, Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{CriterionInput, Submit, ToolContext},
};
use triyoke_domain::{Contract, Criterion, Outcome, Sprint, check_criteria};

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    /// What you will build, and what you will not.
    notes: String,
    criteria: Option<Vec<CriterionInput>>,
}

pub(crate) async fn propose(
    step: &StepContext,
    sprint: &Sprint,
    settled: &[Criterion],
    counter: Option<&Contract>,
) -> Result<Outcome> {
    let amended = counter.map(|contract| contract.criteria.clone());
    let accept = move |Proposal { notes, criteria }, _: &ToolContext| {
        let criteria = criteria.map(CriterionInput::into_criteria);
        let criteria = check_criteria(criteria.or(amended.clone()).unwrap_or_default())
            .map_err(|error| error.0)?;
        Ok(Contract { notes, criteria })
    };
    let answer = counter.map(|contract| {
        format!(
            "Leave out `criteria` to accept these, or send a full list with your reasons.\n\n{}",
            briefing::contract(contract)
        )
    });
    let task = Briefing::default()
        .section("The sprint", briefing::sprint(sprint))
        .section(
            "What earlier sprints already do",
            briefing::criteria(settled),
        )
        .section(
            "The evaluator's amended contract",
            answer.unwrap_or_default(),
        );
    let conversation = Conversation {
        system: prompt!(step, "propose"),
        shared: Briefing::of_run(step).text(),
        shows_pictures: true,
        task: task.text(),
        tools: vec![Submit::boxed(
            "Sends the contract to the evaluator.",
            accept,
        )],
        ..Conversation::default()
    };
    let concluded = Agent::load(step).await?.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Proposed))
}
