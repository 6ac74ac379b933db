//! Previews of a real app in real sandboxes. The runs that deliver it are scripted.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};
use triyoke_client::ErrorKind;
use triyoke_domain::{App, Built, Job, Launch, Origin, Outcome, RunId};
use triyoke_egress::Policy;
use triyoke_runs::{PREVIEW_STEP, Submission};
use triyoke_server::{Grant, Hooks, PreviewSettings, ServerSettings};
use triyoke_testbed::{RedisServer, eventually};

use super::visitor::{Visitor, visit_site};
use crate::site::{OPERATOR, Plan, Site, header, status};

const CERTIFY: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
    -subj /CN=localhost -keyout key.pem -out certificate.pem";

async fn site_with(redis: Option<&RedisServer>, previews: PreviewSettings) -> Site {
    let hooks = Hooks::default().sandboxes(async |_, _| {
        let backend = triyoke_engine::connect(&Default::default()).await.unwrap();
        Ok((backend, Policy::new(&Default::default()).unwrap()))
    });
    let settings = ServerSettings {
        previews,
        keep_alive: Duration::from_millis(300),
        ..Default::default()
    };
    Plan {
        redis,
        settings,
        hooks,
    }
    .start()
    .await
}

/// An ended run that delivered the guest book, which lives in a folder of its repository.
async fn guestbook(site: &Site, tenant: &str, keys: Value) -> RunId {
    let mut job = json!({
        "prompt": "A guest book", "mode": "solo", "repo": "/books", "workdir": "book", "start": "python3 app.py",
        "env": {"TITLE": format!("Guests of {tenant}")},
    });
    job.as_object_mut()
        .unwrap()
        .extend(keys.as_object().unwrap().clone());
    let job: Job = serde_json::from_value(job).unwrap();
    let launch = Launch::of_job(&job);
    let (commit, bundle) =
        triyoke_samples::commits_of("book/app.py", &[include_str!("apps/guestbook.py")]).remove(0);
    let submission = Submission {
        origin: Origin::of_tenant(tenant),
        local_repo: Some((commit, bundle.into())),
        ..job.into()
    };
    let id = site.runs.submit(submission).await.unwrap().id;
    let import = triyoke_samples::claim(&site.runs, &id).await.unwrap();
    let app = import.job_record.seed.clone().unwrap().app;
    let commit = app.commit.clone();
    let imported = Outcome::Imported {
        app,
        guidance: None,
        heritage: None,
    };
    import.finish(imported).await.unwrap();
    let lease = triyoke_samples::claim(&site.runs, &id).await.unwrap();
    let built = Built {
        app: App { commit, launch },
        summary: "Add the guest book".to_owned(),
        tree: None,
        stalled: None,
        direction: None,
        feature_passes: false,
    };
    lease.finish(Outcome::Built(built)).await.unwrap();
    triyoke_samples::play(&site.runs, &id).await;
    id
}

/// A browser that has followed a link.
struct Guest {
    host: String,
    cookie: String,
}

impl Guest {
    async fn following(site: &Site, link: &str) -> Option<Self> {
        let link = Url::parse(link).unwrap();
        let host = link.authority().to_owned();
        let entrance = site.anonymous(Method::GET, &link[url::Position::BeforePath..]);
        let answer = entrance.header("host", &host).send().await.unwrap();
        let cookie = header(&answer, "set-cookie").split_once(';')?.0.to_owned();
        Some(Self { host, cookie })
    }

    fn get(&self, site: &Site, path: &str) -> RequestBuilder {
        let request = site.anonymous(Method::GET, path).header("host", &self.host);
        request.header("cookie", &self.cookie)
    }

    /// Reloads the first page until it holds `words`.
    async fn sees(&self, site: &Site, words: &str) -> String {
        eventually(words, async || {
            let page = self.get(site, "/").header("accept", "text/html").send();
            let page = page.await.unwrap().text().await.unwrap();
            page.contains(words).then_some(page)
        })
        .await
    }
}

async fn until_no_sandbox(site: &Site) {
    let backend = triyoke_engine::connect(&Default::default()).await.unwrap();
    let installation = site.runs.installation().await.unwrap();
    eventually("the previews' sandboxes to go", async || {
        let listed = backend.list(&installation).await.unwrap();
        listed
            .iter()
            .all(|(_, owner)| owner.step != PREVIEW_STEP)
            .then_some(())
    })
    .await;
}

