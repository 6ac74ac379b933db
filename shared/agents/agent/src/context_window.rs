//! Decides when a history must give way to a fresh one, and what the fresh one opens with.

use triyoke_domain::{ContextStrategy, text::excerpt};
use triyoke_model::{History, ModelInfo};
use triyoke_transcript::Opening;

use crate::memory::Memory;

/// The most images in a history, and their size: below the strictest provider's limits of 100
/// images and 32 MB a request.
const MAX_IMAGES: u64 = 80;
const MAX_IMAGE_BYTES: u64 = 20 << 20;
const SALVAGED_BYTES: usize = 4000;

/// The prompt size at which to ask for a summary. It leaves room for one more turn and for the
/// summary itself.
pub(crate) fn threshold(models: &[&ModelInfo], compact_at: u64) -> u64 {
    let room = |info: &&ModelInfo| info.window.min(info.price_step.unwrap_or(u64::MAX)) / 4 * 3;
    models.iter().map(room).fold(compact_at, u64::min)
}

/// Whether it is time for a summary. `opened_at` is the history's size when it was fresh. One that
/// opens nearly full is left to grow for a while, since compacting it again would gain nothing.
pub(crate) fn is_full(history: &History, threshold: u64, opened_at: u64) -> bool {
    history.estimated_tokens() > threshold.max(opened_at + threshold / 6)
        || history.image_count() > MAX_IMAGES
        || history.image_bytes() > MAX_IMAGE_BYTES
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

/// The opening of a fresh conversation. The task, the user's messages and all recorded results are
/// carried over word for word.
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
        Handoff::Salvaged if memory.openings_without_work > 1 => {}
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

#[cfg(test)]
mod tests {
    use serde_json::json;
    use triyoke_model::{Effort, Protocol, Thinking};
    use triyoke_transcript::{CallResult, Fact, NoteKind};

    use super::*;
    use crate::test_entries::*;

    fn model(window: u64, price_step: Option<u64>) -> ModelInfo {
        ModelInfo {
            provider: "local".into(),
            name: "model".into(),
            protocol: Protocol::Anthropic,
            price: None,
            self_hosted: true,
            window,
            max_output: 1000,
            price_step,
            thinking: Thinking::None,
            max_effort: Effort::High,
            images: false,
            caches_for_an_hour: false,
        }
    }

    fn after_some_work() -> Memory {
        let fact = Fact::Recorded {
            recap: "C1 passed".into(),
            value: json!([]),
        };
        let mut memory = Memory::default();
        memory.absorb(&opened());
        memory.absorb(&replied("", vec![call("bash", json!({"command": "make"}))]));
        memory.absorb(&answered(CallResult {
            fact: Some(fact),
            ..result("ok")
        }));
        memory.absorb(&noted(NoteKind::Steering, "Make it blue."));
        memory
    }

    fn reopened(memory: &Memory, handoff: Handoff) -> Opening {
        reopen(
            memory,
            &opening(),
            "build-1",
            ContextStrategy::Compact,
            handoff,
        )
    }

    #[test]
    fn the_threshold_follows_the_tightest_of_windows_price_steps_and_the_setting() {
        let large = model(1000, None);
        assert_eq!(threshold(&[&large], 5000), 750);
        assert_eq!(threshold(&[&large], 500), 500);
        assert_eq!(threshold(&[&large, &model(400, None)], 5000), 300);
        assert_eq!(threshold(&[&model(1000, Some(200))], 5000), 150);
    }

    #[test]
    fn a_history_that_opened_nearly_full_may_grow_for_a_while() {
        let history = History::new("word ".repeat(1000), Vec::new());
        let size = history.estimated_tokens();
        assert!(!is_full(&history, size, 0));
        assert!(is_full(&history, size - 1, 0));
        assert!(!is_full(&history, size - 1, size));
    }

    #[test]
    fn every_handoff_carries_the_task_the_results_and_the_users_messages() {
        let memory = after_some_work();
        for handoff in [
            Handoff::Summary("Half done."),
            Handoff::Salvaged,
            Handoff::Nothing,
        ] {
            let fresh = reopened(&memory, handoff);
            assert_eq!(fresh.task, opening().task);
            assert_eq!(fresh.name, "build-1, conversation 2");
            let carried = fresh.carried.unwrap();
            assert!(carried.contains("C1 passed") && carried.contains("Make it blue."));
        }
    }

    #[test]
    fn the_latest_actions_are_salvaged_until_they_have_failed_to_fit() {
        let names_actions = |memory: &Memory, handoff| {
            reopened(memory, handoff)
                .carried
                .unwrap()
                .contains("bash make")
        };
        let mut memory = after_some_work();
        assert!(names_actions(&memory, Handoff::Salvaged));
        assert!(!names_actions(&memory, Handoff::Nothing));
        memory.absorb(&opened());
        memory.absorb(&opened());
        assert!(!names_actions(&memory, Handoff::Salvaged));
    }
}
