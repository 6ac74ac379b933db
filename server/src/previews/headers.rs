//! What the headers between a browser and an app may say.

use axum::http::{
    HeaderMap, HeaderName, HeaderValue, Method,
    header::{ACCEPT, COOKIE, HOST, LOCATION, ORIGIN, REFERER, SET_COOKIE},
};
use url::{Position, Url};

use crate::access::headers::{SESSION_COOKIE, text};

const PASS_COOKIE: &str = "triyoke_preview";
/// Browsers let no other host set a cookie with this prefix, and allow it only over HTTPS.
const SECURE_PASS_COOKIE: &str = "__Host-triyoke_preview";

pub(super) fn pass_cookie(origin: &Url) -> &'static str {
    match origin.scheme() {
        "https" => SECURE_PASS_COOKIE,
        _ => PASS_COOKIE,
    }
}

pub(super) fn wants_page(headers: &HeaderMap) -> bool {
    text(headers, ACCEPT).is_some_and(|accepted| accepted.contains("text/html"))
}

/// Whether a page of another origin sent the request, by other means than a link. Previews under
/// one domain are one site to a browser, so `SameSite` does not keep them apart.
pub(super) fn is_foreign(method: &Method, headers: &HeaderMap, origin: &Url) -> bool {
    match text(headers, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => {
            let is_link = method == Method::GET
                && text(headers, "sec-fetch-mode") == Some("navigate")
                && matches!(text(headers, "sec-fetch-dest"), Some("document" | "empty"));
            !is_link
        }
        // As for a WebSocket, or over plain HTTP.
        None => text(headers, ORIGIN).is_some_and(|sender| sender != serialized(origin)),
    }
}

/// Takes Triyoke's cookies out of a request.
pub(super) fn hide_cookies(headers: &mut HeaderMap) {
    let lines = headers.get_all(COOKIE).iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let kept: Vec<&[u8]> = pairs
        .map(<[u8]>::trim_ascii)
        .filter(|pair| !is_ours(pair))
        .collect();
    match HeaderValue::from_bytes(&kept.join(&b"; "[..])) {
        Ok(line) if !line.is_empty() => headers.insert(COOKIE, line),
        _ => headers.remove(COOKIE),
    };
}

/// Makes a request that was sent to the origin `from` read as one to `to`.
pub(super) fn readdress(headers: &mut HeaderMap, from: &Url, to: &Url) {
    set(headers, HOST, host_of(to));
    for name in [ORIGIN, REFERER] {
        move_address(headers, name, from, to);
    }
}

/// Keeps what an answer of the app at `inner` does to the preview's `origin`.
pub(super) fn confine_answer(headers: &mut HeaderMap, inner: &Url, origin: &Url) {
    move_address(headers, LOCATION, inner, origin);
    // It clears the cookies of a whole domain.
    headers.remove("clear-site-data");
    let cookies: Vec<_> = headers.get_all(SET_COOKIE).iter().cloned().collect();
    headers.remove(SET_COOKIE);
    for cookie in cookies.iter().filter_map(for_this_host_only) {
        headers.append(SET_COOKIE, cookie);
    }
}

pub(super) fn host_of(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

pub(super) fn set(headers: &mut HeaderMap, name: HeaderName, value: &str) {
    if let Ok(value) = HeaderValue::from_str(value) {
        headers.insert(name, value);
    }
}

fn move_address(headers: &mut HeaderMap, name: HeaderName, from: &Url, to: &Url) {
    let rest = text(headers, &name).and_then(|it| it.strip_prefix(&serialized(from)));
    if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#'])) {
        let moved = serialized(to) + rest;
        set(headers, name, &moved);
    }
}

fn for_this_host_only(cookie: &HeaderValue) -> Option<HeaderValue> {
    let mut parts = cookie.as_bytes().split(|&byte| byte == b';');
    let pair = parts.next().filter(|pair| !is_ours(pair))?;
    let attributes = parts.filter(|part| !name_of(part).eq_ignore_ascii_case(b"domain"));
    let kept: Vec<&[u8]> = [pair].into_iter().chain(attributes).collect();
    HeaderValue::from_bytes(&kept.join(&b';')).ok()
}

fn is_ours(pair: &[u8]) -> bool {
    [PASS_COOKIE, SECURE_PASS_COOKIE, SESSION_COOKIE]
        .map(str::as_bytes)
        .contains(&name_of(pair))
}

fn name_of(pair: &[u8]) -> &[u8] {
    let name = pair.split(|&byte| byte == b'=').next();
    name.unwrap_or_default().trim_ascii()
}

fn serialized(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGIN: &str = "https://preview-a.apps.example";

    fn headers(lines: &[(&'static str, &str)]) -> HeaderMap {
        let line =
            |&(name, value): &(_, &str)| (HeaderName::from_static(name), value.parse().unwrap());
        lines.iter().map(line).collect()
    }

    #[test]
    fn an_answer_reaches_no_further_than_its_preview() {
        let mut answer = headers(&[
            ("location", "http://localhost:8000/in?a=1"),
            ("clear-site-data", "\"cookies\""),
            ("set-cookie", "domain=1; DOMAIN = apps.example; Path=/"),
            ("set-cookie", "triyoke_session =2"),
        ]);
        let inner = "http://localhost:8000/start".parse().unwrap();
        confine_answer(&mut answer, &inner, &ORIGIN.parse().unwrap());
        let expected = [
            ("location", "https://preview-a.apps.example/in?a=1"),
            ("set-cookie", "domain=1; Path=/"),
        ];
        assert_eq!(answer, headers(&expected));
    }

    #[test]
    fn another_origin_gets_in_only_by_a_link() {
        let sent = |mode, dest| {
            let site = ("sec-fetch-site", "same-site");
            headers(&[site, ("sec-fetch-mode", mode), ("sec-fetch-dest", dest)])
        };
        let sibling = [("origin", "https://preview-b.apps.example")];
        for (method, headers, expected) in [
            (Method::GET, sent("navigate", "document"), false),
            (Method::POST, sent("navigate", "document"), true),
            (Method::GET, sent("navigate", "iframe"), true),
            (Method::GET, sent("cors", "empty"), true),
            (Method::GET, headers(&sibling), true),
            (Method::GET, headers(&[("origin", ORIGIN)]), false),
        ] {
            let found = is_foreign(&method, &headers, &ORIGIN.parse().unwrap());
            assert_eq!(found, expected, "{method} {headers:?}");
        }
    }
}
