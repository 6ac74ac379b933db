//! The feature list of `incremental`. The store holds it, and a sandbox only ever gets a copy.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use triyoke_agent::{
    Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{Submit, ToolContext},
};
use triyoke_domain::{App, Criterion, Goal, Launch, Outcome, Spec, SpecEdit};
use triyoke_workspace::Workspace;

use crate::workbench::{self, LaunchInput};

const COPY: &str = "/tmp/feature_list.json";
const STEPS_FOLLOW: &str = "\nSteps:\n- ";

/// What the first step of `incremental` submits.
#[derive(Deserialize, JsonSchema)]
struct Groundwork {
    title: String,
    /// Markdown: overview, data model, visual language.
    spec: String,
    #[serde(default)]
    features: Vec<Feature>,
    #[serde(flatten)]
    launch: LaunchInput,
}

#[derive(Deserialize, JsonSchema)]
struct Feature {
    category: String,
    description: String,
    steps: Vec<String>,
    /// False only if it can be shown without a browser.
    interface: Option<bool>,
}

pub(crate) async fn initialize(step: &StepContext, base: Option<&App>) -> Result<Outcome> {
    let (agent, workspace) = workbench::open(step, base).await?;
    let given = step.progress().spec.clone();
    let listed = given.iter().map(|spec| {
        format!(
            "The spec's criteria are the list, so submit no features.\n\n{}",
            briefing::criteria(&spec.criteria)
        )
    });
    let task = Briefing::default()
        .section("Your task", prompt!(step, "initialize"))
        .section("The feature list", listed.collect::<String>());
    let accept = move |groundwork, _: &ToolContext| accept(groundwork, given.clone());
    let submit = Submit::boxed("Hands in the groundwork and the feature list.", accept);

    let shared = Briefing::of_run(step).with_design_skill(step);
    let task = task.with_local_context(step, &workspace).await?;
    let conversation = Conversation {
        shared: shared.text(),
        task: task.text(),
        ..workbench::conversation(step, &workspace, vec![submit])
    };
    let concluded = agent.run::<(Spec, Launch)>(conversation).await?;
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
pub(crate) async fn write_copy(
    step: &StepContext,
    workspace: &Workspace,
    goal: &Goal,
) -> Result<Option<String>> {
    let (Goal::Feature { passing }, Some(spec)) = (goal, &step.progress().spec) else {
        return Ok(None);
    };
    let entry = |criterion: &Criterion| {
        let Criterion {
            id, story, text, ..
        } = criterion;
        let (description, steps) = text.split_once(STEPS_FOLLOW).unwrap_or((text, ""));
        let steps: Vec<&str> = steps.split_terminator("\n- ").collect();
        let entry = json!({
            "id": id,
            "category": story,
            "description": description,
            "steps": steps,
            "passes": passing.contains(id),
        });
        entry.to_string()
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

/// Tells watchers if the copy is no longer what was `written`.
pub(crate) async fn report_tampering(
    step: &StepContext,
    workspace: &Workspace,
    written: Option<String>,
) -> Result<()> {
    let Some(written) = written else {
        return Ok(());
    };
    if workspace
        .sandbox
        .read_bytes(COPY, written.len() as u64)
        .await
        .is_ok_and(|copy| copy == written)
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
    let launch = Launch::from(launch);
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
            ..Spec::default()
        })
    });
    Ok((spec.map_err(|error| error.0)?, launch))
}
