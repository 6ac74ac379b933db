use std::fs;

use reqwest::Method;
use secrecy::ExposeSecret;
use triyoke_client::{ErrorKind, RunService};
use triyoke_domain::{Job, Origin, Role, Status};
use triyoke_runs::{Filter, Submission};
use triyoke_samples::{SCREENSHOT, play};
use triyoke_server::{Grant, ServerSettings, first_login_link};
use triyoke_store::Blob;
use triyoke_testbed::RedisServer;

use crate::site::{OPERATOR, Site, refused, routes, status};

#[tokio::test]
async fn every_route_checks_its_token_on_sqlite() {
    walk_every_route(&Site::start().await).await;
}

#[tokio::test]
async fn every_route_checks_its_token_on_redis() {
    walk_every_route(&Site::on(&RedisServer::start().await).await).await;
}

async fn walk_every_route(site: &Site) {
    let job = Job {
        app: Some("notes".into()),
        ..Job::new("A notes app")
    };
    let submission = Submission {
        origin: Origin::of_tenant("acme"),
        ..job.into()
    };
    let id = site.runs.submit(submission).await.unwrap().id;
    play(&site.runs, &id).await;
    let reader = site.token(Grant::tenant("acme").read_only()).await;
    let stranger = site.token(Grant::tenant("globex")).await;
    let before = site.runs.detail(&id).await.unwrap();
    for (method, pattern) in routes() {
        let path = pattern
            .replace("{id}", id.as_str())
            .replace("{step}", "build-1")
            .replace("{name}", "notes?tenant=acme");
        let path = path.replace("{hash}", Blob::new(SCREENSHOT).hash());
        let request = || site.anonymous(method.clone(), &path);
        if ["/healthz", "/readyz"].contains(&path.as_str()) {
            assert_eq!(status(request()).await, 200);
            continue;
        }
        refused(request(), ErrorKind::Unauthorized).await;
        refused(
            request().bearer_auth("tyk_unknown"),
            ErrorKind::Unauthorized,
        )
        .await;
        let spans_tenants = ["/metrics", "/v1/demand"].contains(&path.as_str());
        if method == Method::GET && !spans_tenants {
            assert_eq!(status(request().bearer_auth(&reader)).await, 200, "{path}");
        } else {
            refused(request().bearer_auth(&reader), ErrorKind::Forbidden).await;
        }
        if pattern.contains("{name}") {
            refused(request().bearer_auth(&stranger), ErrorKind::NotFound).await;
        }
        if pattern.contains("{id}") {
            let unknown = site.anonymous(method.clone(), &path.replace(id.as_str(), "unknown"));
            let of_unknown = refused(unknown.bearer_auth(&stranger), ErrorKind::NotFound).await;
            let of_foreign = refused(request().bearer_auth(&stranger), ErrorKind::NotFound).await;
            assert_eq!(of_foreign.replace(id.as_str(), "unknown"), of_unknown);
        }
        if method == Method::GET {
            assert_eq!(status(request().bearer_auth(OPERATOR)).await, 200, "{path}");
        }
    }
    assert_eq!(
        (
            site.runs.detail(&id).await.unwrap(),
            site.stored_runs().await
        ),
        (before, 1)
    );
}

