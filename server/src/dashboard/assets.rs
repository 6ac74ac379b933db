//! The style, the scripts and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::{
    Router,
    extract::RawQuery,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};

use crate::AppState;

/// Each asset's name, type and content.
static ASSETS: LazyLock<[(&str, &str, String); 4]> = LazyLock::new(|| {
    [
        (
            "style.css",
            "text/css; charset=utf-8",
            [triyoke_report::STYLE, include_str!("assets/style.css")].concat(),
        ),
        (
            "live.js",
            "text/javascript; charset=utf-8",
            include_str!("assets/live.js").to_owned(),
        ),
        (
            "login.js",
            "text/javascript; charset=utf-8",
            include_str!("assets/login.js").to_owned(),
        ),
        (
            "icon.svg",
            "image/svg+xml",
            include_str!("assets/icon.svg").to_owned(),
        ),
    ]
});

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let all: String = ASSETS
        .iter()
        .map(|(.., content)| content.as_str())
        .collect();
    blake3::hash(all.as_bytes()).to_hex()[..12].to_owned()
});

/// Serves the assets. They need no token, since the login page uses them and they tell nothing of
/// any run.
pub(crate) fn asset_routes() -> Router<AppState> {
    ASSETS
        .iter()
        .fold(Router::new(), |router, (name, kind, content)| {
            let serve = move |RawQuery(version): RawQuery| async move {
                // During an upgrade another replica may have named a version that this one does not
                // have.
                let cache = if version.as_ref() == Some(&VERSION) {
                    "max-age=31536000, immutable"
                } else {
                    "no-store"
                };
                (
                    [(CONTENT_TYPE, *kind), (CACHE_CONTROL, cache)],
                    content.as_str(),
                )
            };
            router.route(&format!("/assets/{name}"), get(serve))
        })
}

pub(crate) fn address(name: &str) -> String {
    format!("/assets/{name}?{}", *VERSION)
}
