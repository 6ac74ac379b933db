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
    /// The ids of those that are checked in the browser.
    #[serde(default)]
    interface: Vec<String>,
    /// New criteria, one on each line, each followed by its outcomes as a list.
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
                        p.quiet {
                            "Under a criterion, each line that starts with " code { "-" }
                            " is an outcome. A check must show every one."
                        }
                        @for criterion in &spec.criteria { (row(criterion)) }
                        label { "New criteria, one on each line" textarea name="added" rows="3" {} }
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
        retire: None,
        title: Some(approval.title),
        markdown: Some(typed(&approval.markdown)),
        criteria,
        sprints: None,
    };
    state.runs.approve(&run.id, &edit).await?;
    Ok(back_to(&run))
}

fn row(criterion: &Criterion) -> Markup {
    let rows = criterion.text.lines().count() + 1;
    html! {
        div.edited {
            label {
                "Criterion " (criterion.id) textarea name="criterion" rows=(rows) { (criterion.text) }
            }
            label.choice {
                input type="checkbox" name="interface" value=(criterion.id)
                    checked[criterion.interface]
                    aria-label={ (criterion.id) " is checked in the browser" };
                "checked in the browser"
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
        let written = entries(&self.added).into_iter().map(|text| {
            Criterion::written("Added at approval", &text, Criterion::need_page(planned))
        });
        let added = written
            .zip(Criterion::free_ids(planned))
            .map(|(criterion, id)| Criterion { id, ..criterion });
        kept.chain(added).collect()
    }
}

/// The texts of new criteria. A list item is an outcome of the nearest line above that is none. With
/// no such line, it is a criterion itself.
fn entries(added: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut takes_outcomes = false;
    for line in added.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let item = line.strip_prefix("- ").or(line.strip_prefix("* "));
        match (item, entries.last_mut()) {
            (Some(outcome), Some(text)) if takes_outcomes => *text += &format!("\n- {outcome}"),
            _ => {
                takes_outcomes = item.is_none();
                entries.push(item.unwrap_or(line).to_owned());
            }
        }
    }
    entries
}
