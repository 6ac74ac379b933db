//! Builds an app, a sprint, a feature or a design round.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_agent::{
    Checklist, Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{Schema, Submit, Tool, ToolContext},
};
use triyoke_domain::{Build, Built, Criterion, Direction, Goal, Mode, Outcome};
use triyoke_workspace::Readiness;

use crate::{
    committable::Committable,
    feature_check::{self, FeatureCheck},
    features,
    verify::Verify,
    workbench::{self, LaunchInput},
};

const UPGRADE: &str = "People use this app, and all its earlier criteria stay in force: `verify` runs their checks. Your \
    change is also tested as an upgrade. Data is made on the last version, and then your commit is checked out, set up \
    and started over all that the app wrote, with the browser's cookies and storage as they were. So the set-up must \
    be safe to run again, and it or the start must migrate old data. `verify` tries that too. If a check is red \
    only because the page had to change, say so and submit: an evaluator mends it.";

/// What the generator submits. Only a design round has a `direction`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Submission {
    /// A line fit for a commit; then what you verified, and what falls short.
    summary: String,
    direction: Option<Direction>,
    #[serde(flatten)]
    launch: LaunchInput,
}

pub(crate) async fn build(step: &Arc<StepContext>, build: &Build) -> Result<Outcome> {
    let (agent, workspace) = workbench::open(step, build.base.as_ref()).await?;
    let readiness = match &build.base {
        Some(base) if !agent.has_files() && !did_not_start(build) => {
            workbench::set_up(step, &workspace, base).await?
        }
        _ => Readiness::Bare,
    };
    let feature_list = features::write_copy(step, &workspace, &build.goal).await?;

    let checklist = step
        .job()
        .middleware
        .checklist
        .then(|| prompt!(step, "checklist").to_owned());

    let submit = Box::new(Committable {
        submit: submit(build),
        workspace: workspace.clone(),
        base: build.base.clone(),
    });
    let mut own_tools: Vec<Box<dyn Tool>> = vec![
        Box::new(Verify::new(step, &workspace, build)),
        Box::new(Checklist {
            submit,
            text: checklist,
        }),
    ];
    if let (Goal::Feature { .. }, [feature]) = (&build.goal, &build.criteria[..]) {
        own_tools.push(Box::new(FeatureCheck {
            step: step.clone(),
            workspace: workspace.clone(),
            build: build.clone(),
            feature: feature.clone(),
        }));
    }

    let mut shared = Briefing::of_run(step).with_app_rules(step);
    let restyles = step.progress().base.is_none() || step.job().mode == Mode::Design;
    if restyles && Criterion::need_page(&build.criteria) {
        shared = shared.with_design_skill(step);
    }
    let task = task(step, build, readiness)
        .with_local_context(step, &workspace)
        .await?;
    let conversation = Conversation {
        shared: shared.text(),
        task: task.text(),
        ..workbench::conversation(step, &workspace, own_tools)
    };
    let concluded = agent.run::<Submission>(conversation).await?;

    features::report_tampering(step, &workspace, feature_list).await?;
    let feature_passes = feature_check::is_green(&concluded.memory);
    let stalled = concluded.submitted.as_ref().err().cloned();
    let Submission {
        summary,
        launch,
        direction,
    } = concluded.submitted.unwrap_or_default();
    let app = workbench::hand_in(
        step,
        &workspace,
        &Vec::from_iter(&build.base),
        launch.into(),
        &summary,
    )
    .await?;
    let tree = Some(workspace.tree_of(&app.commit.id).await?);
    Ok(Outcome::Built(Built {
        app,
        tree,
        summary,
        stalled,
        direction,
        feature_passes,
    }))
}

/// Whether the last verdict says so. The set-up might then only fail again, and slowly.
fn did_not_start(build: &Build) -> bool {
    let last_verdict = build.feedback.as_ref();
    last_verdict.is_some_and(|verdict| verdict.blocker.is_some())
}

fn state_of_sandbox(readiness: Readiness) -> &'static str {
    match readiness {
        Readiness::Bare => "This sandbox is new: nothing is set up or running yet.",
        Readiness::SetUp => {
            "The set-up has run in this sandbox, and nothing is running yet. A file that it made is committed only \
             if you change it or `git add -f` it."
        }
        Readiness::SetUpAndReverted => {
            "The set-up has run in this sandbox, but its changes to committed files were undone, so you may need to \
             run it again. Nothing is running yet. A file that it made is committed only if you change it or \
             `git add -f` it."
        }
    }
}

