//! The workers' key and passwords are markers that must turn up nowhere.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use triyoke_broker::{Message, Queue};
use triyoke_domain::{Job, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::Filter;
use triyoke_testbed::docker;
use triyoke_tests::{KEY, fixtures, roles};

use crate::support::*;

const REDIS_PASSWORD: &str = "marker-redis-41d8cd98f00b";

#[tokio::test(flavor = "multi_thread")]
async fn no_key_or_password_reaches_a_sandbox_a_log_the_store_or_a_prompt() {
    let gate = Gate::default();
    let has_failed = AtomicBool::new(false);
    let held = gate.clone();
    let script = move |request: &Request| match request.turn() {
        0 if !has_failed.swap(true, SeqCst) => {
            Answer::error(500, "api_error", &format!("no route for key {KEY}"))
        }
        0 => roles::bash(
            "{ env; cat /proc/[0-9]*/{environ,cmdline} 2>&1 | tr '\\0' '\\n'; } | tee seen",
        ),
        _ => held.hold(roles::submit(serde_json::json!({"summary": "Done"}))),
    };
    let mut fleet = no_workers("agent.retry_wait = '1ms'").start(script).await;
    fleet
        .redis
        .command::<()>(&[
            "ACL",
            "SETUSER",
            "worker",
            "on",
            &format!(">{REDIS_PASSWORD}"),
            "~*",
            "+@all",
        ])
        .await;
    let redis_url = format!(
        "redis://worker:{REDIS_PASSWORD}@127.0.0.1:{}",
        fleet.redis.port()
    );
    let amqp_password = fleet.amqp_url.split([':', '@']).nth(2).unwrap().to_owned();
    fleet
        .add_worker_with(
            Role::Generator,
            &[("TRIYOKE_REDIS_URL", &redis_url), ("RUST_LOG", "debug")],
        )
        .await;

    let careless = Job {
        prompt: format!("Use {KEY}, {redis_url} and {}", fleet.amqp_url),
        ..solo()
    };
    fleet
        .runs
        .broker()
        .publish(
            &Queue::Jobs,
            Message::json(serde_json::to_vec(&careless).unwrap()),
        )
        .await
        .unwrap();
    fleet.asked("build-1", 1).await;
    let container = docker(&["inspect", &fleet.sandboxes()[0]]).concat();
    gate.open();
    let id = fleet
        .runs
        .list(&Filter::default(), None, 1)
        .await
        .unwrap()
        .runs
        .remove(0)
        .id;
    let run = fleet.settled(&id).await;
    assert_eq!(run.run.status, Status::Unverified);

    let places = [
        ("the container", container, "triyoke.run"),
        (
            "the sandbox",
            fs::read_to_string(fleet.delivered(&run).await.join("seen")).unwrap(),
            "HTTP_PROXY=",
        ),
        ("the log", fleet.workers[0].log(), "DEBUG"),
        (
            "the store",
            String::from_utf8_lossy(&fixtures::dump(&fleet.redis).await).into_owned(),
            "no route for key",
        ),
        (
            "the prompt",
            fleet.asked("build-1", 1).await.body().to_string(),
            "Use [masked]",
        ),
    ];
    for (place, text, sign) in places {
        assert!(text.contains(sign), "{place} was not read");
        for marker in [KEY, REDIS_PASSWORD, &amqp_password] {
            assert_eq!(
                text.lines().find(|line| line.contains(marker)),
                None,
                "{marker} is in {place}"
            );
        }
    }
}
