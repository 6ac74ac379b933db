//! Resuming on another model or in a fresh conversation, through the API and the dashboard's form.

use serde_json::json;
use triyoke_client::ErrorKind;
use triyoke_domain::{PauseKind, Role, RunId, Status};

use crate::site::{Site, refused, status};

const SONNET: &str = "anthropic/claude-sonnet-5-5";

async fn blocked_run(site: &Site) -> RunId {
    let id = site.queued_run("default").await;
    let lease = triyoke_samples::claim(&site.runs, &id).await.unwrap();
    lease
        .pause_run(PauseKind::Blocked, "the model declined to go on", None)
        .await
        .unwrap();
    id
}

async fn assert_goes_on_afresh_with_sonnet(site: &Site, id: &RunId) {
    let lease = triyoke_samples::claim(&site.runs, id).await.unwrap();
    assert_eq!(
        Role::ALL.map(|role| lease.job().model_for(role)),
        [SONNET; 3]
    );
    assert_eq!(lease.run.model, SONNET);
    assert!(
        lease
            .job_record
            .dropped_histories
            .contains_key(&lease.id.name)
    );
}

#[tokio::test]
async fn the_api_resumes_on_another_model_and_a_bad_name_changes_nothing() {
    let site = Site::start().await;
    let id = blocked_run(&site).await;
    let resume = |body| site.post(&format!("/v1/runs/{id}/resume")).json(&body);
    assert!(
        refused(resume(json!({"model": "sonnet"})), ErrorKind::Refused)
            .await
            .contains("PROVIDER/NAME")
    );
    assert_eq!(site.runs.run(&id).await.unwrap().status, Status::Paused);
    assert_eq!(
        status(resume(json!({"model": SONNET, "fresh": true}))).await,
        200
    );
    assert_goes_on_afresh_with_sonnet(&site, &id).await;
}

#[tokio::test]
async fn the_dashboard_offers_another_model_and_a_fresh_conversation() {
    let site = Site::start().await;
    let id = blocked_run(&site).await;
    let page = site
        .get(&format!("/runs/{id}"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        page.contains("name=\"model\"") && page.contains("name=\"fresh\""),
        "{page}"
    );
    let form = site
        .post(&format!("/runs/{id}/resume"))
        .body(format!("max_usd=&model={SONNET}&fresh=true"));
    assert_eq!(status(form).await, 303);
    assert_goes_on_afresh_with_sonnet(&site, &id).await;
}
