//! A check as it ran: numbered steps in plain words, beside the pictures that they took.

use maud::{Markup, html};
use triyoke_domain::{CriterionResult, Mismatch, Replay, ReplayedStep, Scene, StepResult};

use super::{Links, remark};

/// `listed` is how many outcomes the criterion lists.
pub(super) fn check(
    result: &CriterionResult,
    replay: &Replay,
    listed: usize,
    is_unfolded: bool,
    links: &dyn Links,
) -> Markup {
    let failed = replay.mismatch();
    html! {
        details.check open[is_unfolded] {
            summary {
                (replay.caption())
                @if replay.steps.iter().any(|step| step.by_eye) { ", with a look" }
            }
            @if let Some(failed) = &failed { (mismatch(failed)) }
            @for scene in replay.scenes() {
                div.scene {
                    ol start=(scene.first) {
                        @for it in scene.steps { (step(it, &result.remarks_on(it, listed))) }
                    }
                    (picture(&scene, &result.criterion.id, links))
                }
            }
            @if !replay.note.is_empty() {
                // With no failed step, the note is all that explains the check's colour.
                details.seen open[failed.is_none()] {
                    summary { "Also seen" } pre tabindex="0" { (replay.note) }
                }
            }
        }
    }
}

fn mismatch(mismatch: &Mismatch) -> Markup {
    html! {
        dl.mismatch {
            div { dt { "Expected at step " (mismatch.step) } dd { (mismatch.expected) } }
            div { dt { "Found" } dd { (mismatch.found) } }
        }
    }
}

fn step(step: &ReplayedStep, remarks: &[String]) -> Markup {
    let has = |result| step.result == result;
    html! {
        li.asserts[step.asserts].failed[has(StepResult::Failed)].quiet[has(StepResult::NotRun)] {
            (step.words)
            @for it in remarks { (remark(it)) }
            @if let Some(output) = step.found.as_ref().filter(|_| has(StepResult::Done)) {
                pre tabindex="0" { (output) }
            }
        }
    }
}

fn picture(scene: &Scene, id: &str, links: &dyn Links) -> Markup {
    html! {
        @if let Some(hash) = scene.picture {
            (links.screenshot(hash, &format!("The page at step {} of {id}", scene.last())))
        }
    }
}
