use std::time::Duration;

use triyoke_client::{ErrorKind, wire::Demand};
use triyoke_samples::{claim, play_step};
use triyoke_server::{Hooks, ServerSettings};
use triyoke_testbed::{RedisServer, eventually};

use crate::site::{OPERATOR, Plan, Site, refused};

#[tokio::test]
async fn demand_counts_steps_that_wait_and_steps_that_run_but_none_that_are_paused() {
    let hooks = Hooks::default()
        .metrics(|| "# TYPE triyoke_slots gauge\ntriyoke_slots 3\n# EOF\n".to_owned());
    let site = Plan {
        hooks,
        ..Plan::default()
    }
    .start()
    .await;
    let [waiting, running, planned, paused] = [(); 4].map(|()| site.queued_run("acme"));
    waiting.await;
    claim(&site.runs, &running.await).await.unwrap();
    play_step(&claim(&site.runs, &planned.await).await.unwrap()).await;
    site.runs.pause(&paused.await, "lunch").await.unwrap();
    let client = site.client(OPERATOR);
    assert_eq!(
        client.demand().await.unwrap(),
        Demand {
            planner: 2,
            generator: 1,
            evaluator: 0
        }
    );
    let metrics = client.metrics().await.unwrap();
    for line in [
        r#"triyoke_steps_demand{role="planner"} 2"#,
        r#"triyoke_steps_demand{role="evaluator"} 0"#,
        r#"triyoke_runs{status="running"} 2"#,
        r#"triyoke_runs{status="paused"} 1"#,
    ] {
        assert!(metrics.lines().any(|given| given == line), "{metrics}");
    }
    assert!(metrics.ends_with("triyoke_slots 3\n# EOF\n") && metrics.matches("# EOF").count() == 1);
}

#[tokio::test]
async fn without_its_store_a_server_is_alive_but_not_ready_and_then_recovers() {
    let mut redis = RedisServer::start().await;
    let settings = ServerSettings {
        request_timeout: Duration::from_secs(2),
        ..Default::default()
    };
    let site = Plan {
        redis: Some(&redis),
        settings,
        ..Plan::default()
    }
    .start()
    .await;
    let client = site.client(OPERATOR);
    redis.kill().await;
    client.alive().await.unwrap();
    assert_eq!(
        client.ready().await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
    refused(site.get("/v1/runs"), ErrorKind::Unavailable).await;
    redis.restart().await;
    eventually("readiness", async || client.ready().await.ok()).await;
}

#[tokio::test]
async fn the_job_schema_and_the_document_describe_the_same_job() {
    let site = Site::start().await;
    let client = site.client(OPERATOR);
    let keys = |schema: &serde_json::Value| {
        schema
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    let schema = client.job_schema().await.unwrap();
    let document = client.openapi().await.unwrap();
    assert_eq!(
        keys(&schema["properties"]),
        keys(&document["components"]["schemas"]["Job"]["properties"])
    );
    assert!(keys(&schema["properties"]).contains(&"prompt".to_owned()));
}
