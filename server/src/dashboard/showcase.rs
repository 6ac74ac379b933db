//! What an ended run opens with: its app, a way to try it, and a way to ask for a change.

use maud::{Markup, html};
use triyoke_report::views::{self, Links};

use super::{run::RunPage, submit, try_it};
use crate::previews;

impl RunPage {
    pub fn has_showcase(&self) -> bool {
        self.detail.run.status.is_final() && self.detail.artifacts.head.is_some()
    }

    /// Whether the caller can start this run's app.
    pub fn may_try(&self) -> bool {
        let head = self.detail.artifacts.head.as_ref();
        self.has_previews
            && self.may_write()
            && previews::offered(self.detail.run.status, head).is_some()
    }

    pub fn showcase(&self) -> Markup {
        let id = &self.detail.run.id;
        let picture = self.picture();
        html! {
            @if picture.is_some() || self.may_write() {
                section.showcase id={ "showcase-" (id) } aria-label="The app" {
                    @if let Some(picture) = picture { (picture) }
                    @if self.may_write() {
                        div {
                            @if self.may_try() {
                                div.offer {
                                    (try_it::buttons(id, self.is_awake))
                                    p.quiet { "It runs in a sandbox, and forgets what you enter when it sleeps." }
                                }
                            }
                            (submit::continue_form(&self.detail))
                        }
                    }
                }
            }
        }
    }

    /// The app as it was last judged.
    pub fn picture(&self) -> Option<Markup> {
        let round = views::leading_round(&self.detail.artifacts)?;
        Some(html! {
            figure #latest {
                (views::look(round, self)?)
                figcaption.byline {
                    a href=(self.round(&round.name)) { "As judged in round " (round.name) }
                }
            }
        })
    }
}
