//! What people can do to a run that others work on.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use triyoke_client::RunService;
use triyoke_domain::{RunId, Spec, SpecEdit, job::MAX_SPEC_BYTES};

use crate::{
    context::Context,
    describe,
    exit::{CommandError, Result},
    input,
    memo::Memo,
    progress::follow_to_delivery,
    terminal::note,
};

#[derive(Args)]
pub struct Watch {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
}

#[derive(Args)]
pub struct Pause {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Shown as the run's reason
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub struct Cancel {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
}

#[derive(Args)]
pub struct Steer {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Every conversation of the run gets it at its next turn
    message: String,
}

#[derive(Args)]
pub struct Approve {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// The spec as you edited it: the Markdown of `show --spec`, or the JSON of `show --spec --json`
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
}

#[derive(Args)]
pub struct Delete {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
}

/// Exits as `triyoke run` would.
pub(super) async fn watch(context: &Context, service: &dyn RunService, id: &RunId) -> Result {
    follow_to_delivery(service, id).await?;
    let detail = service.detail(id).await?;
    context.answer(&detail.run, || {
        format!("\n{}", describe::outcome(&detail, None))
    })?;
    Ok((&detail.run).into())
}

impl Watch {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        watch(&context, &*context.reader().await?, &self.run).await
    }
}

impl Pause {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let run = context
            .service()
            .await?
            .pause(&self.run, self.reason.as_deref())
            .await?;
        context.answer(&run, || describe::status(&run))
    }
}

impl Cancel {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let run = context.service().await?.cancel(&self.run).await?;
        context.answer(&run, || describe::status(&run))
    }
}

impl Steer {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let run = context
            .service()
            .await?
            .steer(&self.run, &self.message)
            .await?;
        context.answer(&run, || {
            format!(
                "The agents of run {} get the message at their next turn.",
                run.id
            )
        })
    }
}

impl Approve {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let service = context.service().await?;
        let edit = match &self.spec {
            None => SpecEdit::default(),
            Some(file)
                if file
                    .extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case("md")) =>
            {
                let planned = service
                    .detail(&self.run)
                    .await?
                    .artifacts
                    .spec
                    .unwrap_or_default();
                edit_of(&input::text(file, 2 * MAX_SPEC_BYTES)?, &planned)
                    .map_err(|it| it.at(input::name(file)))?
            }
            Some(file) => input::structured(file)?,
        };
        let run = service.approve(&self.run, &edit).await?;
        if !context.has_workers() {
            note(format!(
                "Unless `triyoke serve` is working on it, go on with: triyoke resume {}",
                run.id
            ));
        }
        context.answer(&run, || describe::status(&run))
    }
}

impl Delete {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let id = &self.run;
        context.service().await?.delete(id).await?;
        Memo::forget(&context.settings, id)?;
        context.answer(&json!({"id": id, "deleted": true}), || {
            format!("Deleted run {id}. Its folders are untouched.")
        })
    }
}

/// Reads back what [`describe::spec`] wrote. A criterion that keeps its id keeps its story and its
/// kind of evidence.
fn edit_of(text: &str, planned: &Spec) -> Result<SpecEdit> {
    let (markdown, list) = match text.rsplit_once("\n## Criteria\n") {
        _ if planned.criteria.is_empty() => {
            return Ok(SpecEdit {
                markdown: Some(text.into()),
                ..SpecEdit::default()
            });
        }
        Some(parts) => parts,
        None => {
            return Err(CommandError::refused(
                "it must end with the section `## Criteria`, as `show --spec` prints it",
            ));
        }
    };
    // As many lines as stood before the list, so that a refusal names the line of the file.
    let list = format!(
        "{}\n{}\n{list}",
        "\n".repeat(markdown.matches('\n').count()),
        Spec::CRITERIA_MARK
    );
    let mut criteria = Spec::from_markdown(&list, true)
        .map_err(CommandError::refused)?
        .criteria;
    let mut new_ids = triyoke_domain::Criterion::free_ids(&planned.criteria);
    for criterion in &mut criteria {
        let (id, words) = criterion.text.split_once(": ").unwrap_or_default();
        match planned.criteria.iter().find(|known| known.id == id) {
            Some(known) => {
                *criterion = triyoke_domain::Criterion {
                    text: words.to_owned(),
                    ..known.clone()
                }
            }
            None => criterion.id = new_ids.next().unwrap_or_default(),
        }
    }
    Ok(SpecEdit {
        markdown: Some(markdown.trim().to_owned()),
        criteria: Some(criteria),
        ..SpecEdit::default()
    })
}
