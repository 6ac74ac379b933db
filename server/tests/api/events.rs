use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use triyoke_client::{Client, ErrorKind, RunService};
use triyoke_samples::{claim, play, play_step};
use triyoke_server::{Grant, ServerSettings};
use triyoke_testbed::{FaultProxy, soon};

use crate::site::{OPERATOR, Site, status};

#[tokio::test]
async fn the_client_gets_each_event_once_though_its_connection_is_cut_at_every_step() {
    let site = Site::start().await;
    let id = site.queued_run("acme").await;
    let proxy = FaultProxy::start(&site.url).await;
    let mut events = Client::new(&proxy.url(), Some(&OPERATOR.into()))
        .unwrap()
        .follow(&id, 0);
    let mut seen = vec![events.try_next().await.unwrap().unwrap()];
    while let Some(lease) = claim(&site.runs, &id).await {
        proxy.cut();
        play_step(&lease).await;
        proxy.heal();
        seen.extend(soon("an event", events.try_next()).await.unwrap());
    }
    seen.extend(
        soon("the end", events.try_collect::<Vec<_>>())
            .await
            .unwrap(),
    );
    assert_eq!(
        seen,
        (0..)
            .zip(site.runs.events(&id, 0, 1000).await.unwrap())
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn a_stream_lasts_through_a_pause_and_after_its_end_there_is_no_content() {
    let site = Site::with(ServerSettings {
        keep_alive: Duration::from_millis(20),
        ..Default::default()
    })
    .await;
    let id = site.queued_run("acme").await;
    site.runs.pause(&id, "lunch").await.unwrap();
    let path = format!("/v1/runs/{id}/events");
    let mut response = site.get(&path).send().await.unwrap();
    let mut text = String::new();
    while text
        .split_once("lunch")
        .is_none_or(|(_, rest)| rest.matches("\n:").count() < 3)
    {
        text += str::from_utf8(
            &soon("a keep-alive", response.chunk())
                .await
                .unwrap()
                .unwrap(),
        )
        .unwrap();
    }
    site.runs.resume(&id, Default::default()).await.unwrap();
    play(&site.runs, &id).await;
    assert!(
        soon("the end", response.text())
            .await
            .unwrap()
            .contains(r#""status":"passed""#)
    );
    let last = site.runs.event_count(&id).await.unwrap() - 1;
    assert_eq!(
        status(site.get(&path).header("last-event-id", last - 1)).await,
        200
    );
    assert_eq!(
        status(site.get(&path).header("last-event-id", last)).await,
        204
    );
}

#[tokio::test]
async fn stopping_closes_streams_cleanly_without_waiting_out_the_grace() {
    let mut site = Site::with(ServerSettings {
        shutdown_grace: Duration::from_secs(3600),
        ..Default::default()
    })
    .await;
    let id = site.queued_run("acme").await;
    let response = site
        .get(&format!("/v1/runs/{id}/events"))
        .send()
        .await
        .unwrap();
    site.stop().await;
    assert!(response.text().await.unwrap().ends_with("\n\n"));
}

#[tokio::test]
async fn revoking_a_token_ends_its_streams() {
    let site = Site::with(ServerSettings {
        keep_alive: Duration::from_millis(20),
        ..Default::default()
    })
    .await;
    let id = site.queued_run("acme").await;
    let mut events = site
        .client(&site.token(Grant::tenant("acme")).await)
        .follow(&id, 0);
    events.try_next().await.unwrap();
    site.tokens()
        .revoke(&site.tokens().list().await.unwrap()[0].id)
        .await
        .unwrap();
    assert_eq!(
        soon("the refusal", events.next())
            .await
            .unwrap()
            .unwrap_err()
            .kind,
        ErrorKind::Unauthorized
    );
}
