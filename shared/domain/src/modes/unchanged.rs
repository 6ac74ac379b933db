//! A conclusive verdict stands for as long as the files do. Otherwise an app could be judged until
//! it passes by luck.

use super::flow::{Branch, Flow};
use crate::{App, Built, Criterion, Round, Standing, Verdict};

/// The earlier app that `built` is no different from, and the verdict that stands on it for
/// `criteria`.
pub(super) fn unchanged_verdict(
    flow: &Flow,
    branch: &Branch,
    series: &str,
    criteria: &[Criterion],
    built: &Built,
) -> Option<(App, Verdict)> {
    // Builds with no tree come from a release that judged them all, and their runs must replay as
    // they went.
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
        let mut verdict = if judged.series != series {
            failure_among(verdict, criteria)?
        } else if verdict.is_conclusive() {
            verdict.clone()
        } else {
            return None;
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
