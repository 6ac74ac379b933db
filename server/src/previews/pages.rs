//! What a preview's origin shows in place of the app. These pages load nothing, since every address
//! there is the app's.

use axum::{
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY},
    },
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use triyoke_report::{STYLE, views};

use crate::Problem;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
const LAYOUT: &str = "main { display: grid; gap: 1.1rem; max-width: 40rem; padding-top: 16vh } \
    main > p::first-letter { text-transform: uppercase }";

/// It asks again by itself.
pub(super) fn starting() -> Response {
    let words =
        html! { p { "It is being set up in a new sandbox, and opens here when it is ready." } };
    let page = page(StatusCode::SERVICE_UNAVAILABLE, "Starting the app", words);
    ([("refresh", "1"), ("retry-after", "1")], page).into_response()
}

pub(super) fn asleep() -> Response {
    let words = html! { p { "Reload the page to wake it." } };
    page(StatusCode::SERVICE_UNAVAILABLE, "The app is asleep", words)
}

pub(super) fn failed(title: &str, report: &str) -> Response {
    page(StatusCode::BAD_GATEWAY, title, html! { pre { (report) } })
}

pub(super) fn refusal(problem: &Problem) -> Response {
    let words = html! { p { (problem.0.detail) "." } };
    page(problem.status(), "This preview cannot be opened", words)
}

fn page(status: StatusCode, title: &str, content: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Triyoke" }
                style { (PreEscaped(STYLE)) (PreEscaped(LAYOUT)) }
            }
            body { main { span.brand { (views::logo()) "Triyoke" } h1 { (title) } (content) } }
        }
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "no-store"),
    ];
    (status, headers, document).into_response()
}
