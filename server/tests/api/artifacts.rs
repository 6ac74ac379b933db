use std::fs;

use serde_json::Value;
use triyoke_client::{ErrorKind, RunService};
use triyoke_runs::Batch;
use triyoke_samples::{SCREENSHOT, VERSIONS, claim, talk};

use crate::site::{OPERATOR, Site, header};

#[tokio::test]
async fn git_clones_the_bundle_of_the_head_and_of_each_round() {
    let site = Site::start().await;
    let id = site.passed_run("acme").await;
    let client = site.client(OPERATOR);
    for (round, version) in [(None, 1), (Some("1"), 0), (Some("2"), 1)] {
        let name = round.unwrap_or("head");
        fs::write(
            site.folder.path().join("app.bundle"),
            client.bundle(&id, round).await.unwrap(),
        )
        .unwrap();
        site.run("git", &["clone", "app.bundle", name]).await;
        assert_eq!(
            fs::read_to_string(site.folder.path().join(name).join("index.html")).unwrap(),
            VERSIONS[version]
        );
        assert_eq!(
            site.run("git", &["-C", name, "log", "--oneline"])
                .await
                .lines()
                .count(),
            version + 1
        );
    }
    assert_eq!(
        client.bundle(&id, Some("3")).await.unwrap_err().detail,
        format!("run {id} has no round `3`")
    );
    let early = site.queued_run("acme").await;
    assert_eq!(
        client.bundle(&early, None).await.unwrap_err().kind,
        ErrorKind::NotFound
    );
    assert_eq!(
        client.spec(&early).await.unwrap_err().kind,
        ErrorKind::NotFound
    );
    assert_eq!(client.spec(&id).await.unwrap().criteria.len(), 2);
}

#[tokio::test]
async fn a_screenshot_is_shown_and_any_other_blob_is_an_inert_download() {
    let site = Site::start().await;
    let id = site.queued_run("acme").await;
    let other = site.queued_run("acme").await;
    let lease = claim(&site.runs, &id).await.unwrap();
    let client = site.client(OPERATOR);
    let download = ["application/octet-stream", "attachment"];
    let page = &b"<!doctype html><script>alert(1)</script>"[..];
    for (bytes, served_as) in [
        (SCREENSHOT, ["image/png", "inline"]),
        (page, download),
        (b"<svg onload='a()'/>", download),
    ] {
        let mut batch = Batch::default();
        let hash = batch.blob(bytes);
        lease.store(batch).await.unwrap();
        let response = site
            .get(&format!("/v1/runs/{id}/blobs/{hash}"))
            .send()
            .await
            .unwrap();
        assert_eq!(
            ["content-type", "content-disposition"].map(|name| header(&response, name)),
            served_as
        );
        assert_eq!(header(&response, "x-content-type-options"), "nosniff");
        assert!(header(&response, "content-security-policy").ends_with("sandbox"));
        assert_eq!(client.blob(&id, &hash).await.unwrap(), bytes);
        assert_eq!(
            client.blob(&other, &hash).await.unwrap_err().kind,
            ErrorKind::NotFound
        );
    }
}

#[tokio::test]
async fn a_transcript_comes_in_pages_as_it_was_stored() {
    let site = Site::start().await;
    let id = site.queued_run("acme").await;
    let client = site.client(OPERATOR);
    let lease = claim(&site.runs, &id).await.unwrap();
    assert_eq!(client.transcript(&lease.id, 0, 10).await.unwrap().total, 0);
    talk(&lease, 5).await;
    let mut from = Some(0);
    let mut entries = Vec::<Value>::new();
    while let Some(position) = from {
        let page = client.transcript(&lease.id, position, 4).await.unwrap();
        assert_eq!(page.total, 11);
        entries.extend(
            page.entries
                .iter()
                .map(|entry| serde_json::from_str::<Value>(entry.get()).unwrap()),
        );
        from = page.next;
    }
    assert_eq!(
        entries,
        site.runs
            .transcript::<Value>(&lease.id, 0, 100)
            .await
            .unwrap()
    );
    assert!(
        client
            .transcript(&lease.id, u64::MAX, 4)
            .await
            .unwrap()
            .entries
            .is_empty()
    );
    assert_eq!(
        client
            .transcript(&id.step("a/b"), 0, 4)
            .await
            .unwrap_err()
            .detail,
        format!("run {id} has no step `a/b`")
    );
}
