//! What a run is, and how it stands.

use maud::{Markup, html};
use triyoke_domain::{Delivery, Status, text::counted};
use triyoke_runs::{RunDetail, RunView};

use super::overall_score;
use crate::format;

/// Three arms, one for each role, joined in the middle.
pub fn logo() -> Markup {
    html! {
        svg.logo viewBox="0 0 24 24" aria-hidden="true" {
            path.planner d="M3.5 4 9.6 9.7" {}
            path.generator d="M20.5 4 14.4 9.7" {}
            path.evaluator d="M12 14v7.5" {}
        }
    }
}

pub fn status(status: Status) -> Markup {
    html! { span class={ "mark " (status) } { (status) } }
}

/// In UTC, for a script to turn into local time where there is one.
pub fn moment(rfc3339: &str) -> Markup {
    html! { time datetime=(rfc3339) { (format::timestamp(rfc3339).strftime("%b %-d, %H:%M UTC")) } }
}

pub fn heading(run: &RunView) -> Markup {
    html! {
        p.byline {
            (status(run.status))
            span { (run.mode) }
            span { (run.model) }
            (moment(&run.created_at))
            code { (run.id) }
            @for (key, value) in &run.labels { span.tag { (key) "=" (value) } }
        }
        h1 { (run.title) }
    }
}

/// Where the app was pushed, or why it was not.
pub fn delivery(run: &RunView) -> Markup {
    html! {
        @match &run.delivery {
            Some(Delivery::Delivered { remote, branch, pull_request: Some(url) })
                if url.starts_with("https://") => {
                p.reason #delivery {
                    "Delivered to " (remote) " as " (branch) ", with the pull request "
                    a href=(url) { (url) }
                }
            }
            Some(delivery) => p.reason #delivery { (delivery) },
            None => {}
        }
    }
}

/// While the latest commit awaits its verdict, the criteria and the score name the round that they
/// are from.
pub fn facts(RunDetail { run, artifacts, .. }: &RunDetail) -> Markup {
    let earlier = artifacts
        .rounds
        .last()
        .filter(|_| artifacts.verdict().is_none());
    let verdict = artifacts.verdict().or(earlier.map(|round| &round.verdict));
    let when = earlier.map(|round| format!(" in round {}", round.name));
    let tokens =
        run.tokens.input + run.tokens.cache_read + run.tokens.cache_write + run.tokens.output;
    let fact = |name: &str, figure: String, rest: String| {
        html! { div { dt { (name) } dd { b { (figure) } " " (rest) } } }
    };
    html! {
        dl.facts {
            @if let Some(verdict) = verdict.filter(|verdict| !verdict.results.is_empty()) {
                @let passed = verdict.results.iter().filter(|result| result.passed()).count();
                @let rest = format!("of {}{}", verdict.results.len(), when.as_deref().unwrap_or(" passed"));
                (fact("Criteria", passed.to_string(), rest))
            }
            @if let Some(score) = verdict.and_then(overall_score) {
                (fact("Score", format!("{score:.1}"), format!("of 10{}", when.unwrap_or_default())))
            }
            (fact("Cost", format::dollars(run.cost_usd), format!("of {}", format::dollars(Some(run.max_usd)))))
            (fact("Time", format::duration(run.running_seconds), counted(run.turns as usize, "turn")))
            @let cached = format!("{:.0}% cached", run.tokens.cache_share * 100.0);
            (fact("Tokens", format::tokens(tokens), cached))
        }
    }
}