#[tokio::test]
async fn a_tenant_lists_and_continues_only_its_own_runs_and_an_operator_all() {
    let site = Site::start().await;
    let acme = site.passed_run("acme").await;
    let globex = site.queued_run("globex").await;
    let tenant = site.client(&site.token(Grant::tenant("globex")).await);
    let operator = site.client(OPERATOR);
    let ids = async |client: &dyn RunService, tenant: Option<&str>| {
        let filter = Filter {
            tenant: tenant.map(str::to_owned),
            ..Filter::default()
        };
        client
            .list(&filter, None, 10)
            .await
            .unwrap()
            .runs
            .into_iter()
            .map(|run| run.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(&tenant, None).await, std::slice::from_ref(&globex));
    assert_eq!(ids(&tenant, Some("acme")).await, []);
    assert_eq!(ids(&operator, None).await, [globex, acme.clone()]);
    assert_eq!(
        ids(&operator, Some("acme")).await,
        std::slice::from_ref(&acme)
    );

    let borrowing = Job {
        continues: Some(acme.clone()),
        ..Job::new("Add search")
    };
    assert!(
        tenant
            .submit(borrowing.into())
            .await
            .unwrap_err()
            .detail
            .ends_with("does not exist")
    );
    let continued = operator
        .continue_run(&acme, &Job::new("Add search"), &Default::default())
        .await
        .unwrap();
    assert_eq!(operator.view(&continued.id).await.unwrap().tenant, "acme");
    let own = operator.submit(Job::new("A timer").into()).await.unwrap();
    assert_eq!(operator.view(&own.id).await.unwrap().tenant, "default");
}

#[tokio::test]
async fn a_thousand_jobs_of_one_tenant_do_not_starve_anothers_one() {
    let redis = RedisServer::start().await;
    let site = Site::on(&redis).await;
    let busy = site.client(&site.token(Grant::tenant("busy")).await);
    for number in 0..1000 {
        busy.submit(Job::new(format!("App {number}")).into())
            .await
            .unwrap();
    }
    let modest = site.client(&site.token(Grant::tenant("modest")).await);
    let id = modest.submit(Job::new("One app").into()).await.unwrap().id;
    assert_eq!(site.client(OPERATOR).demand().await.unwrap().planner, 11);

    let mut queue = site
        .runs
        .broker()
        .consume(&triyoke_broker::Queue::steps(Role::Planner));
    let mut ahead = 0;
    loop {
        let delivery = queue.next().await;
        let message: triyoke_runs::StepMessage =
            triyoke_runs::format::decode("step", &delivery.message.body).unwrap();
        delivery.ack().await.unwrap();
        if message.step.run == id {
            break;
        }
        ahead += 1;
    }
    assert_eq!(ahead, 10);
    play(&site.runs, &id).await;
    assert_eq!(modest.view(&id).await.unwrap().status, Status::Passed);
    assert_eq!(
        site.runs.count(Some("busy"), Status::Queued).await.unwrap(),
        1000
    );
}

#[tokio::test]
async fn a_revoked_token_stops_working_on_every_replica() {
    let redis = RedisServer::start().await;
    let sites = [Site::on(&redis).await, Site::on(&redis).await];
    let tokens = sites[0].tokens();
    let issued = tokens
        .create("deploy bot", Grant::tenant("acme"))
        .await
        .unwrap();
    let list = |site: &Site| {
        site.anonymous(Method::GET, "/v1/runs")
            .bearer_auth(issued.secret.expose_secret())
    };
    assert_eq!(
        tokens.list().await.unwrap(),
        std::slice::from_ref(&issued.token)
    );
    assert_eq!(
        [status(list(&sites[0])).await, status(list(&sites[1])).await],
        [200, 200]
    );
    tokens.revoke(&issued.token.id).await.unwrap();
    assert_eq!(
        [status(list(&sites[0])).await, status(list(&sites[1])).await],
        [401, 401]
    );
    assert_eq!(tokens.list().await.unwrap(), []);
    assert_eq!(
        tokens.revoke(&issued.token.id).await.unwrap_err().kind,
        ErrorKind::NotFound
    );
    assert_eq!(
        tokens
            .create("", Grant::tenant("a b"))
            .await
            .unwrap_err()
            .kind,
        ErrorKind::Refused
    );
}

#[tokio::test]
async fn the_store_holds_no_token_and_no_cookie() {
    let site = Site::start().await;
    let token = site.token(Grant::tenant("a-tenant-to-find")).await;
    let cookie = crate::login::log_in(&site, &token).await;
    let files = fs::read_dir(site.folder.path())
        .unwrap()
        .flat_map(|file| fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<u8>>()).into_owned();
    assert!(stored.contains("a-tenant-to-find"));
    for secret in [
        token.trim_start_matches("tyk_"),
        cookie.split_once('=').unwrap().1,
        OPERATOR,
    ] {
        assert!(!stored.contains(secret));
    }
}

#[tokio::test]
async fn only_the_first_start_without_a_set_token_makes_one() {
    let site = Site::start().await;
    let link = async |token: Option<&str>| {
        let settings = ServerSettings {
            token: token.map(Into::into),
            ..ServerSettings::default()
        };
        first_login_link(&site.runs, &settings, "0.0.0.0:8123".parse().unwrap())
            .await
            .unwrap()
    };
    assert_eq!(link(Some(OPERATOR)).await, None);
    let racing = futures::future::join_all([link(None), link(Some("")), link(None)]).await;
    let [first] = &racing.into_iter().flatten().collect::<Vec<_>>()[..] else {
        panic!("not exactly one link")
    };
    let token = first
        .strip_prefix("http://127.0.0.1:8123/login?token=")
        .unwrap();
    site.client(token).demand().await.unwrap();
    site.tokens()
        .revoke(&site.tokens().list().await.unwrap()[0].id)
        .await
        .unwrap();
    assert_eq!(link(None).await, None);
}

#[tokio::test]
async fn behind_a_proxy_the_first_link_sends_no_token_in_its_address() {
    let site = Site::start().await;
    let public_url = Some("https://triyoke.example".parse().unwrap());
    let settings = ServerSettings {
        public_url,
        ..ServerSettings::default()
    };
    let link = first_login_link(&site.runs, &settings, settings.listen)
        .await
        .unwrap()
        .unwrap();
    let token = link
        .strip_prefix("https://triyoke.example/login#token=")
        .unwrap();
    site.client(token).demand().await.unwrap();
}
