//! The diff between two of a run's commits.

use axum::{extract::State, response::Response};
use maud::{Markup, html};
use serde::Deserialize;
use triyoke_client::ErrorKind;
use triyoke_domain::{Commit, Progress, RunId, text::counted};
use triyoke_git::{Change, FileDiff, Repository};

use super::{
    form::Fields,
    page::empty,
    run::{RunPage, Tab},
};
use crate::{AppState, Problem};

const MAX_PATCH_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 1000;
/// Longer patches, such as lock files, start folded.
const MAX_OPEN_LINES: u64 = 400;

#[derive(Deserialize)]
pub(super) struct Between {
    from: Option<String>,
    to: Option<String>,
}

struct Version<'a> {
    name: &'a str,
    label: String,
    /// None before a new app's first commit.
    commit: Option<&'a Commit>,
}

/// Shows the diff. Without a choice, it is between the latest version and the one before it.
pub(super) async fn show(
    State(state): State<AppState>,
    page: RunPage,
    Fields(between): Fields<Between>,
) -> Result<Response, Problem> {
    let id = &page.detail.run.id;
    let versions = versions(&page.detail.artifacts);
    let find = |name: Option<String>, usual: usize| {
        let found = name.map_or(Some(usual), |name| {
            versions.iter().position(|version| version.name == name)
        });
        found.ok_or_else(|| ErrorKind::NotFound.because(format!("run {id} has no such round")))
    };
    let to = find(between.to, versions.len() - 1)?;
    let from = find(between.from, to.saturating_sub(1))?;
    let Some(target) = versions[to].commit else {
        return Ok(page.around(Tab::Changes, empty("Nothing is committed so far.")));
    };
    let files = diff(&state, id, versions[from].commit, target).await?;
    let added = files.iter().map(|file| file.added).sum();
    let removed = files.iter().map(|file| file.removed).sum();
    let content = html! {
        form.inline.between action=(page.address("/changes")) {
            (choice("From", "from", &versions, from))
            (choice("To", "to", &versions, to))
            button { "Compare" }
            p {
                (counted(files.len(), "file")) " "
                (sizes(added, removed))
            }
            a href={ "/v1/runs/" (id) "/bundle" } { "Download the repository" }
        }
        @for file in files.iter().take(MAX_FILES) { (patch(file)) }
        @if files.is_empty() { (empty("The two commits hold the same files.")) }
        @if files.len() > MAX_FILES {
            (empty(&format!("Only the first {MAX_FILES} files are shown.")))
        }
    };
    Ok(page.around(Tab::Changes, content))
}

/// The commits that can be compared, oldest first. Never empty.
fn versions(progress: &Progress) -> Vec<Version<'_>> {
    let start = Version {
        name: "start",
        label: "the start".into(),
        commit: progress.base.as_ref().map(|app| &app.commit),
    };
    let rounds = progress.rounds.iter().map(|round| Version {
        name: &round.name,
        label: format!("round {}", round.name),
        commit: Some(&round.app.commit),
    });
    let unjudged = progress
        .head
        .iter()
        .filter(|_| progress.verdict().is_none());
    let latest = unjudged.map(|app| Version {
        name: "latest",
        label: "the latest commit".into(),
        commit: Some(&app.commit),
    });
    [start].into_iter().chain(rounds).chain(latest).collect()
}

async fn diff(
    state: &AppState,
    id: &RunId,
    from: Option<&Commit>,
    to: &Commit,
) -> Result<Vec<FileDiff>, Problem> {
    let _permit = state.git_permits.acquire().await;
    let commits: Vec<&Commit> = from.into_iter().chain([to]).collect();
    let bundles = state.runs.bundles(id, &commits).await?;
    let repository = Repository::assemble(&bundles).await?;
    Ok(repository
        .diff(
            from.map(|commit| commit.id.as_str()),
            &to.id,
            MAX_PATCH_BYTES,
        )
        .await?)
}

fn choice(label: &str, name: &str, versions: &[Version], chosen: usize) -> Markup {
    // The start is never what a diff leads to.
    let first = usize::from(name == "to");
    html! {
        label {
            (label)
            select name=(name) {
                @for (index, version) in versions.iter().enumerate().skip(first) {
                    option value=(version.name) selected[index == chosen] { (version.label) }
                }
            }
        }
    }
}

fn sizes(added: u64, removed: u64) -> Markup {
    html! { span.sizes { ins { "+" (added) } " " del { "−" (removed) } } }
}

fn patch(file: &FileDiff) -> Markup {
    html! {
        details.patch open[file.added + file.removed <= MAX_OPEN_LINES] {
            summary {
                code { (file.path) } " "
                @match file.change {
                    Change::Added => span.tag { "new" },
                    Change::Deleted => span.tag { "deleted" },
                    Change::Modified => {}
                }
                @if file.binary {
                    " " span.tag { "binary" }
                } @else { (sizes(file.added, file.removed)) }
            }
            pre {
                @for line in file.patch.lines() {
                    @match line.chars().next() {
                        Some('+') => ins { (line) },
                        Some('-') => del { (line) },
                        Some('@') => span.hunk { (line) },
                        _ => span { (line) },
                    }
                }
                @if file.cut {
                    span.hunk { "The rest is too long to show here. The repository has it all." }
                }
            }
        }
    }
}
