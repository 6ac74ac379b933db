//! Notices an agent that goes round in circles.

use std::collections::{HashMap, VecDeque};

use triyoke_transcript::{CallResult, ToolCall};

/// How many turns are compared: enough to catch a cycle of several different turns.
const REMEMBERED_TURNS: usize = 8;
const WARN_AT_REPEATS: [u32; 2] = [3, 5];
const STUCK_AT_REPEATS: u32 = 8;
const WARN_EVERY_EDITS: u32 = 12;
/// The time from which a call counts as waiting for something, so that it may well get the same
/// answer twice.
const WAITING_MILLIS: u64 = 4000;

/// What an agent's recent turns have repeated.
#[derive(Default)]
pub(crate) struct LoopWatch {
    recent: VecDeque<blake3::Hash>,
    /// Turns in a row whose calls and results had all been seen shortly before.
    repeats: u32,
    edits: HashMap<String, u32>,
    /// A warning that the last turn has earned, until it is given.
    pub warning: Option<String>,
}

impl LoopWatch {
    pub fn observe(&mut self, calls: &[ToolCall], results: &[CallResult]) {
        self.warning = None;
        self.count_edits(calls);
        if results
            .iter()
            .any(|result| result.millis >= WAITING_MILLIS && !result.is_error)
        {
            return;
        }
        let turn = fingerprint(calls, results);
        self.repeats = if self.recent.contains(&turn) {
            self.repeats + 1
        } else {
            0
        };
        if self.recent.len() == REMEMBERED_TURNS {
            self.recent.pop_front();
        }
        self.recent.push_back(turn);
        if WARN_AT_REPEATS.contains(&self.repeats) {
            self.warning = Some(
                "You are repeating calls and getting the same results. Say what you have learned, then try something \
                 different. If you are waiting for something, wait longer in one call. A conversation that goes on \
                 repeating itself is ended."
                    .to_owned(),
            );
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.repeats >= STUCK_AT_REPEATS
    }

    /// Counts edits in a row. Several edits of one file in one turn are one change, and work on
    /// another file starts the count again.
    fn count_edits(&mut self, calls: &[ToolCall]) {
        let edits = calls
            .iter()
            .filter(|call| matches!(call.name.as_str(), "edit_file" | "write_file"));
        let paths: Vec<&str> = edits
            .filter_map(|call| call.input["path"].as_str())
            .collect();
        if paths.is_empty() {
            return;
        }
        let count = |path: &str| {
            (
                path.to_owned(),
                self.edits.get(path).map_or(1, |count| count + 1),
            )
        };
        self.edits = paths.into_iter().map(count).collect();
        if let Some((path, count)) = self
            .edits
            .iter()
            .filter(|(_, count)| **count % WARN_EVERY_EDITS == 0)
            .min()
        {
            self.warning = Some(format!(
                "You have changed {path} {count} times in a row. If these are attempts at one problem, stop and \
                 reconsider: read the whole file and the whole error, and ask whether the cause lies elsewhere."
            ));
        }
    }
}

fn fingerprint(calls: &[ToolCall], results: &[CallResult]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for (call, result) in calls.iter().zip(results) {
        hasher
            .update(call.name.as_bytes())
            .update(call.input.to_string().as_bytes())
            .update(result.text.as_bytes());
        for image in &result.images {
            hasher.update(image.blob.as_bytes());
        }
    }
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::test_entries::{call, result};

    fn run(watch: &mut LoopWatch, command: &str, result: CallResult) {
        watch.observe(&[call("bash", json!({"command": command}))], &[result]);
    }

    #[test]
    fn a_cycle_of_turns_earns_two_warnings_and_then_counts_as_stuck() {
        let mut watch = LoopWatch::default();
        let mut warned_at = Vec::new();
        for (turn, command) in ["ls", "pwd"].repeat(5).into_iter().enumerate() {
            assert!(!watch.is_stuck());
            run(&mut watch, command, result("same"));
            if watch.warning.is_some() {
                warned_at.push(turn);
            }
        }
        assert_eq!(warned_at, [4, 6]);
        assert!(watch.is_stuck());
    }

    #[test]
    fn new_results_and_long_waits_are_no_repeats() {
        let mut watch = LoopWatch::default();
        for turn in 0..20 {
            run(&mut watch, "date", result(&turn.to_string()));
        }
        assert_eq!(watch.repeats, 0);
        for _ in 0..20 {
            run(
                &mut watch,
                "sleep 5",
                CallResult {
                    millis: WAITING_MILLIS,
                    ..result("")
                },
            );
        }
        assert_eq!(watch.repeats, 0);
    }

    #[test]
    fn many_edits_of_one_file_in_a_row_earn_a_warning() {
        let mut watch = LoopWatch::default();
        let mut edit = |path: &str, number: u32| {
            let call = call("edit_file", json!({"path": path, "new": number}));
            watch.observe(&[call], &[result("ok")]);
            watch.warning.clone()
        };
        edit("app.js", 0);
        edit("other.js", 0);
        for number in 1..WARN_EVERY_EDITS {
            assert_eq!(edit("app.js", number), None);
        }
        let warning = edit("app.js", WARN_EVERY_EDITS).unwrap();
        assert!(warning.contains("app.js 12 times"));
    }
}
