use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};
use triyoke_runs::Channel;
use triyoke_testbed::{HttpServer, eventually, soon};

use crate::rig::{Example, Rig, SECRET, job, name_of};

const OTHER_SECRET: &str = "whsec_YW5vdGhlci1zZWNyZXQtdGhhdC1pcy1sb25nLWVub3VnaA==";

/// Answers with the given statuses in turn, and then with 200.
pub struct Receiver {
    pub http: HttpServer,
    calls: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    pub async fn start(rig: &mut Rig, statuses: &'static [u16]) -> Self {
        let calls = Arc::<Mutex<Vec<Value>>>::default();
        let seen = calls.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            let mut calls = seen.lock().unwrap();
            let event = serde_json::from_str::<Value>(&body).unwrap();
            assert_eq!(event["id"], headers["webhook-id"].to_str().unwrap());
            calls.push(event);
            let status =
                StatusCode::from_u16(*statuses.get(calls.len() - 1).unwrap_or(&200)).unwrap();
            (status, [("location", "/elsewhere")])
        };
        let http = HttpServer::start(Router::new().fallback(answer)).await;
        rig.allow_hosts.push(http.host.clone());
        Self { http, calls }
    }

    pub fn calls(&self) -> Vec<Value> {
        self.calls.lock().unwrap().clone()
    }

    fn names(&self) -> Vec<String> {
        self.calls()
            .iter()
            .map(|event| name_of(event).to_owned())
            .collect()
    }

    fn job(&self) -> Value {
        json!({ "mode": "solo", "webhook": self.http.url("/secret-path") })
    }
}

#[tokio::test]
async fn the_standard_library_accepts_the_signature_of_either_secret_and_no_other() {
    let mut rig = Rig::on_one_machine().await;
    let mut receiver = Example::start("receive_webhooks.py", &["0"], ("WEBHOOK_SECRET", SECRET));
    let host = receiver.line().await;
    rig.allow_hosts.push(host.clone());
    rig.tenant().webhook_secret = Some(OTHER_SECRET.into());
    let id = rig
        .submit(json!({ "prompt": "Ein Zeitgeber für 日本", "webhook": format!("http://{host}/") }))
        .await;
    rig.courier().flush(&id).await.unwrap();
    assert_eq!(
        rig.notices(&id).await,
        [format!(
            "webhook failed and will be retried: {host} answered 401"
        )]
    );

    rig.tenant().webhook_secret = Some(format!("{OTHER_SECRET} {SECRET}").into());
    rig.finish(&id).await;
    rig.courier().flush(&id).await.unwrap();

    for name in ["run.accepted", "run.started", "round.judged", "run.ended"] {
        assert_eq!(name_of(&receiver.event().await), name);
    }
    assert_eq!(rig.runs.unsent_channels(&id).await.unwrap(), []);
}

#[tokio::test]
async fn a_failed_call_is_repeated_in_order_by_the_next_courier_and_no_redirect_is_followed() {
    let mut rig = Rig::on_one_machine().await;
    let receiver = Receiver::start(&mut rig, &[307, 503, 404]).await;
    rig.settings.dashboard_url = Some("https://triyoke.example".parse().unwrap());
    let id = rig.submit(receiver.job()).await;
    rig.finish(&id).await;
    rig.courier().flush(&id).await.unwrap();
    assert_eq!(receiver.names(), ["run.accepted"]);

    let _courier = rig.serve();
    rig.until_all_is_sent(&id).await;

    assert_eq!(
        receiver.names(),
        [&["run.accepted"; 4][..], &["run.started", "run.ended"]].concat()
    );
    assert_eq!(receiver.calls()[0], receiver.calls()[3]);
    assert_eq!(
        [4, 5].map(|call| receiver.calls()[call]["data"]["preview_url"].clone()),
        [
            Value::Null,
            json!(format!("https://triyoke.example/runs/{id}/try"))
        ]
    );
    let notice = format!(
        "{} answered 307, and redirects are not followed",
        receiver.http.host
    );
    assert_eq!(
        rig.notices(&id).await,
        [format!("webhook failed and will be retried: {notice}")]
    );
}

