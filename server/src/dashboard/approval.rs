//! Approving a spec, with a person's changes.

use axum::{extract::State, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use triyoke_client::ErrorKind;
use triyoke_domain::{Criterion, Spec, SpecEdit};

use super::{
    controls::back_to,
    form::{Fields, form, typed},
    run::RunPage,
};
use crate::{AppState, OwnRun, Problem};

#[derive(Deserialize)]
pub(super) struct Approval {
    title: String,
    markdown: String,
    /// One text for each of the spec's criteria, in order. An empty one strikes it.
    #[serde(default)]
    criterion: Vec<String>,
    /// The ids of those that need browser evidence.
    #[serde(default)]
    interface: Vec<String>,
    /// New criteria, one on each line.
    #[serde(default)]
    added: String,
}

pub(super) fn editor(page: &RunPage, spec: &Spec) -> Markup {
    let fields = html! {
        details {
            summary { "Edit the spec and its criteria" }
            div.spec {
                div {
                    label { "Title" input name="title" value=(spec.title); }
                    label {
                        "Spec in Markdown" textarea.source name="markdown" rows="24" {
                            (spec.markdown)
                        }
                    }
                }
                @if !spec.criteria.is_empty() {
                    div {
                        @for criterion in &spec.criteria { (row(criterion)) }
                        label { "New criteria, one on each line" textarea name="added" rows="2" {} }
                        p.quiet {
                            "Empty a criterion to strike it. Start a new one with " code {
                                "[shell]"
                            }
                            " if it needs no browser."
                        }
                    }
                }
            }
        }
        button.primary { "Approve and build" }
    };
    form("approve", &page.address("/approve"), fields)
}

pub(super) async fn approve(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Fields(approval): Fields<Approval>,
) -> Result<Redirect, Problem> {
    let planned = state
        .runs
        .progress(&run.id)
        .await?
        .spec
        .unwrap_or_default()
        .criteria;
    if run.awaits_approval() && approval.criterion.len() != planned.len() {
        return Err(ErrorKind::Refused
            .because("the form does not match the spec's criteria; reload the page")
            .into());
    }
    let criteria = Some(approval.criteria(&planned));
    let edit = SpecEdit {
        title: Some(approval.title),
        markdown: Some(typed(&approval.markdown)),
        criteria,
        sprints: None,
    };
    state.runs.approve(&run.id, &edit).await?;
    Ok(back_to(&run))
}

fn row(criterion: &Criterion) -> Markup {
    html! {
        div.edited {
            label {
                "Criterion " (criterion.id) textarea name="criterion" rows="2" { (criterion.text) }
            }
            label.choice {
                input type="checkbox" name="interface" value=(criterion.id)
                    checked[criterion.interface]
                    aria-label={ (criterion.id) " needs browser evidence" };
                "needs browser evidence"
            }
        }
    }
}

impl Approval {
    /// A new criterion never takes the id of a planned one, even one that was struck.
    fn criteria(&self, planned: &[Criterion]) -> Vec<Criterion> {
        let written = planned
            .iter()
            .zip(&self.criterion)
            .filter(|(_, text)| !text.trim().is_empty());
        let kept = written.map(|(old, text)| Criterion {
            text: typed(text),
            interface: self.interface.contains(&old.id),
            ..old.clone()
        });
        let lines = self
            .added
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let written = lines.map(|line| {
            Criterion::written("Added at approval", line, Criterion::need_page(planned))
        });
        let added = written
            .zip(Criterion::free_ids(planned))
            .map(|(criterion, id)| Criterion { id, ..criterion });
        kept.chain(added).collect()
    }
}
