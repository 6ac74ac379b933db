//! What an evidence id stands for.

use serde_json::json;
use triyoke_agent::{Memory, Observation};
use triyoke_domain::{CheckStep, Evidence, text::excerpt};

/// The ending that, after a failed browser call's id, names its actions up to the last `expect`
/// that held.
const HELD: &str = "-held";
const ACTION_BYTES: usize = 600;

pub(crate) fn evidence(memory: &Memory, id: &str) -> Option<Evidence> {
    match id.strip_suffix(HELD) {
        Some(call) => held_part(memory.observation(call)?),
        None => memory.observation(id).map(|seen| seen.evidence.clone()),
    }
}

/// The part of a failed call that held. It has an id of its own and holds nothing of the action
/// that failed, so citing the whole call supports no pass.
fn held_part(
    Observation {
        evidence, repeat, ..
    }: &Observation,
) -> Option<Evidence> {
    let Some(CheckStep::Browser(succeeded)) = repeat.as_ref().filter(|_| evidence.failed) else {
        return None;
    };
    let last_expect = succeeded
        .iter()
        .rposition(|action| action["do"] == "expect")?;
    Some(Evidence {
        id: format!("{}{HELD}", evidence.id),
        failed: false,
        action: excerpt(
            &format!("browser {}", json!(succeeded[..=last_expect])),
            ACTION_BYTES,
        ),
        excerpt: format!(
            "These actions succeeded. A later one in {} failed.",
            evidence.id
        ),
        screenshots: Vec::new(),
        ..evidence.clone()
    })
}
