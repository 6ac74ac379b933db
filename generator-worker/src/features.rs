//! The feature list of `incremental`. The store holds it, and a sandbox only ever gets a copy.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use triyoke_agent::{
    Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt,
    tools::{Submit, ToolContext},
};
use triyoke_domain::{App, Criterion, Goal, Launch, Outcome, Spec, SpecEdit};
use triyoke_workspace::Workspace;

use crate::workbench;

const COPY: &str = "/tmp/feature_list.json";
const STEPS_FOLLOW: &str = "\nSteps:\n- ";

#[derive(Deserialize)]
struct Groundwork {
    title: String,
    spec: String,
    #[serde(default)]
    features: Vec<Feature>,
    #[serde(flatten)]
    launch: Launch,
}

#[derive(Deserialize)]
struct Feature {
    category: String,
    description: String,
    steps: Vec<String>,
    interface: Option<bool>,
}

pub(crate) async fn initialize(step: &Arc<StepContext>, base: Option<&App>) -> Result<Outcome> {
    let (mut conversation, workspace) = workbench::open(step, base).await?;
    let given = step.lease.progress.spec.clone();
    let listed = given.iter().map(|spec| {
        format!(
            "The spec's criteria are the list, so submit no features.\n\n{}",
            briefing::criteria(&spec.criteria)
        )
    });
    let task = Briefing::default()
        .section("Your task", prompt!(step, "initialize"))
        .section("The feature list", listed.collect::<String>());
    let properties = workbench::with_launch_schema(json!({
        "title": {"type": "string"},
        "spec": {"type": "string", "description": "Markdown: overview, data model, visual language."},
        "features": {"type": "array", "items": {"type": "object", "required": ["category", "description", "steps"], "properties": {
            "category": {"type": "string"},
            "description": {"type": "string"},
            "steps": {"type": "array", "items": {"type": "string"}},
            "interface": {"type": "boolean", "description": "False only if it can be shown without a browser."},
        }}},
    }));
    let accept = move |groundwork, _: &ToolContext| accept(groundwork, given.clone());
    conversation.tools.push(Submit::boxed(
        "Hands in the groundwork and the feature list.",
        properties,
        &["title", "spec"],
        accept,
    ));

    let shared = Briefing::of_run(step).with_design_skill(step);
    let task = task.with_local_context(step, &workspace).await?;
    let concluded = conversation
        .run::<(Spec, Launch)>(prompt!(step, "generator"), shared.text(), task.text())
        .await?;
    let launch = concluded
        .submitted
        .as_ref()
        .map(|(_, launch)| launch.clone())
        .unwrap_or_default();
    let app = workbench::hand_in(
        step,
        &workspace,
        &Vec::from_iter(base),
        launch,
        "Lay the groundwork",
    )
    .await?;
    Ok(match concluded.submitted {
        Ok((spec, _)) => Outcome::Initialized { app, spec },
        Err(reason) => Outcome::Unfinished { app, reason },
    })
}

/// Writes the list for a feature's conversation to read, and returns what it wrote.
pub(crate) async fn lend_list(
    step: &StepContext,
    workspace: &Workspace,
    goal: &Goal,
) -> Result<Option<String>> {
    let (Goal::Feature { passing }, Some(spec)) = (goal, &step.lease.progress.spec) else {
        return Ok(None);
    };
    let entry = |Criterion {
                     id, story, text, ..
                 }: &Criterion| {
        let (description, steps) = text.split_once(STEPS_FOLLOW).unwrap_or((text, ""));
        let steps: Vec<&str> = steps.split_terminator("\n- ").collect();
        json!({"id": id, "category": story, "description": description, "steps": steps, "passes": passing.contains(id)})
            .to_string()
    };
    let list = format!(
        "[\n{}\n]\n",
        spec.criteria
            .iter()
            .map(entry)
            .collect::<Vec<_>>()
            .join(",\n")
    );
    workspace.sandbox.write_file(COPY, &list).await?;
    Ok(Some(list))
}

pub(crate) async fn report_tampering(
    step: &StepContext,
    workspace: &Workspace,
    lent: Option<String>,
) -> Result<()> {
    let Some(lent) = lent else { return Ok(()) };
    if workspace
        .sandbox
        .read_bytes(COPY, lent.len() as u64)
        .await
        .is_ok_and(|copy| copy == lent)
    {
        return Ok(());
    }
    step.notify("the generator changed its copy of the feature list, which has no effect")
        .await
}

fn accept(
    Groundwork {
        title,
        spec,
        features,
        launch,
    }: Groundwork,
    given: Option<Spec>,
) -> Result<(Spec, Launch), String> {
    workbench::check_launch(&launch)?;
    if let Some(given) = given {
        return Ok((given, launch));
    }
    let criterion = |(index, feature): (usize, Feature)| Criterion {
        id: format!("F{}", index + 1),
        story: feature.category,
        text: format!(
            "{}{STEPS_FOLLOW}{}",
            feature.description,
            feature.steps.join("\n- ")
        ),
        interface: feature.interface.unwrap_or(true),
    };
    let criteria =
        triyoke_domain::check_criteria(features.into_iter().enumerate().map(criterion).collect());
    let spec = criteria.and_then(|criteria| {
        SpecEdit::default().apply(Spec {
            title,
            markdown: spec,
            criteria,
            sprints: Vec::new(),
        })
    });
    Ok((spec.map_err(|error| error.0)?, launch))
}
