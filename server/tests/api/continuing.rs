//! Every way to continue a run takes over the same things from it.

use serde_json::json;
use triyoke_domain::{Job, Origin};

use crate::site::{OPERATOR, Site, header};

#[tokio::test]
async fn the_api_the_dashboard_and_the_store_inherit_alike() {
    let site = Site::start().await;
    let first = json!({
        "prompt": "Notes",
        "model": "anthropic/cheap",
        "max_usd": 2,
        "tests": ["make test"],
        "labels": {"team": "web"},
        "setup": "make", "deliver": {"remote": "https://git.test/notes"},
    });
    let first = site
        .runs
        .submit(serde_json::from_value::<Job>(first).unwrap().into())
        .await
        .unwrap()
        .id;
    triyoke_samples::play(&site.runs, &first).await;
    let next = Job {
        continues: Some(first.clone()),
        ..Job::new("Tags")
    };

    let by_api = site
        .client(OPERATOR)
        .continue_run(&first, &Job::new("Tags"), &Origin::default())
        .await
        .unwrap()
        .id;
    let by_store = site.runs.submit(next.clone().into()).await.unwrap().id;
    let form = site
        .post(&format!("/runs/{first}/continue"))
        .body("prompt=Tags&max_usd=")
        .send()
        .await
        .unwrap();
    let by_form = header(&form, "location")
        .trim_start_matches("/runs/")
        .parse()
        .unwrap();
    let earlier = site.runs.job_record(&first).await.unwrap().job;
    let expected = Job {
        prompt: "Tags".into(),
        continues: Some(first),
        ..earlier
    };
    for id in [by_api, by_store, by_form] {
        assert_eq!(site.runs.job_record(&id).await.unwrap().job, expected);
    }

    let apart = site
        .runs
        .submit(
            Job {
                inherit: Some(false),
                ..next
            }
            .into(),
        )
        .await
        .unwrap()
        .id;
    let apart = site.runs.job_record(&apart).await.unwrap().job;
    assert!(apart.tests.is_empty() && apart.deliver.is_none() && apart.max_usd == Some(50.0));
}
