//! What surrounds each page of a run: its heading, its controls and its tabs.

use axum::response::Response;
use maud::{Markup, html};
use triyoke_domain::{Delivery, Mode};
use triyoke_report::views::{self, Links};
use triyoke_runs::RunDetail;

use super::{
    controls,
    page::{Page, Updates},
    run::{RunPage, Tab},
};

impl RunPage {
    pub fn around(&self, tab: Tab, content: Markup) -> Response {
        let run = &self.detail.run;
        let updates = self.updates(tab);
        let content = html! {
            header #run {
                div { (views::heading(run)) }
                div #controls { @if self.may_write() { (controls::buttons(self)) } }
                @if tab == Tab::Timeline && self.has_showcase() { (self.showcase()) }
                (views::facts(&self.detail))
            }
            div #standing role="status" {
                (controls::status_notice(self, tab)) (views::delivery(run))
            }
            (self.tabs(tab))
            div #tab { (content) }
        };
        let title = format!("{} · {}", run.status, run.title);
        Page {
            caller: &self.caller,
            section: "/",
            title: &title,
            updates,
        }
        .around(content)
    }

    fn updates(&self, tab: Tab) -> Updates {
        let run = &self.detail.run;
        if tab == Tab::Changes {
            // A diff takes git to make, and does not change once it is there.
            Updates::Never
        } else if !run.status.is_final() {
            Updates::Following(format!("/v1/runs/{}/events?from={}", run.id, self.events))
        } else if run.delivery.as_ref().is_some_and(Delivery::is_under_way) {
            Updates::Regularly
        } else {
            Updates::Never
        }
    }

    fn tabs(&self, current: Tab) -> Markup {
        let RunDetail {
            run,
            artifacts,
            steps,
            ..
        } = &self.detail;
        let latest = steps
            .iter()
            .rfind(|step| step.role.is_some() && step.started_at.is_some());
        let has_gallery = run.mode == Mode::Design
            || artifacts
                .rounds
                .iter()
                .any(|it| it.verdict.cover().is_some());
        let has_app = run.mode != Mode::Analyze;
        let tabs = [
            (Tab::Timeline, "timeline", Some(self.address(""))),
            (Tab::Spec, "spec", Some(self.address("/spec"))),
            (
                Tab::Verdict,
                "verdict",
                (has_app && run.mode != Mode::Solo).then(|| self.address("/verdict")),
            ),
            (
                Tab::Gallery,
                "gallery",
                has_gallery.then(|| self.address("/gallery")),
            ),
            (
                Tab::Changes,
                "changes",
                has_app.then(|| self.address("/changes")),
            ),
            (
                Tab::Transcripts,
                "transcripts",
                latest.and_then(|step| self.step(&step.name)),
            ),
        ];
        html! {
            nav #tabs.tabs aria-label="This run" {
                @for (tab, name, address) in tabs {
                    @if let Some(address) = address {
                        a id={ "tab-" (name) } href=(address)
                            aria-current=[(tab == current).then_some("page")] { (name) }
                    }
                }
            }
        }
    }
}
