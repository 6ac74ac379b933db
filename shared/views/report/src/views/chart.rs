//! Scores across rounds, as a line for each rubric line and one for their weighted mean.

use maud::{Markup, html};
use triyoke_domain::{Round, Verdict};

use super::{overall_score, percent};
use crate::format;

const TOP: f64 = 22.0;
const POINT_HEIGHT: f64 = 22.0;
const MAX_LABELS: usize = 8;
const COLOURS: usize = 6;

/// Empty if no round was graded.
pub(super) fn chart(rounds: &[Round]) -> Markup {
    let grades = || rounds.iter().flat_map(|round| &round.verdict.grades);
    let Some(first) = grades().next() else {
        return html! {};
    };
    let mut names: Vec<&str> = Vec::new();
    for grade in grades() {
        if !names.contains(&grade.name.as_str()) {
            names.push(&grade.name);
        }
    }
    let threshold = grades()
        .all(|grade| grade.threshold == first.threshold)
        .then_some(first.threshold);
    let score = |verdict: &Verdict, name: &str| {
        verdict
            .grades
            .iter()
            .find(|grade| grade.name == name)?
            .score
    };
    html! {
        figure.chart {
            svg role="img" aria-label="Scores in each round, from 0 to 10" height=(y(0.0) + 28.0) {
                (axes(rounds))
                @if let Some(threshold) = threshold {
                    line.threshold x1="24" x2="100%" y1=(y(threshold)) y2=(y(threshold)) {}
                }
                @for (index, name) in names.iter().enumerate() {
                    g class={ "series-" (index % COLOURS) } {
                        (series(rounds, name, false, |verdict| score(verdict, name)))
                    }
                }
                g.overall { (series(rounds, "overall", true, overall_score)) }
            }
            figcaption {
                span.overall { "overall" }
                @for (index, name) in names.iter().enumerate() {
                    span class={ "series-" (index % COLOURS) } { (format::words(name)) }
                }
                @if let Some(threshold) = threshold { span.threshold { "needs " (threshold) } }
            }
        }
    }
}

fn axes(rounds: &[Round]) -> Markup {
    let label_every = rounds.len().div_ceil(MAX_LABELS);
    html! {
        @for level in (0..=10).step_by(2).map(f64::from) {
            line.grid x1="24" x2="100%" y1=(y(level)) y2=(y(level)) {}
            text x="16" y=(y(level) + 4.0) text-anchor="end" { (level) }
        }
        @for (index, round) in rounds.iter().enumerate().step_by(label_every) {
            text x=(x(index, rounds)) y=(y(0.0) + 20.0) text-anchor="middle" { (round.name) }
        }
    }
}

/// A round with no score, as when the app did not start, has no point.
fn series(
    rounds: &[Round],
    name: &str,
    bold: bool,
    score: impl Fn(&Verdict) -> Option<f64>,
) -> Markup {
    let points: Vec<_> = rounds
        .iter()
        .enumerate()
        .filter_map(|(index, round)| Some((index, score(&round.verdict)?)))
        .collect();
    html! {
        @for pair in points.windows(2) {
            line x1=(x(pair[0].0, rounds)) y1=(y(pair[0].1)) x2=(x(pair[1].0, rounds))
                y2=(y(pair[1].1)) {}
        }
        @for (index, score) in points {
            circle cx=(x(index, rounds)) cy=(y(score)) r=(if bold { 5 } else { 3 }) {
                title {
                    (format!("{}, round {}: {score:.1}", format::words(name), rounds[index].name))
                }
            }
        }
    }
}

fn x(index: usize, rounds: &[Round]) -> String {
    let share = if rounds.len() > 1 {
        index as f64 / (rounds.len() - 1) as f64
    } else {
        0.5
    };
    percent(0.13 + 0.8 * share)
}

fn y(score: f64) -> f64 {
    (TOP + (10.0 - score) * POINT_HEIGHT).round()
}
