use std::time::Duration;

use axum::{
    Router,
    http::{StatusCode, Uri},
    response::Redirect,
};
use triyoke_egress::{EgressSettings, Gateway, Policy};
use triyoke_git::{Credential, GitSettings, Remotes, Repository};
use triyoke_testbed::{Certificates, GitServer, HttpServer, Worktree, git};

use crate::{assembled, assert_refused};

pub fn remotes(allowed: &[&HttpServer], login: Option<(&str, &str)>) -> Remotes {
    with_settings(
        allowed,
        &login
            .map(|(host, token)| logging_in(host, token))
            .unwrap_or_default(),
    )
}

fn logging_in(host: &str, token: &str) -> GitSettings {
    let login = Credential {
        host: host.into(),
        username: "x-access-token".into(),
        token: token.into(),
        app: None,
        tenants: vec![],
    };
    GitSettings {
        credentials: [("test".into(), login)].into(),
        ..GitSettings::default()
    }
}

fn with_settings(allowed: &[&HttpServer], settings: &GitSettings) -> Remotes {
    Remotes::new(settings, policy(allowed, None)).unwrap()
}

fn policy(allowed: &[&HttpServer], upstream: Option<&str>) -> Policy {
    let allow_hosts = allowed.iter().map(|server| server.host.clone()).collect();
    let variable = |name: &str| {
        upstream
            .filter(|_| name.starts_with("HTTP"))
            .map(String::from)
    };
    Policy::with_environment(
        &EgressSettings {
            allow_hosts,
            ..EgressSettings::default()
        },
        variable,
    )
    .unwrap()
}

async fn redirecting_to(target: &HttpServer) -> HttpServer {
    let base = target.url("");
    HttpServer::start(
        Router::new().fallback(async move |uri: Uri| Redirect::temporary(&format!("{base}{uri}"))),
    )
    .await
}

#[tokio::test]
async fn over_https_the_certificate_must_be_trusted() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let certificates = Certificates::generate();
    let commit = source.commit(&[("a", "1")]);
    server.host("private/app.git", &source);
    let secure = server.http.behind_tls(&certificates).await;
    let url = secure.url("/private/app.git");
    let login = logging_in(&secure.host, GitServer::TOKEN);
    let trusting = |ca_file| {
        with_settings(
            &[&secure],
            &GitSettings {
                ca_file,
                ..login.clone()
            },
        )
    };

    assert_refused(
        trusting(None).clone_repo(&url, None).await,
        "set git.ca_file",
    );
    assert_eq!(server.logins(), [""; 0]);
    assert_eq!(
        trusting(Some(certificates.ca.clone()))
            .clone_repo(&url, None)
            .await
            .unwrap()
            .commit,
        commit
    );
}

#[tokio::test]
async fn a_private_repository_is_cloned_at_any_kind_of_ref() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let first = source.commit(&[("a", "1")]);
    git(source.path(), &["tag", "--annotate", "--message=One", "v1"]);
    git(source.path(), &["branch", "release/1"]);
    let second = source.commit(&[("a", "2")]);
    let url = server.host("private/app.git", &source);
    let remotes = remotes(
        &[&server.http],
        Some((&server.http.url(""), GitServer::TOKEN)),
    );

    let refs = [
        Some("v1"),
        Some("release/1"),
        Some(&first),
        Some(&first[..8]),
    ]
    .map(|name| (name, &first));
    for (git_ref, expected) in refs.into_iter().chain([(None, &second)]) {
        let cloned = remotes.clone_repo(&url, git_ref).await.unwrap();
        assert_eq!(&cloned.commit, expected);
        assert!(
            Repository::assemble(&[cloned.bundle])
                .await
                .unwrap()
                .bundle(expected)
                .await
                .is_ok()
        );
    }
    for missing in ["nope", "a:b", "deadbeef", &"1".repeat(40)] {
        assert_refused(
            remotes.clone_repo(&url, Some(missing)).await,
            "branch, tag or commit",
        );
    }
    assert_refused(
        remotes
            .clone_repo(&server.http.url("/private/absent"), None)
            .await,
        "is not a git repository",
    );
    let empty = server.host("empty.git", &Worktree::init());
    assert_refused(
        remotes.clone_repo(&empty, None).await,
        "branch, tag or commit",
    );
}