fn task(step: &StepContext, build: &Build, readiness: Readiness) -> Briefing {
    let goal = match &build.goal {
        Goal::Whole if build.feedback.is_some() => String::new(),
        Goal::Whole if step.job().mode == Mode::Solo => {
            "Build what the request asks for. This run has no evaluator, so your own testing is all that it gets."
                .to_owned()
        }
        Goal::Whole => "Build all that is specified.".to_owned(),
        Goal::Sprint(sprint) => format!(
            "Build this part and no other. Others may be working on other parts at the same time, so put new code in \
             files of its own, and keep edits to shared files small.\n\n{}",
            briefing::sprint(sprint)
        ),
        Goal::Feature { .. } => prompt!(step, "feature").to_owned(),
        Goal::Design { scores, must_pivot } => {
            format!("{}\n\n{}", prompt!(step, "design"), score_history(scores, *must_pivot))
        }
    };
    let mend = match (&build.feedback, &build.goal) {
        (None, _) | (_, Goal::Design { .. }) => "",
        _ => {
            "The work so far was judged and sent back. Reproduce each finding below, mend its cause wherever that \
              occurs, and keep what already passes working. `verify` runs the red checks, which must turn green. The same files are never judged twice."
        }
    };
    let last_verdict = build.feedback.as_ref();
    let stands_since = last_verdict.and_then(|verdict| verdict.stands_since.as_ref());
    let unchanged = stands_since.map(|round| {
        format!(
            "What was last handed in is unchanged since round {round}, so that round's verdict stands and nobody \
             judged it again. Only a change to the committed files, or to how the app runs, gets a new verdict."
        )
    });
    let launch = build
        .base
        .as_ref()
        .map(|app| briefing::launch(&app.launch))
        .unwrap_or_default();
    let launch = if launch.is_empty() {
        launch
    } else {
        format!("{launch}\n\n{}", state_of_sandbox(readiness))
    };
    let heritage = step.job_record().heritage.as_ref();
    let is_in_use = heritage.is_some_and(|it| it.previous.is_some());
    Briefing::default()
        .section("Your task", format!("{goal}\n\n{mend}"))
        .section("Nothing changed", unchanged.unwrap_or_default())
        .section("An app in use", if is_in_use { UPGRADE } else { "" })
        .section(
            "Criteria that are retired, with the reason",
            briefing::bullets(step.progress().retired.iter().map(|it| it.words())),
        )
        .section("Criteria", briefing::criteria(&build.criteria))
        .section("Rubric", briefing::rubric(&build.rubric))
        .section(
            "The last verdict",
            last_verdict.map(briefing::feedback).unwrap_or_default(),
        )
        .section("How the app runs", launch)
}

fn score_history(scores: &[f64], must_pivot: bool) -> String {
    let history: Vec<String> = scores.iter().map(|score| format!("{score:.1}")).collect();
    let advice = if must_pivot {
        "They have levelled off, so this round must be a pivot."
    } else {
        "Decide whether to refine or to pivot."
    };
    if scores.is_empty() {
        "This is the first round.".to_owned()
    } else {
        format!("The scores so far are {}. {advice}", history.join(", "))
    }
}

fn submit(build: &Build) -> Box<dyn Tool> {
    let adapt = |schema: Schema| match &build.goal {
        Goal::Design { scores, .. } if !scores.is_empty() => schema.requiring("direction"),
        _ => schema.without("direction"),
    };
    let goal = build.goal.clone();
    let accept = move |submission, _: &ToolContext| accept(submission, &goal);
    Submit::adapted(
        "Hands in the work. What is uncommitted is committed for you.",
        adapt,
        accept,
    )
}

fn accept(submission: Submission, goal: &Goal) -> Result<Submission, String> {
    workbench::check_launch(&submission.launch.clone().into())?;
    let problem = match goal {
        Goal::Design {
            must_pivot: true, ..
        } if submission.direction != Some(Direction::Pivot) => "this round must be a pivot",
        Goal::Design { scores, .. } if !scores.is_empty() && submission.direction.is_none() => {
            "give the `direction`"
        }
        _ => return Ok(submission),
    };
    Err(problem.to_owned())
}