/// Has the page that is open run `script`, whose result must be `expected`.
async fn script_gets(visitor: &Visitor, script: &str, expected: Value) {
    let js = format!("(async () => {{ window.result = JSON.stringify(await ({script})) }})()");
    visitor.does(json!([{"do": "eval", "js": js}])).await;
    let expected = json!(expected.to_string());
    visitor.finds(&format!("window.result == {expected}")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_click_opens_the_app_and_neither_its_script_nor_another_tenant_gets_anything() {
    let redis = RedisServer::start().await;
    let site = site_with(Some(&redis), Default::default()).await;
    let mut other_replica = site_with(Some(&redis), Default::default()).await;
    visit_site(site, async |site, visitor| {
        let acme = guestbook(site, "acme", json!({})).await;
        let globex = guestbook(site, "globex", json!({})).await;
        let waiting = site.queued_run("acme").await;
        let dashboard = &visitor.base_url;
        let origin_of = |run| dashboard.replace("//", &format!("//preview-{run}."));
        let log_in = async |tenant| {
            let token = site.token(Grant::tenant(tenant)).await;
            visitor.opens(&format!("/login?token={token}")).await;
        };

        log_in("acme").await;
        visitor.opens(&format!("/runs/{acme}")).await;
        visitor.clicks("link", "Try it").await;
        visitor.sees("Guests of acme").await;
        visitor.types("Name", "Ann").await;
        visitor.clicks("button", "Sign").await;
        visitor.sees("Signed: Ann.").await;
        visitor.sees("Echo: hello").await;
        script_gets(visitor, "location.origin", json!(origin_of(&acme))).await;

        // The app sees its own cookies, and no other.
        let cookies = "fetch('/headers').then((it) => it.json()).then((it) => [it.cookie, document.cookie])";
        script_gets(visitor, cookies, json!(["guest=1", "guest=1"])).await;
        let reading = format!("fetch('{dashboard}/v1/runs', {{credentials: 'include'}}).then(() => 'read', () => 'refused')");
        script_gets(visitor, &reading, json!("refused")).await;
        let own_host = "fetch('/v1/runs').then((it) => it.text()).then((it) => it.includes('Guests of'))";
        script_gets(visitor, own_host, json!(true)).await;
        let acting = format!(
            "(document.cookie = 'wide=1; Domain=localhost', localStorage.note = 1, \
             fetch('{dashboard}/runs/{waiting}/cancel', {{method: 'POST', mode: 'no-cors', credentials: 'include'}})\
             .catch(() => 0).then(() => 'sent'))"
        );
        script_gets(visitor, &acting, json!("sent")).await;
        assert!(!site.runs.run(&waiting).await.unwrap().status.is_final());
        let sending = format!("setTimeout(() => location = '{dashboard}/runs/{acme}/try')");
        visitor.does(json!([{"do": "eval", "js": sending}])).await;
        visitor.sees("This starts the app of run").await;
        script_gets(visitor, "document.cookie", json!("")).await;
        visitor.clicks("link", "Share").await;
        visitor.sees("Anyone with this link").await;

        // Another tenant's preview is held by another replica, and shares nothing with the first.
        other_replica.client(OPERATOR).open_preview(&globex).await.unwrap();
        visitor.opens(&origin_of(&globex)).await;
        visitor.sees("needs a link that has not expired").await;
        visitor.opens(&format!("/runs/{globex}/try")).await;
        visitor.sees("Not Found").await;
        visitor.opens("/").await;
        visitor.clicks("button", "Log out").await;
        visitor.sees("The server printed a token").await;
        visitor.opens(&format!("/runs/{globex}/try")).await;
        visitor.types("Token", &site.token(Grant::tenant("globex")).await).await;
        visitor.clicks("button", "Log in").await;
        visitor.sees("Guests of globex").await;
        visitor.sees("Echo: hello").await;
        script_gets(visitor, "[document.cookie, localStorage.length]", json!(["", 0])).await;
        let sibling = origin_of(&acme).replace("http", "ws");
        let calling = format!(
            "new Promise((done) => Object.assign(new WebSocket('{sibling}/echo'), \
             {{onopen: () => done('open'), onerror: () => done('refused')}}))"
        );
        script_gets(visitor, &calling, json!("refused")).await;

        // It moves when its replica goes, and an open WebSocket ends with its token.
        other_replica.stop().await;
        visitor.sees("Closed").await;
        visitor.opens(&origin_of(&globex)).await;
        visitor.sees("Echo: hello").await;
        for token in site.tokens().list().await.unwrap() {
            site.tokens().revoke(&token.id).await.unwrap();
        }
        visitor.sees("Closed").await;
        visitor.opens(&origin_of(&globex)).await;
        visitor.sees("needs a link that has not expired").await;

        site.runs.delete(&acme).await.unwrap();
        site.client(OPERATOR).stop_preview(&globex).await.unwrap();
        until_no_sandbox(site).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_preview_counts_against_its_tenants_limit_sleeps_when_idle_and_wakes_on_a_visit() {
    let settings = PreviewSettings {
        url: Some("https://apps.example".parse().unwrap()),
        per_tenant: 1,
        idle: Duration::from_secs(3),
        ..Default::default()
    };
    let mut site = site_with(None, settings).await;
    let client = site.client(OPERATOR);
    let strict = json!({
        "url": "https://localhost:8000", "setup": CERTIFY, "env": {"TITLE": "Guests only", "STRICT": "1"},
    });
    let first = guestbook(&site, "acme", strict).await;
    let second = guestbook(&site, "acme", json!({})).await;
    let broken =
        json!({"start": "echo \"<b>$API_KEY\"; exit 3", "env": {"API_KEY": "Marker-7c1e"}});
    let broken = guestbook(&site, "globex", broken).await;
    let unfinished = client.open_preview(&site.queued_run("acme").await).await;
    assert!(unfinished.unwrap_err().detail.contains("has not ended"));

    let link = client.open_preview(&first).await.unwrap().url;
    assert!(link.starts_with(&format!("https://preview-{first}.apps.example/")));
    let refusal = client.open_preview(&second).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::WrongStatus);
    let full = site
        .get(&format!("/runs/{second}/try"))
        .header("sec-fetch-site", "none");
    let full = full.send().await.unwrap().text().await.unwrap();
    assert!(full.contains(&format!("/runs/{first}/stop")), "{full}");
    let broken_link = client.open_preview(&broken).await.unwrap().url;

    let guest = Guest::following(&site, &link).await.unwrap();
    guest.sees(&site, "Guests only").await;
    let sent = guest
        .get(&site, "/headers")
        .header("origin", format!("https://{}", guest.host));
    let sent = sent.header("cookie", "triyoke_session=1; own=2").send();
    let sent: Value = sent.await.unwrap().json().await.unwrap();
    assert_eq!(
        [&sent["host"], &sent["origin"], &sent["cookie"]],
        ["localhost:8000", "https://localhost:8000", "own=2"]
    );
    for (token, seen) in [(OPERATOR, Value::Null), ("own", json!("Bearer own"))] {
        let sent = guest.get(&site, "/headers").bearer_auth(token).send();
        let sent: Value = sent.await.unwrap().json().await.unwrap();
        assert_eq!(sent["authorization"], seen);
    }
    let backend = triyoke_engine::connect(&Default::default()).await.unwrap();
    let listed = backend
        .list(&site.runs.installation().await.unwrap())
        .await
        .unwrap();
    let (_, owner) = listed
        .iter()
        .find(|(_, it)| it.run == first.as_str())
        .unwrap();
    let is_held = async || {
        site.runs
            .is_held(&first.step(&owner.step), &owner.token)
            .await
            .unwrap()
    };
    assert!(is_held().await, "the sweep would take its sandbox");

    // A pass opens no other preview, a link is no cookie, and neither is a token.
    let stranger = Guest::following(&site, &broken_link).await.unwrap();
    for cookie in [
        stranger.cookie.clone(),
        guest.cookie.split_once('.').unwrap().0.to_owned() + ".",
    ] {
        let host = guest.host.clone();
        assert_eq!(
            status(Guest { host, cookie }.get(&site, "/").bearer_auth(OPERATOR)).await,
            403
        );
    }
    let report = stranger.sees(&site, "The app did not start").await;
    assert!(report.contains("&lt;b&gt;${API_KEY}"), "{report}");
    client.stop_preview(&broken).await.unwrap();
    let listed = backend.list(&owner.installation).await.unwrap();
    assert!(listed.iter().all(|(_, it)| it.run != broken.as_str()));

    until_no_sandbox(&site).await;
    assert!(!is_held().await);
    assert_eq!(status(guest.get(&site, "/headers")).await, 503);
    assert!(site.runs.previews("acme").await.unwrap().is_empty());
    guest.sees(&site, "Guests only").await;
    site.stop().await;
    until_no_sandbox(&site).await;
}

#[tokio::test]
async fn a_link_and_its_cookie_expire() {
    let previews = PreviewSettings {
        link_ttl: Duration::from_secs(3),
        ..Default::default()
    };
    let site = Site::with(ServerSettings {
        previews,
        ..Default::default()
    })
    .await;
    let run = guestbook(&site, "acme", json!({})).await;
    let link = site.client(OPERATOR).open_preview(&run).await.unwrap().url;
    let guest = Guest::following(&site, &link).await.unwrap();
    guest.sees(&site, "this server starts no sandboxes").await;
    guest.sees(&site, "needs a link that has not expired").await;
    assert!(Guest::following(&site, &link).await.is_none());
}
