//! Redis, RabbitMQ, Docker and package mirrors that break.

use std::time::Duration;

use axum::{Router, http::StatusCode};
use triyoke_broker::{Message, Queue};
use triyoke_domain::{Job, Mode, Role, RunId, Status};
use triyoke_runs::Filter;
use triyoke_testbed::{EngineRelay, HttpServer, RabbitServer, eventually};
use triyoke_tests::{Fleet, Setup, plain};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_loses_its_broker_keeps_its_step_and_a_job_sent_twice_runs_once() {
    let gate = Gate::default();
    let mut fleet = no_workers("").start(gate.team_held_at("build-1", 1)).await;
    let links = fleet.add_linked_worker(Role::Generator).await;
    publish(&fleet, &solo(), "twice").await;
    fleet.asked("build-1", 1).await;
    let id = only_run(&fleet).await;
    links.broker.cut();

    fleet.add_worker(Role::Generator).await;
    publish(&fleet, &solo(), "twice").await;
    let step = triyoke_runs::format::encode(&triyoke_runs::StepMessage {
        step: id.step("build-1"),
    });
    fleet
        .runs
        .broker()
        .publish(&Queue::steps(Role::Generator), Message::json(step))
        .await
        .unwrap();
    for queue in [Queue::Jobs, Queue::steps(Role::Generator)] {
        eventually("the copy to be taken", async || {
            (fleet.runs.broker().waiting(&queue).await == Ok(0)).then_some(())
        })
        .await;
    }
    gate.open();
    assert_built(&fleet, &id).await;
    assert_eq!(
        (only_run(&fleet).await, fleet.model.request_count()),
        (id.clone(), 4)
    );
    assert_eq!(holders(&fleet, &id, "build-1").await, ["generator-1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redis_restart_that_outlasts_the_lease_costs_no_call() {
    let gate = Gate::default();
    let settings = "lease = { ttl = '6s', renew_every = '2s' }";
    let mut fleet = planners(2, settings)
        .start(gate.team_held_at("plan", 0))
        .await;
    let id = fleet.submit(planning("a")).await;
    until_asked(&fleet, 1).await;
    fleet.redis.kill().await;
    tokio::time::sleep(Duration::from_secs(7)).await;
    fleet.redis.restart().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    gate.open();
    assert_planned(&fleet, &id).await;
    assert_eq!(
        (
            fleet.model.request_count(),
            holders(&fleet, &id, "plan").await.len()
        ),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_whose_links_fall_silent_connects_again() {
    let settings = "store.timeout = '2s'\nbroker = { heartbeat = '2s', timeout = '3s' }";
    let mut fleet = no_workers(settings).start(plain::team).await;
    let links = fleet.add_linked_worker(Role::Planner).await;
    links.store.drop_silently();
    links.broker.drop_silently();
    publish(&fleet, &planning("a"), "unheard").await;
    until_logged(&fleet.workers[0], "reconnecting to Redis").await;
    until_logged(&fleet.workers[0], "subscribing again").await;
    links.store.heal();
    links.broker.heal();
    assert_planned(&fleet, &only_run(&fleet).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_whose_queue_was_purged_is_sent_again() {
    let mut fleet = no_workers("").start(plain::team).await;
    let id = fleet.submit(planning("a")).await;
    let queue = Queue::steps(Role::Planner).to_string();
    assert_eq!(
        fleet
            .channel()
            .await
            .queue_purge(queue.into(), Default::default())
            .await
            .unwrap(),
        1
    );
    fleet.add_worker(Role::Planner).await;
    assert_planned(&fleet, &id).await;
}

/// RabbitMQ looks for overdue deliveries once a minute, so it takes two to be sure that it has
/// found none.
#[tokio::test(flavor = "multi_thread")]
async fn a_step_outlives_the_consumer_timeout_and_then_a_restart_of_rabbitmq() {
    let mut rabbit = RabbitServer::start_with("consumer_timeout = 60000").await;
    let gate = Gate::default();
    let setup = Setup {
        amqp_url: Some(rabbit.url()),
        ..planners(1, "")
    };
    let fleet = setup.start(gate.team_held_at("plan", 0)).await;
    let id = fleet.submit(planning("a")).await;
    until_asked(&fleet, 1).await;
    tokio::time::sleep(Duration::from_secs(122)).await;
    assert!(
        !fleet.workers[0].log().contains("subscribing again"),
        "{}",
        fleet.workers[0].log()
    );

    rabbit.restart().await;
    gate.open();
    assert_planned(&fleet, &id).await;
    assert_eq!(holders(&fleet, &id, "plan").await.len(), 1);
    assert_planned(&fleet, &fleet.submit(planning("b")).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_waits_while_docker_is_away_and_goes_on_with_its_files() {
    let gate = Gate::default();
    let mut fleet = no_workers("worker.collect_every = '1s'")
        .start(gate.team_held_at("build-1", 1))
        .await;
    let socket = fleet.folder().join("engine.sock");
    let relay = EngineRelay::start(socket.clone());
    fleet
        .add_worker_with(
            Role::Generator,
            &[("DOCKER_HOST", &format!("unix://{}", socket.display()))],
        )
        .await;
    let id = fleet.submit(solo()).await;
    fleet.asked("build-1", 1).await;
    drop(relay);
    gate.open();
    until_noticed(&fleet, &id, "cannot reach Docker", 2).await;

    let _relay = EngineRelay::start(socket);
    assert_built(&fleet, &id).await;
    assert!(
        !fleet.workers[0].log().contains(r#""attempt":3"#),
        "waiting for the engine uses no attempt"
    );
    fleet.until_no_sandbox_is_left().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_mirrors_outage_is_waited_out_and_is_no_failed_round() {
    let repaired = Gate::default();
    let state = repaired.clone();
    let status = async move || {
        if state.is_open() {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        }
    };
    let mirror = HttpServer::start(Router::new().fallback(status)).await;
    let address = &mirror.host;
    let setup = Setup {
        settings: format!("egress.allow_hosts = ['{address}']"),
        ..Setup::default()
    };
    let fleet = setup.start(plain::team).await;
    let install = format!(
        "no_proxy= NO_PROXY= python3 -c 'from urllib.request import *; urlopen(\"http://{address}/\")'"
    );
    let id = fleet
        .submit(Job {
            setup: Some(install),
            ..plain::job(Mode::Continuous, &["a"])
        })
        .await;
    until_noticed(&fleet, &id, "A host that it needs is down", 1).await;
    repaired.open();
    let run = fleet.settled(&id).await.run;
    assert_eq!((run.status, run.rounds), (Status::Passed, 1));
}

async fn publish(fleet: &Fleet, job: &Job, message_id: &str) {
    let message = Message {
        message_id: Some(message_id.into()),
        ..Message::json(serde_json::to_vec(job).unwrap())
    };
    fleet
        .runs
        .broker()
        .publish(&Queue::Jobs, message)
        .await
        .unwrap();
}

async fn only_run(fleet: &Fleet) -> RunId {
    let listed = async || {
        Some(
            fleet
                .runs
                .list(&Filter::default(), None, 10)
                .await
                .unwrap()
                .runs,
        )
        .filter(|runs| !runs.is_empty())
    };
    let runs = eventually("a run", listed).await;
    assert_eq!(runs.len(), 1);
    runs[0].id.clone()
}

async fn until_noticed(fleet: &Fleet, id: &RunId, text: &str, times: usize) {
    eventually(text, async || {
        fleet
            .notices(id)
            .await
            .iter()
            .filter(|it| it.contains(text))
            .nth(times - 1)
            .map(drop)
    })
    .await;
}
