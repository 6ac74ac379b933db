//! What an analysis found.

use maud::{Markup, html};
use triyoke_domain::{Cause, Citation};

/// Gravest first. `address` is where a cited turn can be read.
pub fn causes(causes: &[Cause], address: impl Fn(&Citation) -> String) -> Markup {
    html! {
        @for (rank, cause) in (1..).zip(causes) {
            article.cause id={ "cause-" (rank) } {
                h3 { (rank) ". " (cause.title) }
                p { (cause.explanation) }
                p { b { "Change: " } (cause.change) }
                p.byline { @for turn in &cause.turns { a href=(address(turn)) { (turn) } } }
            }
        }
    }
}
