//! What was to be built.

use maud::{Markup, html};
use triyoke_domain::{Criterion, Progress, Spec};

use crate::markdown;

pub fn spec(spec: &Spec) -> Markup {
    html! {
        div.spec {
            (markdown(&spec.markdown))
            @if !spec.criteria.is_empty() { aside { h3 { "Criteria" } (criteria(&spec.criteria)) } }
        }
    }
}

/// Each sprint, with its contract once that is frozen. Empty if the plan has no sprints.
pub fn contracts(progress: &Progress) -> Markup {
    html! {
        @for sprint in progress.spec.iter().flat_map(|spec| &spec.sprints) {
            article.contract id={ "sprint-" (sprint.id) } {
                header {
                    h3 { code { (sprint.id) } " " (sprint.title) }
                    p { (sprint.goal) }
                    @if !sprint.depends_on.is_empty() {
                        p.quiet { "After " (sprint.depends_on.join(", ")) }
                    }
                }
                div {
                    @if let Some(contract) = progress.contracts.get(&sprint.id) {
                        (markdown(&contract.notes)) (criteria(&contract.criteria))
                    } @else if sprint.criteria.is_empty() {
                        p.quiet { "No contract has been agreed yet." }
                    } @else {
                        p.quiet { "Covers " (sprint.criteria.join(", ")) }
                    }
                }
            }
        }
    }
}

fn criteria(criteria: &[Criterion]) -> Markup {
    html! {
        @for story in criteria.chunk_by(|a, b| a.story == b.story) {
            @if !story[0].story.is_empty() { h4.story { (story[0].story) } }
            ul.criteria {
                @for criterion in story {
                    @let (words, outcomes) = criterion.listed();
                    li {
                        code { (criterion.id) }
                        div {
                            (words) @if !criterion.interface { " " span.tag { "shell" } }
                            @if !outcomes.is_empty() {
                                ol.outcomes aria-label="Outcomes" {
                                    @for outcome in &outcomes { li { (outcome) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
