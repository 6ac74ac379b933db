//! A conclusive verdict stands for as long as the files do. Otherwise an app could be judged until it passes by luck.

use super::{
    Round,
    flow::{Branch, Flow},
};
use crate::{App, Built, Criterion, Standing, Verdict};

/// A round of a branch.
#[derive(Clone)]
pub(super) struct Judged {
    /// The prefix of its series of rounds, which all judge the same things.
    pub series: String,
    /// Its place among the run's rounds.
    pub index: usize,
}

/// The earlier app that `built` is no different from, and the verdict that stands on it for `criteria`.
pub(super) fn standing_verdict(
    flow: &Flow,
    branch: &Branch,
    series: &str,
    criteria: &[Criterion],
    built: &Built,
) -> Option<(App, Verdict)> {
    // Builds with no tree come from a release that judged them all, and their runs must replay as they went.
    let tree = built.tree.as_deref()?;
    let is_the_same = |app: &App| {
        let has_same_files =
            app.commit.id == built.app.commit.id || flow.tree_of(&app.commit.id) == Some(tree);
        has_same_files && app.launch == built.app.launch
    };
    branch.judged.iter().rev().find_map(|judged| {
        let Round {
            name, app, verdict, ..
        } = &flow.progress.rounds[judged.index];
        if !is_the_same(app) {
            return None;
        }
        let mut verdict = match judged.series == series {
            true => verdict.is_conclusive().then(|| verdict.clone())?,
            false => failure_among(verdict, criteria)?,
        };
        verdict.stands_since.get_or_insert_with(|| name.clone());
        Some((app.clone(), verdict))
    })
}

/// The part of another series' verdict that is about `criteria`, if one of them failed.
fn failure_among(verdict: &Verdict, criteria: &[Criterion]) -> Option<Verdict> {
    let mut part = verdict.clone();
    part.results
        .retain(|result| criteria.contains(&result.criterion));
    part.results
        .iter()
        .any(|result| result.standing == Standing::Failed)
        .then_some(part)
}
