//! The planner's conversations, and the checks on what they submit.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_agent::{
    Conversation, Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt,
    tools::{
        Submit, Tool, criteria_schema, {self},
    },
};
use triyoke_domain::{
    App, Criterion, Mode, Outcome, Spec, SpecEdit, SpecError, Sprint, Verdict, number_sprints,
};

#[derive(Deserialize)]
struct Plan {
    title: String,
    spec: String,
    #[serde(default)]
    criteria: Vec<Criterion>,
    #[serde(default, alias = "tracks")]
    sprints: Vec<Sprint>,
}

#[derive(Deserialize)]
struct Parts {
    sprints: Vec<Sprint>,
}

pub(crate) async fn plan(step: &Arc<StepContext>, base: Option<&App>) -> Result<Outcome> {
    let in_sprints = step.job().mode == Mode::Sprints;
    let mut conversation = Conversation::load(step).await?;
    let mut task = Briefing::default().section(
        "Your task",
        if in_sprints {
            prompt!(step, "plan-sprints")
        } else {
            prompt!(step, "plan")
        },
    );
    let mut shared = Briefing::of_run(step);
    match base {
        Some(app) => {
            let workspace = step.open_at(Some(&app.commit)).await?;
            conversation.tools = tools::for_reading(&workspace);
            task = task.with_local_context(step, &workspace).await?;
        }
        None => shared = shared.with_design_skill(step),
    }
    conversation.tools.push(submit_plan(in_sprints));
    let concluded = conversation
        .run(prompt!(step, "planner"), shared.text(), task.text())
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Planned))
}

pub(crate) async fn split(
    step: &StepContext,
    sprint: &Sprint,
    contract: &[Criterion],
    verdict: &Verdict,
) -> Result<Outcome> {
    let prefix = format!("{}.", sprint.id);
    let criteria = contract.to_vec();
    let accept = move |Parts { sprints }, _: &tools::ToolContext| {
        if sprints.iter().any(|part: &Sprint| part.criteria.is_empty()) {
            return Err("every sprint needs at least one criterion".to_owned());
        }
        number_sprints(sprints, &prefix, &criteria).map_err(|error| error.0)
    };
    let mut conversation = Conversation::load(step).await?;
    let properties = json!({"sprints": parts_schema(true)});
    conversation.tools.push(Submit::boxed(
        "Hands in the smaller sprints.",
        properties,
        &["sprints"],
        accept,
    ));
    let task = Briefing::default()
        .section("Your task", prompt!(step, "split"))
        .section("The sprint", briefing::sprint(sprint))
        .section("Its contract", briefing::criteria(contract))
        .section("Its last verdict", briefing::feedback(verdict));
    let concluded = conversation
        .run(
            prompt!(step, "planner"),
            Briefing::of_run(step).text(),
            task.text(),
        )
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Split))
}

fn submit_plan(in_sprints: bool) -> Box<dyn Tool> {
    let mut properties = json!({"title": {"type": "string"}, "spec": {"type": "string", "description": "Markdown."}});
    let list = if in_sprints { "sprints" } else { "criteria" };
    if in_sprints {
        properties["sprints"] = parts_schema(false);
    } else {
        properties["criteria"] = criteria_schema();
        properties["tracks"] = parts_schema(true);
    }
    let accept =
        move |plan, _: &tools::ToolContext| accept_plan(plan, in_sprints).map_err(|error| error.0);
    Submit::boxed(
        "Hands in the plan, which is then frozen.",
        properties,
        &["title", "spec", list],
        accept,
    )
}

fn accept_plan(
    Plan {
        title,
        spec,
        criteria,
        sprints,
    }: Plan,
    in_sprints: bool,
) -> Result<Spec, SpecError> {
    let criteria = if in_sprints {
        Vec::new()
    } else {
        triyoke_domain::check_criteria(criteria)?
    };
    let divided = in_sprints || sprints.len() > 1;
    let sprints = if divided {
        number_sprints(sprints, "s", &criteria)?
    } else {
        Vec::new()
    };
    SpecEdit::default().apply(Spec {
        title,
        markdown: spec,
        criteria,
        sprints,
    })
}

fn parts_schema(with_criteria: bool) -> Value {
    let ids = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let mut properties = json!({
        "id": {"type": "string", "description": "s1, s2 and so on."},
        "title": {"type": "string"},
        "goal": {"type": "string", "description": "What a user can do once it is built."},
        "depends_on": ids("Earlier ones whose code it needs."),
    });
    if with_criteria {
        properties["criteria"] =
            ids("The ids of its criteria. Each criterion belongs to exactly one.");
    }
    json!({"type": "array", "items": {"type": "object", "properties": properties, "required": ["id", "title", "goal"]}})
}
