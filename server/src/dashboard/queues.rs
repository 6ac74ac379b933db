//! What each role has to do, and which worker holds which step.

use axum::{extract::State, response::Response};
use futures::future::try_join_all;
use maud::{Markup, html};
use triyoke_domain::{Role, Status};
use triyoke_report::format;
use triyoke_runs::{Filter, RunView, Runs, RunsError, StepPhase, StepView};

use super::{
    page::{Page, Updates},
    run::encoded,
};
use crate::{AppState, Caller, Problem};

/// Of running runs, and of queued ones.
const MAX_RUNS: usize = 100;

/// A tenant sees its own steps. Only an operator sees the demand, which covers all tenants.
pub(super) async fn show(
    State(AppState { runs, .. }): State<AppState>,
    caller: Caller,
) -> Result<Response, Problem> {
    let (running, queued) = tokio::try_join!(
        newest(&runs, &caller, Status::Running),
        newest(&runs, &caller, Status::Queued)
    )?;
    let partial = running.len().max(queued.len()) == MAX_RUNS;
    let mut active = [running, queued].concat();
    active.sort_by(|a, b| (&a.created_at, &a.id).cmp(&(&b.created_at, &b.id)));
    active.dedup_by(|a, b| a.id == b.id);
    let steps = try_join_all(active.iter().map(|run| runs.live_steps(run))).await?;
    let work: Vec<_> = active
        .iter()
        .zip(&steps)
        .flat_map(|(run, steps)| steps.iter().map(move |step| (run, step)))
        .collect();
    let demand = try_join_all(Role::ALL.map(|role| runs.demand(role))).await?;
    let content = html! {
        h1 { "Queues and workers" }
        p.reason {
            "A worker is listed while it holds a step."
            @if partial { " Steps are those of the newest " (MAX_RUNS) " running and queued runs." }
        }
        div #queues {
            @for (role, demand) in Role::ALL.into_iter().zip(demand) {
                (queue(role, caller.grant.operator.then_some(demand), &work))
            }
        }
    };
    Ok(Page {
        caller: &caller,
        section: "/queues",
        title: "Queues",
        updates: Updates::Regularly,
    }
    .around(content))
}

async fn newest(runs: &Runs, caller: &Caller, status: Status) -> Result<Vec<RunView>, RunsError> {
    let filter = Filter {
        tenant: caller.scope().map(str::to_owned),
        status: Some(status),
        ..Filter::default()
    };
    Ok(runs.list(&filter, None, MAX_RUNS).await?.runs)
}

fn queue(role: Role, demand: Option<u64>, work: &[(&RunView, &StepView)]) -> Markup {
    let own = work
        .iter()
        .copied()
        .filter(|(_, step)| step.role == Some(role));
    let (mut held, waiting): (Vec<_>, Vec<_>) =
        own.partition(|(_, step)| step.phase == StepPhase::Running);
    held.sort_by_key(|(_, step)| &step.worker);
    html! {
        section class=(role) {
            h2.role { (role) }
            dl.facts {
                @if let Some(demand) = demand { div { dt { "Demand" } dd { b { (demand) } } } }
                div { dt { "At work" } dd { b { (held.len()) } } }
                div { dt { "Waiting" } dd { b { (waiting.len()) } } }
            }
            @for worker in held.chunk_by(|a, b| a.1.worker == b.1.worker) {
                h3.story { "Worker " code { (worker[0].1.worker.as_deref().unwrap_or("")) } }
                (steps(worker))
            }
            @if !waiting.is_empty() { h3.story { "Waiting" } (steps(&waiting)) }
        }
    }
}

fn steps(work: &[(&RunView, &StepView)]) -> Markup {
    html! {
        ul {
            @for (run, step) in work {
                li id={ "held-" (run.id) "-" (step.name) } {
                    a href={ "/runs/" (run.id) "/steps/" (encoded(&step.name)) } {
                        b { (step.name) }
                    }
                    @if step.phase == StepPhase::Running {
                        span.figure { (format::duration(step.seconds)) }
                    }
                    a.quiet href={ "/runs/" (run.id) } { (run.title) }
                }
            }
        }
    }
}
