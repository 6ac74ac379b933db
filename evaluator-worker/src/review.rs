//! The evaluator's side of a sprint's contract.

use serde::Deserialize;
use serde_json::json;
use triyoke_agent::{
    Conversation, Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt,
    tools::{Submit, ToolContext, criteria_schema},
};
use triyoke_domain::{Contract, Criterion, Outcome, Sprint, check_criteria};

#[derive(Deserialize)]
struct Review {
    agreed: bool,
    #[serde(default)]
    notes: String,
    #[serde(default)]
    criteria: Vec<Criterion>,
}

pub(crate) async fn review(
    step: &StepContext,
    sprint: &Sprint,
    proposal: &Contract,
) -> Result<Outcome> {
    let proposed = proposal.clone();
    let accept = move |Review {
                           agreed,
                           notes,
                           criteria,
                       },
                       _: &ToolContext| match agreed {
        true if criteria.is_empty() || criteria == proposed.criteria => {
            Ok((true, proposed.clone()))
        }
        _ => check_criteria(criteria)
            .map(|criteria| (false, Contract { notes, criteria }))
            .map_err(|error| error.0),
    };
    let properties = json!({
        "agreed": {"type": "boolean"},
        "notes": {"type": "string", "description": "What you changed, and why."},
        "criteria": criteria_schema(),
    });
    let mut conversation = Conversation::load(step).await?;
    let description =
        "Agrees to the contract as it stands, or answers with a full amended list of criteria.";
    conversation
        .tools
        .push(Submit::boxed(description, properties, &["agreed"], accept));
    let others: Vec<_> = step
        .lease
        .progress
        .contracts
        .values()
        .flat_map(|contract| contract.criteria.clone())
        .collect();
    let task = Briefing::default()
        .section("The sprint", briefing::sprint(sprint))
        .section("The criteria of other sprints", briefing::criteria(&others))
        .section("The proposed contract", briefing::contract(proposal));
    let concluded = conversation
        .run(
            prompt!(step, "review"),
            Briefing::of_run(step).text(),
            task.text(),
        )
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, |(agreed, contract)| Outcome::Reviewed {
            agreed,
            contract,
        }))
}