#[tokio::test]
async fn an_event_is_given_up_on_a_410_or_when_its_time_is_over() {
    for (statuses, retry_for) in [(&[410], Duration::from_secs(600)), (&[500], Duration::ZERO)] {
        let mut rig = Rig::on_one_machine().await;
        rig.settings.retry_for = retry_for;
        let receiver = Receiver::start(&mut rig, statuses).await;
        let id = rig.submit(receiver.job()).await;
        rig.runs.cancel(&id).await.unwrap();

        rig.courier().flush(&id).await.unwrap();

        assert_eq!(receiver.names(), ["run.accepted", "run.ended"]);
        let notices = rig.notices(&id).await;
        assert!(
            matches!(&notices[..], [it] if it.contains("for good") && !it.contains("secret-path")),
            "{notices:?}"
        );
    }
}

#[tokio::test]
async fn a_receiver_that_never_answers_holds_up_no_other() {
    let mut rig = Rig::on_one_machine().await;
    let stuck_calls = Arc::new(Mutex::new(0));
    let counted = stuck_calls.clone();
    let hang = async move || {
        *counted.lock().unwrap() += 1;
        std::future::pending::<()>().await
    };
    let stuck = HttpServer::start(Router::new().fallback(hang)).await;
    rig.allow_hosts.push(stuck.host.clone());
    let receiver = Receiver::start(&mut rig, &[]).await;
    futures::future::join_all((0..150).map(|_| rig.submit(json!({ "webhook": stuck.url("/") }))))
        .await;
    let _courier = rig.serve();
    eventually("stuck calls", async || {
        (*stuck_calls.lock().unwrap() >= 8).then_some(())
    })
    .await;

    let id = rig.submit(receiver.job()).await;
    rig.until_all_is_sent(&id).await;

    assert_eq!(
        (receiver.names(), *stuck_calls.lock().unwrap()),
        (vec!["run.accepted".to_owned()], 8)
    );
}

#[tokio::test]
async fn a_courier_that_stops_gives_its_claim_back() {
    let mut rig = Rig::on_one_machine().await;
    let (called, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let hang = async move || {
        called.send(()).unwrap();
        std::future::pending::<()>().await
    };
    let stuck = HttpServer::start(Router::new().fallback(hang)).await;
    rig.allow_hosts.push(stuck.host.clone());
    let id = rig.submit(json!({ "webhook": stuck.url("/") })).await;
    let courier = rig.serve();
    soon("the call", calls.recv()).await;

    drop(courier);

    let outbox = eventually("the claim", async || {
        rig.runs
            .claim_outbox(Channel::Webhook, &id, false)
            .await
            .unwrap()
    });
    assert_eq!(outbox.await.failures(), 0);
}

#[tokio::test]
async fn an_address_that_egress_refuses_is_refused_at_submission_and_again_at_the_call() {
    let mut rig = Rig::on_one_machine().await;
    let receiver = Receiver::start(&mut rig, &[]).await;
    let wanted = job(receiver.job());
    assert_eq!(rig.courier().check(&wanted, "default").await, Ok(()));
    let no_secret = rig.courier().check(&wanted, "other").await.unwrap_err().0;
    assert!(no_secret.contains("courier.tenants.other.webhook_secret"));

    rig.allow_hosts.clear();
    let id = rig.submit(receiver.job()).await;
    rig.courier().flush(&id).await.unwrap();

    let remedy = format!("--allow-host {}", receiver.http.host);
    assert!(
        rig.courier()
            .check(&wanted, "default")
            .await
            .unwrap_err()
            .0
            .contains(&remedy)
    );
    assert!(rig.notices(&id).await[0].contains(&remedy));
    assert_eq!(receiver.names(), [""; 0]);
}

#[tokio::test]
async fn a_run_shows_only_the_host_of_its_webhook() {
    let rig = Rig::on_one_machine().await;
    let id = rig
        .submit(
            serde_json::json!({ "webhook": "https://hooks.test:8443/services/marker?key=marker" }),
        )
        .await;
    let detail = rig.runs.detail(&id).await.unwrap();
    assert_eq!(detail.job.webhook.as_deref(), Some("hooks.test:8443"));
    assert!(!serde_json::to_string(&detail).unwrap().contains("marker"));
}
