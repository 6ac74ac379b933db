//! The generator's side of a sprint's contract.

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
struct Proposal {
    notes: String,
    criteria: Option<Vec<Criterion>>,
}

pub(crate) async fn propose(
    step: &StepContext,
    sprint: &Sprint,
    settled: &[Criterion],
    counter: Option<&Contract>,
) -> Result<Outcome> {
    let amended = counter.map(|contract| contract.criteria.clone());
    let accept = move |Proposal { notes, criteria }, _: &ToolContext| {
        let criteria = check_criteria(criteria.or(amended.clone()).unwrap_or_default())
            .map_err(|error| error.0)?;
        Ok(Contract { notes, criteria })
    };
    let properties = json!({"notes": {"type": "string", "description": "What you will build, and what you will not."}, "criteria": criteria_schema()});
    let mut conversation = Conversation::load(step).await?;
    conversation.tools.push(Submit::boxed(
        "Sends the contract to the evaluator.",
        properties,
        &["notes"],
        accept,
    ));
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
    let concluded = conversation
        .run(
            prompt!(step, "propose"),
            Briefing::of_run(step).text(),
            task.text(),
        )
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Proposed))
}
