//! Decides when a history must give way to a fresh one, and what the fresh one opens with.

use triyoke_domain::{ContextStrategy, text::excerpt};
use triyoke_model::{History, ModelInfo};

use crate::{Memory, memory::Unanswered};
use triyoke_transcript::Opening;

/// Below the strictest provider's limits of 100 images and 32 MB a request.
const MAX_IMAGES: u64 = 80;
const MAX_IMAGE_BYTES: u64 = 20 << 20;
const SHORTEST_SUMMARY_BESIDE_CALLS: usize = 600;
const SALVAGED_BYTES: usize = 4000;

/// The prompt size at which to ask for a summary. It leaves room for one more turn and for the summary itself.
pub(crate) fn threshold(models: &[&ModelInfo], compact_at: u64) -> u64 {
    let room = |info: &&ModelInfo| info.window.min(info.price_step.unwrap_or(u64::MAX)) / 4 * 3;
    models.iter().map(room).fold(compact_at, u64::min)
}

/// `opened_at` is the history's size when it was fresh. One that opens nearly full is left to grow for a while,
/// since compacting it again would gain nothing.
pub(crate) fn is_full(history: &History, threshold: u64, opened_at: u64) -> bool {
    history.estimated_tokens() > threshold.max(opened_at + threshold / 6)
        || history.image_count() > MAX_IMAGES
        || history.image_bytes() > MAX_IMAGE_BYTES
}

/// A few words before a tool call are a model that has gone on working, and no summary.
pub(crate) fn summary_in(reply: &Unanswered) -> Option<&str> {
    let shortest = if reply.calls.is_empty() {
        1
    } else {
        SHORTEST_SUMMARY_BESIDE_CALLS
    };
    Some(reply.text.trim()).filter(|text| text.len() >= shortest)
}

/// What a fresh conversation learns of the one before it.
#[derive(Clone, Copy)]
pub(crate) enum Handoff<'a> {
    Summary(&'a str),
    /// The history did not fit, so the harness says what it knows itself.
    Salvaged,
    /// Any part of the history may be what a provider objects to.
    Nothing,
}

/// The task, the user's messages and all recorded results are carried over word for word.
pub(crate) fn reopen(
    memory: &Memory,
    last: &Opening,
    step: &str,
    strategy: ContextStrategy,
    handoff: Handoff,
) -> Opening {
    let introduction = match (strategy, handoff) {
        (ContextStrategy::Compact, Handoff::Summary(_)) => {
            "You have been working on this for a while. This is your own summary."
        }
        (ContextStrategy::Reset, Handoff::Summary(_)) => {
            "Another agent began this step, and left you this handoff."
        }
        (_, Handoff::Salvaged | Handoff::Nothing) => {
            "This step is under way, but its history had to be dropped. Look at the state of things first."
        }
    };
    let mut carried = format!("# Where the work stands\n\n{introduction}\n\n");
    match handoff {
        Handoff::Summary(summary) => carried += summary,
        Handoff::Nothing => {}
        // A second failure in a row means that even these few lines did not fit.
        Handoff::Salvaged if memory.barren_conversations > 1 => {}
        Handoff::Salvaged => {
            let earlier = last
                .carried
                .as_deref()
                .map(|carried| excerpt(carried, SALVAGED_BYTES))
                .unwrap_or_default();
            let actions: Vec<&str> = memory.recent_actions.iter().map(String::as_str).collect();
            carried += &format!(
                "{earlier}\n\nThe latest actions were:\n- {}",
                actions.join("\n- ")
            );
        }
    }
    for (heading, lines) in [
        ("Already recorded", &memory.recaps),
        ("Messages from the user", &memory.steering),
    ] {
        if !lines.is_empty() {
            carried += &format!("\n\n## {heading}\n\n{}", lines.join("\n"));
        }
    }
    let name = format!("{step}, conversation {}", memory.conversations + 1);
    Opening {
        name,
        carried: Some(carried),
        ..last.clone()
    }
}
