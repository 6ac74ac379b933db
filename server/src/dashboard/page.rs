//! What surrounds every page.

use axum::{
    body::to_bytes,
    extract::Request,
    http::header::{ACCEPT, CONTENT_SECURITY_POLICY},
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use triyoke_client::wire;
use triyoke_report::views;

use super::assets;
use crate::Caller;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const MAX_PROBLEM_BYTES: usize = 16 << 10;

pub(super) struct Page<'a> {
    pub caller: &'a Caller,
    /// The entry of the main navigation that the page belongs to.
    pub section: &'static str,
    pub title: &'a str,
    pub updates: Updates,
}

/// When the script asks for the page again.
pub(super) enum Updates {
    Never,
    Regularly,
    /// Regularly, and on each event of the stream at this address.
    Following(String),
}

impl Page<'_> {
    pub fn around(self, content: Markup) -> Response {
        let grant = &self.caller.grant;
        let sections = [
            ("/", "Runs"),
            ("/apps", "Apps"),
            ("/new", "New run"),
            ("/queues", "Queues"),
        ];
        let sections = sections
            .into_iter()
            .filter(|(address, _)| *address != "/new" || !grant.read_only);
        let events = if let Updates::Following(address) = &self.updates {
            Some(address)
        } else {
            None
        };
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            header.masthead {
                div {
                    a.brand href="/" { (views::logo()) "Triyoke" }
                    nav aria-label="Main" {
                        @for (address, name) in sections {
                            a href=(address)
                                aria-current=[(address == self.section).then_some("page")] {
                                    (name)
                                }
                        }
                    }
                    form.account method="post" action="/logout" {
                        span {
                            (self.caller.scope().unwrap_or("operator"))
                            @if grant.read_only { ", read-only" }
                        }
                        button { "Log out" }
                    }
                }
            }
            p #stale role="status" {}
            main #content data-live[!matches!(self.updates, Updates::Never)] data-events=[events] {
                (content)
            }
            script type="module" src=(assets::address("live.js")) {}
        };
        document(self.title, body)
    }
}

/// A page with one thing to say, to someone who need not be logged in.
pub(crate) fn notice(title: &str, content: Markup) -> Response {
    document(
        title,
        html! {
            main.notice { a.brand href="/" { (views::logo()) "Triyoke" } h1 { (title) } (content) }
        },
    )
}

/// Shows a problem as a page to a browser that asked for one.
pub(super) async fn explain_problem(request: Request, next: Next) -> Response {
    let accepted = request
        .headers()
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|accepted| accepted.contains("text/html"));
    let response = next.run(request).await;
    let status = response.status();
    if !wants_page || status.as_u16() < 400 {
        return response;
    }
    let body = to_bytes(response.into_body(), MAX_PROBLEM_BYTES)
        .await
        .unwrap_or_default();
    let problem = serde_json::from_slice::<wire::Problem>(&body);
    let detail = problem.map_or_else(
        |_| String::from_utf8_lossy(&body).into_owned(),
        |problem| problem.detail,
    );
    let content = html! { p role="alert" { (detail) } p { a href="/" { "All runs" } } };
    (
        status,
        notice(status.canonical_reason().unwrap_or("Error"), content),
    )
        .into_response()
}

pub(super) fn empty(words: &str) -> Markup {
    html! { p.empty { (words) } }
}

fn document(title: &str, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Triyoke" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("style.css"));
            }
            body { (body) }
        }
    };
    ([(CONTENT_SECURITY_POLICY, POLICY)], document).into_response()
}
