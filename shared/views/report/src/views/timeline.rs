//! The steps of a run: drawn on one lane for each role, and listed with their time and cost.

use maud::{Markup, html};
use triyoke_domain::{Role, Status, text::counted};
use triyoke_runs::{RunDetail, StepPhase, StepView};

use super::{Links, percent, step_link};
use crate::format;

const LANE_HEIGHT: f64 = 34.0;
const BAR_HEIGHT: f64 = 20.0;
const NARROWEST_BAR: f64 = 0.004;
/// Bars that overlap by no more than this count as one after the other.
const OVERLAP_SECONDS: f64 = 0.002;

/// One step on its lane. The axis is in seconds, and leaves out the times when no step was at work,
/// such as a night's wait for approval.
struct Bar<'a> {
    step: &'a StepView,
    role: Role,
    from: f64,
    to: f64,
}

pub fn timeline(RunDetail { run, steps, .. }: &RunDetail, links: &dyn Links) -> Markup {
    html! {
        (lanes(&bars(steps)))
        ol.steps { @for step in steps { (row(step, run.status, links)) } }
    }
}

fn bars(steps: &[StepView]) -> Vec<Bar<'_>> {
    let mut bars: Vec<Bar> = steps.iter().filter_map(Bar::of).collect();
    bars.sort_by(|a, b| a.from.total_cmp(&b.from));
    let mut idle = 0.0;
    let mut busy_until = 0.0_f64;
    for bar in &mut bars {
        idle += (bar.from - busy_until).max(0.0);
        busy_until = busy_until.max(bar.to);
        bar.from -= idle;
        bar.to -= idle;
    }
    bars
}

/// Each bar's row within its lane: the first that is free when it starts.
fn rows(bars: &[&Bar]) -> Vec<usize> {
    let mut free_from: Vec<f64> = Vec::new();
    let mut rows = Vec::new();
    for bar in bars {
        let row = free_from
            .iter()
            .position(|free| *free <= bar.from + OVERLAP_SECONDS)
            .unwrap_or(free_from.len());
        free_from.resize(free_from.len().max(row + 1), 0.0);
        free_from[row] = bar.to;
        rows.push(row);
    }
    rows
}

fn lanes(bars: &[Bar]) -> Markup {
    let span = bars.iter().map(|bar| bar.to).fold(0.001, f64::max);
    html! {
        div.lanes aria-hidden="true" {
            @for role in Role::ALL {
                span class={ "role " (role) } { (role) }
                (lane(role, &bars.iter().filter(|bar| bar.role == role).collect::<Vec<_>>(), span))
            }
            span.axis { span { "0" } span { (format::duration(span)) " at work" } }
        }
    }
}

fn lane(role: Role, bars: &[&Bar], span: f64) -> Markup {
    let rows = rows(bars);
    let alone = |bar: &Bar| {
        bars.iter()
            .filter(|other| {
                other.from + OVERLAP_SECONDS < bar.to && bar.from + OVERLAP_SECONDS < other.to
            })
            .count()
            < 2
    };
    let depth = rows.iter().max().map_or(1, |last| last + 1) as f64;
    html! {
        svg class=(role) height=(LANE_HEIGHT) {
            line x1="0" x2="100%" y1="50%" y2="50%" {}
            @for (bar, row) in bars.iter().zip(rows) {
                @let row = if alone(bar) { 0 } else { row };
                @let height = if alone(bar) { BAR_HEIGHT } else { BAR_HEIGHT / depth };
                @let width = ((bar.to - bar.from) / span).max(NARROWEST_BAR);
                rect.running[bar.step.phase == StepPhase::Running] rx="3" height=(height)
                    width=(percent(width))
                    x=(percent((bar.from / span).min(1.0 - width)))
                    y=((LANE_HEIGHT - BAR_HEIGHT) / 2.0 + row as f64 * height) {
                    title { (bar.step.name) ", " (format::duration(bar.step.seconds)) }
                }
            }
        }
    }
}

fn row(step: &StepView, status: Status, links: &dyn Links) -> Markup {
    let role = step.role.map_or("person", Role::as_str);
    let is_running = step.phase == StepPhase::Running;
    let is_queued = step.phase == StepPhase::Queued;
    html! {
        li id={ "step-" (step.name) } class=(role) {
            span.rail.running[is_running].queued[is_queued] role="img" aria-label=(role) {}
            span.name {
                @if step.role.is_some() { (step_link(&step.name, links)) } @else { (step.name) }
            }
            span.gist {
                @match step.phase {
                    StepPhase::Queued if status == Status::Paused => i {
                        "waiting for the run to resume"
                    },
                    StepPhase::Queued => i { "waiting for a worker" },
                    StepPhase::Running => i {
                        "at work on " (step.worker.as_deref().unwrap_or("a worker"))
                    },
                    StepPhase::Ended | StepPhase::Stopped =>
                        (step.summary.as_deref().unwrap_or("")),
                }
            }
            span.figures {
                @if step.started_at.is_some() {
                    span { (format::duration(step.seconds)) }
                    span { (counted(step.turns as usize, "turn")) }
                    span { (format::dollars(step.cost_usd)) }
                }
            }
        }
    }
}

impl<'a> Bar<'a> {
    fn of(step: &'a StepView) -> Option<Self> {
        let from = format::timestamp(step.started_at.as_ref()?).as_millisecond() as f64 / 1e3;
        Some(Self {
            step,
            role: step.role?,
            from,
            to: from + step.seconds,
        })
    }
}

#[cfg(test)]
mod tests {
    use triyoke_runs::Tokens;

    use super::*;

    fn step(started_at: &str, seconds: f64) -> StepView {
        StepView {
            name: "evaluate-1".to_owned(),
            role: Some(Role::Evaluator),
            phase: StepPhase::Ended,
            worker: None,
            summary: None,
            started_at: Some(format!("2027-01-01T{started_at}Z")),
            seconds,
            turns: 0,
            cost_usd: None,
            tokens: Tokens {
                input: 0,
                cache_read: 0,
                cache_write: 0,
                output: 0,
                cache_share: 0.0,
            },
        }
    }

    #[test]
    fn idle_time_is_left_out_and_steps_side_by_side_get_their_own_rows() {
        let steps = [
            step("01:00:00", 60.0),
            step("09:00:10", 5.0),
            step("09:00:00", 30.0),
        ];
        let bars = bars(&steps);
        let spans: Vec<_> = bars.iter().map(|bar| (bar.from, bar.to)).collect();
        assert_eq!(spans, [(0.0, 60.0), (60.0, 90.0), (70.0, 75.0)]);
        assert_eq!(rows(&bars.iter().collect::<Vec<_>>()), [0, 0, 1]);
    }
}
