//! All rounds side by side.

use maud::{Markup, html};
use triyoke_domain::{Direction, Progress, Round, text::headline};

use super::{Links, chart::chart, outcome, tally};

/// The chart, and the same rounds as a table.
pub fn scores(progress: &Progress, links: &dyn Links) -> Markup {
    html! {
        div.scores {
            (chart(&progress.rounds))
            table {
                thead { tr { th { "Round" } th { "Verdict" } th { "Criteria" } th.figure { "Score" } } }
                tbody {
                    @for round in &progress.rounds {
                        tr {
                            th scope="row" { a href=(links.round(&round.name)) { "Round " (round.name) } " " (badges(round, progress)) }
                            td { (outcome(round.verdict.passed)) }
                            td { (tally(&round.verdict)) }
                            td.figure { (score(round)) }
                        }
                    }
                }
            }
        }
    }
}

/// How the app looked in each round.
pub fn gallery(progress: &Progress, links: &dyn Links) -> Markup {
    html! {
        ol.gallery {
            @for round in &progress.rounds {
                @let cited = round.verdict.results.iter().flat_map(|it| &it.evidence).flat_map(|it| &it.screenshots);
                li.delivered[is_delivered(round, progress)] id={ "look-" (round.name) } {
                    @match round.verdict.screenshots.iter().chain(cited).next() {
                        Some(hash) => (links.screenshot(hash, &format!("The app in round {}", round.name))),
                        None => p.shot.none { "No screenshot" },
                    }
                    h3 { a href=(links.round(&round.name)) { "Round " (round.name) } (badges(round, progress)) b { (score(round)) } }
                    p.note { (headline(&round.summary, 160)) }
                }
            }
        }
    }
}

fn badges(round: &Round, progress: &Progress) -> Markup {
    html! {
        @match round.direction {
            Some(Direction::Pivot) => span.tag.pivot { "pivot" },
            Some(Direction::Refine) => span.tag { "refine" },
            None => {}
        }
        @if is_delivered(round, progress) { " " span.tag.solid { "delivered" } }
    }
}

fn is_delivered(round: &Round, progress: &Progress) -> bool {
    progress.verdict().is_some_and(|verdict| std::ptr::eq(verdict, &round.verdict))
}

fn score(round: &Round) -> String {
    let graded = round.verdict.grades.iter().any(|grade| grade.score.is_some());
    if graded { format!("{:.1}", round.verdict.overall_score()) } else { "–".to_owned() }
}
