//! All rounds side by side.

use maud::{Markup, html};
use triyoke_domain::{Direction, Progress, Round, text::headline};
use triyoke_runs::RunDetail;

use super::{Links, chart::chart, outcome, overall_score, tally};

/// The chart, and the same rounds as a table.
pub fn scores(detail: &RunDetail, links: &dyn Links) -> Markup {
    html! {
        div.scores {
            (chart(&detail.artifacts.rounds))
            table {
                thead {
                    tr { th { "Round" } th { "Verdict" } th { "Criteria" } th.figure { "Score" } }
                }
                tbody {
                    @for round in &detail.artifacts.rounds {
                        tr {
                            th scope="row" { (title(round, detail, links)) }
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
pub fn gallery(detail: &RunDetail, links: &dyn Links) -> Markup {
    html! {
        ol.gallery {
            @for round in &detail.artifacts.rounds {
                li.delivered[is_delivered(round, detail)] id={ "look-" (round.name) } {
                    @if let Some(screenshot) = look(round, links) {
                        (screenshot)
                    } @else {
                        p.shot.none { "No screenshot" }
                    }
                    h3 { (title(round, detail, links)) b { (score(round)) } }
                    p.note { (headline(&round.summary, 160)) }
                }
            }
        }
    }
}

/// The round that judged the delivered commit, or else the latest.
pub fn leading_round(progress: &Progress) -> Option<&Round> {
    let head = progress.verdict().map(|verdict| &verdict.commit);
    let mut rounds = progress.rounds.iter();
    let delivered = rounds.rfind(|round| Some(&round.verdict.commit) == head);
    delivered.or(progress.rounds.last())
}

/// The screenshot that stands for a round.
pub fn look(round: &Round, links: &dyn Links) -> Option<Markup> {
    let hash = round.verdict.cover()?;
    Some(links.screenshot(hash, &format!("The app in round {}", round.name)))
}

fn title(round: &Round, detail: &RunDetail, links: &dyn Links) -> Markup {
    html! {
        a href=(links.round(&round.name)) { "Round " (round.name) } " "
        @match round.direction {
            Some(Direction::Pivot) => span.tag.pivot { "pivot" },
            Some(Direction::Refine) => span.tag { "refine" },
            None => {}
        }
        @if is_delivered(round, detail) { " " span.tag.solid { "delivered" } }
    }
}

fn is_delivered(round: &Round, RunDetail { run, artifacts, .. }: &RunDetail) -> bool {
    run.status.is_final()
        && artifacts
            .verdict()
            .is_some_and(|verdict| std::ptr::eq(verdict, &round.verdict))
}

fn score(round: &Round) -> String {
    overall_score(&round.verdict).map_or("–".to_owned(), |score| format!("{score:.1}"))
}