#[tokio::test]
async fn a_push_can_be_repeated_and_never_overwrites() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let first = source.commit(&[("a", "1")]);
    let url = server.host("private/app.git", &source);
    let second = source.commit(&[("a", "2")]);
    let remotes = remotes(
        &[&server.http],
        Some((&server.http.url(""), GitServer::TOKEN)),
    );
    let repository = assembled(&source).await;

    for _ in 0..2 {
        remotes
            .push(&repository, &second, &url, "triyoke/r1")
            .await
            .unwrap();
    }

    assert_refused(
        remotes.push(&repository, &first, &url, "triyoke/r1").await,
        "rejected the push",
    );
    assert_eq!(
        git(
            &server.path("private/app.git"),
            &["rev-parse", "triyoke/r1", "main"]
        ),
        format!("{second}\n{first}")
    );
}

#[tokio::test]
async fn a_token_goes_to_its_own_host_alone_and_into_no_error() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let commit = source.commit(&[("a", "1")]);
    let private = server.host("private/app.git", &source);
    let _ = server.host("open.git", &source);
    let moved = redirecting_to(&server.http).await;
    let both = [&server.http, &moved];

    let for_the_old_host = remotes(&both, Some((&moved.url(""), GitServer::TOKEN)));
    assert_refused(
        for_the_old_host
            .clone_repo(&moved.url("/open.git"), None)
            .await,
        "has moved",
    );
    assert_refused(
        for_the_old_host.clone_repo(&private, None).await,
        "git.credentials",
    );
    let for_https_only = remotes(&both, Some((&server.http.host, GitServer::TOKEN)));
    assert_refused(
        for_https_only.clone_repo(&private, None).await,
        "git.credentials",
    );
    assert_eq!(
        remotes(&both, None)
            .clone_repo(&moved.url("/open.git"), None)
            .await
            .unwrap()
            .commit,
        commit
    );
    assert_eq!(server.logins(), [""; 0]);

    let wrong = remotes(&both, Some((&server.http.url(""), "a-token-that-expired")));
    let error = wrong.clone_repo(&private, None).await.unwrap_err();
    let shown = format!("{error} {wrong:?}");
    assert!(
        shown.contains("refused access")
            && wrong.secrets().iter().all(|secret| !shown.contains(secret)),
        "{shown}"
    );
}

#[tokio::test]
async fn a_login_for_one_tenant_opens_nothing_to_another() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let commit = source.commit(&[("a", "1")]);
    let url = server.host("private/app.git", &source);
    let host = server.http.url("");
    let token = GitServer::TOKEN.into();
    let tenants = vec!["shop".into()];
    let credentials = [(
        "shop".into(),
        Credential {
            host,
            username: "x-access-token".into(),
            token,
            app: None,
            tenants,
        },
    )]
    .into();
    let remotes = with_settings(
        &[&server.http],
        &GitSettings {
            credentials,
            ..GitSettings::default()
        },
    );

    assert_eq!(
        remotes
            .for_tenant("shop")
            .clone_repo(&url, None)
            .await
            .unwrap()
            .commit,
        commit
    );
    assert_refused(
        remotes.for_tenant("other").clone_repo(&url, None).await,
        "refused access",
    );
}

#[tokio::test]
async fn a_login_that_names_no_tenant_serves_the_default_one_alone() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let commit = source.commit(&[("a", "1")]);
    let url = server.host("private/app.git", &source);
    let mut settings = logging_in(&server.http.url(""), GitServer::TOKEN);
    let remotes = with_settings(&[&server.http], &settings);

    assert_refused(
        remotes.for_tenant("newcomer").clone_repo(&url, None).await,
        "refused access",
    );
    assert_eq!(server.logins(), [""; 0]);
    assert_eq!(
        remotes
            .for_tenant("default")
            .clone_repo(&url, None)
            .await
            .unwrap()
            .commit,
        commit
    );

    settings.credentials.get_mut("test").unwrap().tenants = vec!["*".into()];
    let for_all = with_settings(&[&server.http], &settings);
    assert_eq!(
        for_all
            .for_tenant("newcomer")
            .clone_repo(&url, None)
            .await
            .unwrap()
            .commit,
        commit
    );
}

