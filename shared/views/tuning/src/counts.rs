//! What a run's transcripts show without a model: errors, loops, cache misses, and where time and
//! money went.

use std::collections::BTreeMap;

use serde::Serialize;
use triyoke_domain::{Citation, Role, RunId, Spend, Status, text::headline};
use triyoke_runs::{RunDetail, StepView};
use triyoke_transcript::{Entry, Exchange, NoteKind, threads};

/// Providers cache no shorter prompt, so a miss below this says nothing.
const SHORTEST_CACHED_PROMPT: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Counts {
    pub run: RunId,
    pub status: Status,
    pub roles: BTreeMap<Role, RoleCounts>,
    pub tools: BTreeMap<String, ToolCounts>,
    /// Turns after which the agent was warned that it was repeating itself.
    pub loops: Vec<Citation>,
    /// Turns that read less than half of the previous turn's prompt from the cache.
    pub cache_misses: Vec<Citation>,
    pub compactions: usize,
    pub takeovers: usize,
}

/// One role's turns, cost and time. Steps that ran side by side each count in full.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RoleCounts {
    pub turns: usize,
    pub cost_usd: Option<f64>,
    pub model_seconds: f64,
    pub tool_seconds: f64,
    /// Sandboxes, set-up, checks and waiting.
    pub other_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolCounts {
    pub calls: usize,
    pub errors: usize,
    pub seconds: f64,
    pub first_error: Option<(Citation, String)>,
}

impl Counts {
    pub fn new(detail: &RunDetail) -> Self {
        Self {
            run: detail.run.id.clone(),
            status: detail.run.status,
            roles: BTreeMap::new(),
            tools: BTreeMap::new(),
            loops: Vec::new(),
            cache_misses: Vec::new(),
            compactions: 0,
            takeovers: 0,
        }
    }

    pub fn add_step(&mut self, step: &StepView, entries: &[Entry]) {
        let Some(role) = step.role else { return };
        let threads = threads(entries);
        self.compactions += threads.len().saturating_sub(1);
        for thread in &threads {
            for exchange in &thread.turns {
                self.add_turn(step, exchange);
            }
            let missed = thread
                .turns
                .windows(2)
                .filter(|pair| missed_cache(pair[0].turn.spend, pair[1].turn.spend));
            let missed: Vec<Citation> = missed.map(|pair| self.cite(step, &pair[1])).collect();
            self.cache_misses.extend(missed);
        }
        let turns = || threads.iter().flat_map(|thread| &thread.turns);
        let model = seconds(turns().map(|it| it.turn.millis).sum());
        let tools = seconds(
            turns()
                .flat_map(|it| &it.results)
                .map(|result| result.millis)
                .sum(),
        );
        let own = self.roles.entry(role).or_insert(RoleCounts {
            cost_usd: Some(0.0),
            ..RoleCounts::default()
        });
        own.turns += turns().count();
        own.cost_usd = own
            .cost_usd
            .zip(step.cost_usd)
            .map(|(so_far, more)| so_far + more);
        own.model_seconds += model;
        own.tool_seconds += tools;
        own.other_seconds += (step.seconds - model - tools).max(0.0);
    }

    fn add_turn(&mut self, step: &StepView, exchange: &Exchange) {
        let here = self.cite(step, exchange);
        let noted = |kind| exchange.notes.iter().any(|note| note.kind == kind);
        self.loops
            .extend(noted(NoteKind::Loop).then(|| here.clone()));
        self.takeovers += usize::from(noted(NoteKind::Resumed));
        for (call, result) in exchange.calls() {
            let tool = self.tools.entry(headline(&call.name, 40)).or_default();
            tool.calls += 1;
            tool.seconds += seconds(result.map_or(0, |result| result.millis));
            if let Some(failed) = result.filter(|result| result.is_error) {
                tool.errors += 1;
                tool.first_error
                    .get_or_insert_with(|| (here.clone(), headline(&failed.text, 80)));
            }
        }
    }

    fn cite(&self, step: &StepView, exchange: &Exchange) -> Citation {
        Citation {
            run: self.run.clone(),
            step: step.name.clone(),
            turn: exchange.number,
        }
    }
}

fn missed_cache(previous: Spend, next: Spend) -> bool {
    let cacheable = previous.input + previous.cache_read + previous.cache_write;
    cacheable >= SHORTEST_CACHED_PROMPT && next.cache_read < cacheable / 2
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1e3
}
