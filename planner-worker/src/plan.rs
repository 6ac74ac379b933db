//! The planner's conversations, and the checks on what they submit.

use schemars::JsonSchema;
use serde::Deserialize;
use triyoke_agent::{
    Agent, Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{self, CriterionInput, Schema, Submit, Tool, ToolContext},
};
use triyoke_domain::{
    App, Criterion, Mode, Outcome, Retirement, Spec, SpecEdit, SpecError, Sprint, Verdict,
    check_criteria, job::is_picture, number_sprints,
};

use crate::inherited;

/// A plan with all of its criteria, which tracks may share out.
#[derive(Deserialize, JsonSchema)]
struct WholePlan {
    title: String,
    /// Markdown.
    spec: String,
    #[serde(default)]
    #[schemars(!default)]
    criteria: Vec<CriterionInput>,
    #[serde(default, alias = "sprints")]
    tracks: Vec<SprintInput>,
    #[serde(default)]
    retire: Vec<Retirement>,
}

/// A plan whose criteria are agreed later, sprint by sprint.
#[derive(Deserialize, JsonSchema)]
struct SprintPlan {
    title: String,
    /// Markdown.
    spec: String,
    #[serde(default, alias = "tracks")]
    #[schemars(!default)]
    sprints: Vec<SprintInput>,
    #[serde(default)]
    retire: Vec<Retirement>,
}

/// The smaller sprints into which one is split.
#[derive(Deserialize, JsonSchema)]
struct Parts {
    sprints: Vec<SprintInput>,
}

/// A sprint or a track as the planner submits it.
#[derive(Deserialize, JsonSchema)]
struct SprintInput {
    /// s1, s2 and so on.
    id: String,
    title: String,
    /// What a user can do once it is built.
    goal: String,
    /// Earlier ones whose code it needs.
    #[serde(default)]
    depends_on: Vec<String>,
    /// The ids of its criteria. Each criterion belongs to exactly one.
    #[serde(default)]
    criteria: Vec<String>,
}

pub(crate) async fn plan(step: &StepContext, base: Option<&App>) -> Result<Outcome> {
    let in_sprints = step.job().mode == Mode::Sprints;
    let agent = Agent::load(step).await?;
    let mut task = Briefing::default().section(
        "Your task",
        if in_sprints {
            prompt!(step, "plan-sprints")
        } else {
            prompt!(step, "plan")
        },
    );
    task = task.section("The criteria that the app has", inherited::section(step));
    let mut shared = Briefing::of_run(step).with_app_rules(step);
    let mut tools = Vec::new();
    let mut files = step.job().attachments.iter();
    if base.is_some() || files.any(|file| !is_picture(&file.name)) {
        let workspace = step.open_at(base.map(|app| &app.commit)).await?;
        tools = tools::for_reading(&workspace);
        task = task.with_local_context(step, &workspace).await?;
    }
    if base.is_none() {
        shared = shared.with_design_skill(step);
    }
    tools.push(submit_plan(in_sprints, step.progress().inherited.clone()));
    let conversation = Conversation {
        system: prompt!(step, "planner"),
        shared: shared.text(),
        shows_pictures: true,
        task: task.text(),
        tools,
        ..Conversation::default()
    };
    let concluded = agent.run(conversation).await?;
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
    let accept = move |Parts { sprints }, _: &ToolContext| {
        let sprints = into_sprints(sprints);
        if sprints.iter().any(|part| part.criteria.is_empty()) {
            return Err("every sprint needs at least one criterion".to_owned());
        }
        number_sprints(sprints, &prefix, &criteria).map_err(|error| error.0)
    };
    let task = Briefing::default()
        .section("Your task", prompt!(step, "split"))
        .section("The sprint", briefing::sprint(sprint))
        .section("Its contract", briefing::criteria(contract))
        .section("Its last verdict", briefing::feedback(verdict));
    let conversation = Conversation {
        system: prompt!(step, "planner"),
        shared: Briefing::of_run(step).text(),
        task: task.text(),
        tools: vec![Submit::boxed("Hands in the smaller sprints.", accept)],
        ..Conversation::default()
    };
    let concluded = Agent::load(step).await?.run(conversation).await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Split))
}

fn submit_plan(in_sprints: bool, inherited: Vec<Criterion>) -> Box<dyn Tool> {
    let description = "Hands in the plan, which is then frozen.";
    let can_retire = !inherited.is_empty();
    let adapt = |schema: Schema| {
        if can_retire {
            schema
        } else {
            schema.without("retire")
        }
    };
    if in_sprints {
        let adapt = |schema: Schema| adapt(schema.without_in_items("sprints", "criteria"));
        let accept =
            move |plan, _: &ToolContext| accept_sprints(plan, &inherited).map_err(|error| error.0);
        Submit::adapted(description, adapt, accept)
    } else {
        let accept =
            move |plan, _: &ToolContext| accept_whole(plan, &inherited).map_err(|error| error.0);
        Submit::adapted(description, adapt, accept)
    }
}

fn accept_whole(plan: WholePlan, inherited: &[Criterion]) -> Result<Spec, SpecError> {
    let criteria = check_criteria(CriterionInput::into_criteria(plan.criteria))?;
    let sprints = if plan.tracks.len() > 1 {
        number_sprints(into_sprints(plan.tracks), "s", &criteria)?
    } else {
        Vec::new()
    };
    let spec = SpecEdit::default().apply(Spec {
        title: plan.title,
        markdown: plan.spec,
        criteria,
        sprints,
        retire: Vec::new(),
    })?;
    inherited::retiring(spec, plan.retire, inherited)
}

fn accept_sprints(plan: SprintPlan, inherited: &[Criterion]) -> Result<Spec, SpecError> {
    let spec = SpecEdit::default().apply(Spec {
        title: plan.title,
        markdown: plan.spec,
        sprints: number_sprints(into_sprints(plan.sprints), "s", &[])?,
        ..Spec::default()
    })?;
    inherited::retiring(spec, plan.retire, inherited)
}

fn into_sprints(inputs: Vec<SprintInput>) -> Vec<Sprint> {
    let sprint = |input: SprintInput| Sprint {
        id: input.id,
        title: input.title,
        goal: input.goal,
        depends_on: input.depends_on,
        criteria: input.criteria,
    };
    inputs.into_iter().map(sprint).collect()
}