#[tokio::test]
async fn an_address_that_egress_refuses_is_reached_neither_directly_nor_by_a_redirect() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    source.commit(&[("a", "1")]);
    let url = server.host("open.git", &source);
    let moved = redirecting_to(&server.http).await;
    let remotes = remotes(&[&moved], None);
    let remedy = format!("--allow-host {}", server.http.host);

    assert_refused(remotes.clone_repo(&url, None).await, &remedy);
    assert_refused(
        remotes.clone_repo(&moved.url("/open.git"), None).await,
        &remedy,
    );
    assert_refused(
        remotes
            .clone_repo(&format!("file://{}", source.path().display()), None)
            .await,
        "https://",
    );
    assert_refused(
        remotes
            .clone_repo(&url.replace("//", "//me:pw@"), None)
            .await,
        "must not hold credentials",
    );
    assert_refused(
        remotes
            .clone_repo(&url.replace("127.0.0.1", "localhost."), None)
            .await,
        "nor ends with `.`",
    );
}

#[tokio::test]
async fn a_remote_is_reached_by_its_name_and_a_loop_of_redirects_ends() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let commit = source.commit(&[("a", "1")]);
    let [url, host] = [&server.host("open.git", &source), &server.http.host]
        .map(|it| it.replace("127.0.0.1", "localhost"));
    let circle =
        HttpServer::start(Router::new().fallback(async |uri: Uri| Redirect::to(&uri.to_string())))
            .await;
    let egress = EgressSettings {
        allow_hosts: vec![host, circle.host.clone()],
        ..EgressSettings::default()
    };
    let remotes = Remotes::new(
        &GitSettings::default(),
        Policy::with_environment(&egress, |_| None).unwrap(),
    )
    .unwrap();

    assert_eq!(remotes.clone_repo(&url, None).await.unwrap().commit, commit);
    assert_refused(
        remotes.clone_repo(&circle.url("/app.git"), None).await,
        "redirects more than 5 times",
    );
}

#[tokio::test]
async fn behind_an_upstream_proxy_every_hop_is_checked_and_goes_through_it() {
    let server = GitServer::start().await;
    let source = Worktree::init();
    let certificates = Certificates::generate();
    let commit = source.commit(&[("a", "1")]);
    let plain = server.host("open.git", &source);
    let secure = server.http.behind_tls(&certificates).await;
    let moved = redirecting_to(&secure).await;
    let upstream = Gateway::open(&policy(&[&moved, &secure], None))
        .await
        .unwrap();
    let settings = GitSettings {
        ca_file: Some(certificates.ca.clone()),
        ..GitSettings::default()
    };
    let behind = |allowed: &[&HttpServer]| {
        Remotes::new(&settings, policy(allowed, Some(upstream.url()))).unwrap()
    };

    assert_eq!(
        behind(&[&moved, &secure])
            .clone_repo(&moved.url("/open.git"), None)
            .await
            .unwrap()
            .commit,
        commit
    );
    assert_refused(
        behind(&[&moved])
            .clone_repo(&moved.url("/open.git"), None)
            .await,
        &secure.host,
    );
    assert_eq!(upstream.incident(), None);
    assert_refused(
        behind(&[&server.http]).clone_repo(&plain, None).await,
        "refused access",
    );
    assert!(upstream.incident().is_some());
}

#[tokio::test]
async fn an_outage_or_a_stall_is_transient() {
    let down =
        HttpServer::start(Router::new().fallback(async || StatusCode::SERVICE_UNAVAILABLE)).await;
    let stalled = HttpServer::start(Router::new().fallback(std::future::pending::<()>)).await;
    let impatient = with_settings(
        &[&stalled],
        &GitSettings {
            timeout: Duration::from_secs(1),
            ..Default::default()
        },
    );

    let outage = remotes(&[&down], None)
        .clone_repo(&down.url("/app.git"), None)
        .await
        .unwrap_err();
    let stall = impatient
        .clone_repo(&stalled.url("/app.git"), None)
        .await
        .unwrap_err();

    assert!(
        outage.is_transient() && outage.to_string().contains("503"),
        "{outage:?}"
    );
    assert!(
        stall.is_transient() && stall.to_string().contains("longer than 1s"),
        "{stall:?}"
    );
}
