//! Shows a run's events as they happen: live lines on a terminal, and plain ones elsewhere.

mod delivery;

use std::{collections::HashMap, time::Duration};

pub use delivery::{await_delivery, follow_to_delivery};
use futures::StreamExt;
use indicatif::ProgressBar;
use triyoke_client::RunService;
use triyoke_domain::{Event, EventKind, Millis, Role, RunId, Status, text::headline};
use triyoke_runs::{RunView, now};

use crate::{
    describe::{clock, cost, mark},
    exit::Result,
    terminal::{self, note},
};

/// How long to wait for an event after a pause, before taking the run to be paused still.
const QUIET: Duration = Duration::from_millis(250);
const EVENTS_AT_ONCE: usize = 500;
const STEP_LINE: &str = "{spinner:.cyan} {prefix:.bold}  {wide_msg} {elapsed:>4.dim}";
const RUN_LINE: &str = "  {elapsed_precise:.dim}  {wide_msg:.dim}";

/// Shows events from position `from` on, until the run ends or only a person can make it go on.
pub async fn follow(service: &dyn RunService, id: &RunId, from: u64) -> Result<RunView> {
    let mut screen = Screen::new(service.view(id).await?, from);
    let mut batches = service.follow(id, from).ready_chunks(EVENTS_AT_ONCE);
    loop {
        tokio::select! {
            next = batches.next() => {
                let Some(batch) = next else { return Ok(service.view(id).await?) };
                screen.show(batch.iter().flatten().map(|(_, event)| event));
                batch.into_iter().try_for_each(|read| read.map(drop))?;
            }
            () = tokio::time::sleep(QUIET), if screen.may_be_paused => {
                let run = service.view(id).await?;
                match &run.wakes_at {
                    Some(at) => note(format!("Waiting. The run goes on by itself at {at:.19} UTC.")),
                    None if run.status == Status::Paused => return Ok(run),
                    None => {}
                }
                screen.may_be_paused = false;
            }
        }
    }
}

/// What is on the screen of one run.
struct Screen {
    run: RunView,
    /// How long the run had worked before the first event that is shown.
    earlier: Duration,
    first_event: Option<Millis>,
    /// By the last status that was shown, or for lack of one.
    may_be_paused: bool,
    total: ProgressBar,
    steps: HashMap<String, ProgressBar>,
}

impl Screen {
    fn new(mut run: RunView, from: u64) -> Self {
        let worked = Duration::try_from_secs_f64(run.running_seconds).unwrap_or_default();
        if from == 0 {
            run.cost_usd = run.cost_usd.map(|_| 0.0);
            run.rounds = 0;
        }
        let earlier = if from == 0 { Duration::ZERO } else { worked };
        let total = terminal::live_line(RUN_LINE, worked);
        let screen = Self {
            run,
            earlier,
            first_event: None,
            may_be_paused: true,
            total,
            steps: HashMap::new(),
        };
        screen.show_total();
        screen
    }

    /// Shows events that came together, in one write.
    fn show<'a>(&mut self, events: impl Iterator<Item = &'a Event>) {
        let mut lines = Vec::new();
        for event in events {
            lines.extend(self.timed_line(event));
        }
        if !lines.is_empty() {
            note(lines.join("\n"));
        }
        self.show_total();
    }

    fn timed_line(&mut self, &Event { at, ref kind }: &Event) -> Option<String> {
        let since_first = millis(at - *self.first_event.get_or_insert(at));
        let line = self.apply(kind, at)?;
        let time = clock((self.earlier + since_first).as_secs_f64());
        Some(format!(
            "{time:>7}  {:>8}  {}",
            cost(&self.run.model, self.run.cost_usd),
            headline(&line, 600)
        ))
    }

    /// Updates the live lines. Returns the line that stays on the screen, if the event deserves
    /// one.
    fn apply(&mut self, event: &EventKind, at: Millis) -> Option<String> {
        if let EventKind::Status { status, .. } = event {
            self.may_be_paused = *status == Status::Paused;
        }
        match event {
            EventKind::Status {
                status: Status::Paused,
                reason,
            } => {
                self.steps.clear();
                Some(format!("paused: {}", reason.as_deref().unwrap_or_default()))
            }
            EventKind::Status { .. } => None,
            EventKind::StepStarted { step, role, .. } => {
                self.show_action(step, *role, "starting", at)
            }
            EventKind::Action {
                step,
                role,
                action,
                cost_usd,
            } => {
                self.run.cost_usd = *cost_usd;
                self.show_action(step, *role, action, at)
            }
            EventKind::Notice { step, text } => Some(format!("{step}: {text}")),
            EventKind::StepFinished { step, summary } => {
                self.steps.remove(step);
                Some(format!("{step} finished: {summary}"))
            }
            EventKind::Round {
                round,
                passed,
                summary,
                ..
            } => {
                self.run.rounds += 1;
                Some(format!(
                    "{} round {round} {}: {summary}",
                    mark(*passed),
                    if *passed { "passed" } else { "failed" }
                ))
            }
            EventKind::Steered { message } => Some(format!("message for the agents: {message}")),
        }
    }

    fn show_action(&mut self, step: &str, role: Role, action: &str, at: Millis) -> Option<String> {
        let name = headline(&format!("{role} {step}"), 60);
        if !terminal::is_live() {
            return Some(format!("{name}: {action}"));
        }
        let line = || terminal::live_line(STEP_LINE, millis(now() - at)).with_prefix(name);
        self.steps
            .entry(step.to_owned())
            .or_insert_with(line)
            .set_message(headline(action, 200));
        None
    }

    fn show_total(&self) {
        let RunView {
            id,
            model,
            cost_usd,
            rounds,
            ..
        } = &self.run;
        self.total.set_message(format!(
            "run {id} · round {} · cost {}",
            rounds + 1,
            cost(model, *cost_usd)
        ));
    }
}

fn millis(span: Millis) -> Duration {
    Duration::from_millis(span.try_into().unwrap_or(0))
}
