//! The evaluator's side of a sprint's contract.

use schemars::JsonSchema;
use serde::Deserialize;
use triyoke_agent::{
    Agent, Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{CriterionInput, Submit, ToolContext},
};
use triyoke_domain::{Contract, Outcome, Sprint, check_criteria};

#[derive(Deserialize, JsonSchema)]
struct Review {
    agreed: bool,
    /// What you changed, and why.
    #[serde(default)]
    notes: String,
    #[serde(default)]
    criteria: Vec<CriterionInput>,
}

pub(crate) async fn review(
    step: &StepContext,
    sprint: &Sprint,
    proposal: &Contract,
) -> Result<Outcome> {
    let proposed = proposal.clone();
    let accept = move |review, _: &ToolContext| accept(review, &proposed);
    let description =
        "Agrees to the contract as it stands, or answers with a full amended list of criteria.";
    let others: Vec<_> = step
        .progress()
        .contracts
        .values()
        .flat_map(|contract| contract.criteria.clone())
        .collect();
    let task = Briefing::default()
        .section("The sprint", briefing::sprint(sprint))
        .section("The criteria of other sprints", briefing::criteria(&others))
        .section("The proposed contract", briefing::contract(proposal));
    let conversation = Conversation {
        system: prompt!(step, "review"),
        shared: Briefing::of_run(step).text(),
        task: task.text(),
        tools: vec![Submit::boxed(description, accept)],
        ..Conversation::default()
    };
    let concluded = Agent::load(step).await?.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, |(agreed, contract)| Outcome::Reviewed {
            agreed,
            contract,
        }))
}

/// Whether the review agrees, and the contract that it stands for.
fn accept(review: Review, proposed: &Contract) -> Result<(bool, Contract), String> {
    let criteria = CriterionInput::into_criteria(review.criteria);
    if review.agreed && (criteria.is_empty() || criteria == proposed.criteria) {
        return Ok((true, proposed.clone()));
    }
    let criteria = check_criteria(criteria).map_err(|error| error.0)?;
    let notes = review.notes;
    Ok((false, Contract { notes, criteria }))
}
