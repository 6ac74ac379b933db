use std::time::Duration;

use reqwest::Method;
use triyoke_client::ErrorKind;
use triyoke_server::{Grant, ServerSettings};
use triyoke_testbed::eventually;

use crate::site::{OPERATOR, Site, header, refused, status};

/// The cookie, as a browser would send it back.
pub async fn log_in(site: &Site, token: &str) -> String {
    let response = site
        .anonymous(Method::GET, &format!("/login?token={token}"))
        .send()
        .await
        .unwrap();
    assert_eq!(
        (response.status().as_u16(), header(&response, "location")),
        (303, "/")
    );
    let (cookie, attributes) = header(&response, "set-cookie").split_once(';').unwrap();
    assert!(
        attributes.contains("HttpOnly")
            && attributes.contains("SameSite=Lax")
            && !cookie.contains(token)
    );
    cookie.to_owned()
}

async fn works(site: &Site, cookie: &str) -> bool {
    status(
        site.anonymous(Method::GET, "/v1/runs")
            .header("cookie", format!("theme=dark; {cookie}")),
    )
    .await
        == 200
}

#[tokio::test]
async fn a_cookie_makes_changes_only_from_the_servers_own_pages() {
    let site = Site::start().await;
    let cookie = log_in(&site, OPERATOR).await;
    let submit = || {
        site.anonymous(Method::POST, "/v1/runs")
            .header("cookie", &cookie)
            .body(r#"{"prompt": "A timer"}"#)
    };
    refused(submit(), ErrorKind::Forbidden).await;
    let foreign = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    for (name, value) in foreign {
        refused(submit().header(name, value), ErrorKind::Forbidden).await;
    }
    assert_eq!(site.stored_runs().await, 0);
    assert_eq!(
        status(submit().header("sec-fetch-site", "same-origin")).await,
        201
    );
    assert_eq!(status(submit().header("origin", &site.url)).await, 201);
}

#[tokio::test]
async fn a_cookie_allows_what_its_token_does_until_logout_or_revocation() {
    let site = Site::start().await;
    let token = site.token(Grant::tenant("acme").read_only()).await;
    let first = log_in(&site, &token).await;
    let second = log_in(&site, &token).await;
    let post = |path| {
        site.anonymous(Method::POST, path)
            .header("cookie", &first)
            .header("origin", &site.url)
    };
    assert!(works(&site, &first).await);
    refused(post("/v1/runs"), ErrorKind::Forbidden).await;
    assert_eq!(status(post("/logout")).await, 303);
    assert_eq!(
        [works(&site, &first).await, works(&site, &second).await],
        [false, true]
    );
    site.tokens()
        .revoke(&site.tokens().list().await.unwrap()[0].id)
        .await
        .unwrap();
    assert!(!works(&site, &second).await);
}

#[tokio::test]
async fn a_session_expires_and_a_later_login_clears_it_away() {
    let site = Site::with(ServerSettings {
        session_ttl: Duration::from_millis(50),
        ..Default::default()
    })
    .await;
    let cookie = log_in(&site, OPERATOR).await;
    eventually("the session to expire", async || {
        (!works(&site, &cookie).await).then_some(())
    })
    .await;
    eventually("it to fall due", async || {
        site.runs.store().due("sessions", 1).await.unwrap().pop()
    })
    .await;
    log_in(&site, OPERATOR).await;
    assert_eq!(site.runs.store().index_len("sessions").await.unwrap(), 1);
}

#[tokio::test]
async fn a_browser_without_a_session_gets_a_form_that_leads_back_to_its_page_and_nowhere_else() {
    let public_url = Some("https://triyoke.example".parse().unwrap());
    let site = Site::with(ServerSettings {
        public_url,
        ..Default::default()
    })
    .await;
    let page = site
        .anonymous(Method::GET, "/v1/runs?limit=1")
        .header("accept", "text/html")
        .send()
        .await
        .unwrap();
    assert_eq!(page.status(), 401);
    assert!(
        page.text()
            .await
            .unwrap()
            .contains(r#"name="next" type="hidden" value="/v1/runs?limit=1""#)
    );
    let send = async |token: &str, next: &str| {
        let form = serde_html_form::to_string([("token", token), ("next", next)]).unwrap();
        let request = site
            .anonymous(Method::POST, "/login")
            .header("origin", "https://triyoke.example");
        request
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form)
            .send()
            .await
            .unwrap()
    };
    let wrong = send("wrong", "/\"><script>").await;
    assert_eq!(
        (wrong.status().as_u16(), header(&wrong, "set-cookie")),
        (401, "")
    );
    assert!(!wrong.text().await.unwrap().contains("<script>"));
    for (next, location) in [
        ("/runs/a?b=c", "/runs/a?b=c"),
        ("//x.example", "/"),
        ("/\\x.example", "/"),
        ("/\t/x", "/"),
    ] {
        let response = send(OPERATOR, next).await;
        assert_eq!(header(&response, "location"), location);
        assert!(header(&response, "set-cookie").ends_with("; Secure"));
    }
}
