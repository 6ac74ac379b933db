use serde_json::json;
use triyoke_domain::{Job, job::Attachment};
use triyoke_runs::Filter;

use super::visitor::visit;
use crate::site::status;

#[tokio::test]
async fn a_file_larger_than_a_job_arrives_whole_from_the_form_and_over_http() {
    visit(async |site, visitor| {
        let content: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
        let path = "/tmp/prix été.bin";
        visitor.sandbox.write_file(path, &content).await.unwrap();
        visitor.opens("/new").await;
        visitor.types("What should be built?", "A shop").await;
        let upload = json!({"do": "upload", "role": "button", "name": "Attachments", "path": path});
        visitor.does(json!([upload])).await;
        visitor.clicks("button", "Start the run").await;
        visitor.clicks("link", "Spec").await;
        visitor.sees("Attached: prix été.bin").await;
        let job = Job {
            attachments: vec![Attachment::new("prix été.bin", &content)],
            ..Job::new("A shop")
        };
        assert_eq!(status(site.post("/v1/runs").json(&job)).await, 201);

        let listed = site.runs.list(&Filter::default(), None, 9).await.unwrap();
        assert_eq!(listed.runs.len(), 2);
        for run in listed.runs {
            let file = &site.runs.job_record(&run.id).await.unwrap().attachments[0];
            assert!(site.runs.blob(&run.id, &file.blob).await.unwrap() == content);
        }
    })
    .await;
}
