//! What becomes of the checks that an evaluation was given.

use triyoke_domain::{Check, Job, Mode};
use triyoke_report::unused_checks;

use crate::Ended;

/// Makes the run an evaluation that was given its own checks, and one of a reworded criterion.
fn give_checks(ended: &mut Ended) -> Check {
    let own = ended.detail.artifacts.checks.iter();
    let mut saved: Vec<Check> = own.filter(|it| it.failure.is_none()).cloned().collect();
    let stray = Check {
        proves: "Other words".to_owned(),
        ..saved[0].clone()
    };
    saved.push(stray.clone());
    ended.detail.job.mode = Mode::Evaluate;
    ended.detail.job.checks = saved;
    stray
}

async fn written(ended: &Ended) -> Vec<Check> {
    serde_json::from_str(&ended.text("checks.json").await).unwrap()
}

#[tokio::test]
async fn a_check_that_fits_no_criterion_is_named_and_goes_only_after_a_pass() {
    let mut failed = Ended::failed().await;
    let stray = give_checks(&mut failed);
    assert!(written(&failed).await.contains(&stray));
    let said = unused_checks(&failed.detail).unwrap();
    assert!(said.contains("is kept in") && said.ends_with("C1: Other words"));

    let mut passed = Ended::of(Job::new("Notes")).await;
    let stray = give_checks(&mut passed);
    assert!(!written(&passed).await.contains(&stray));
    assert!(passed.text("report.html").await.contains("is left out of"));
    passed.detail.job.replay_only = true;
    assert_eq!(written(&passed).await, passed.detail.job.checks);
}

#[tokio::test]
async fn a_check_that_an_evaluator_overruled_is_kept_but_cannot_pass_its_criterion_alone() {
    let mut ended = Ended::failed().await;
    give_checks(&mut ended);
    ended.detail.artifacts.checks.clear();
    let written = written(&ended).await;
    let failures: Vec<_> = written.iter().map(|it| it.failure.as_deref()).collect();
    let note = Some("The heading is missing.");
    assert_eq!(failures, [None, note, note]);
}
