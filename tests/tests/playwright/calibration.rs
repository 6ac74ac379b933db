//! A calibration app and its twin.

use triyoke_testbed::free_port;
use triyoke_tests::playwright::{Results, calibration_project, proofs};
use triyoke_tuning::calibration::{Version, shipped_set};

/// Playwright's results, which must be Triyoke's, and the criteria that the version breaks.
async fn test_ledger(version: Version) -> (Results, Vec<String>) {
    let set = shipped_set();
    let case = set.iter().find(|case| case.name == "ledger").unwrap();
    let project = calibration_project(case, version, free_port()).await;
    let (run, replayed) = project.replay(&case.spec.markdown, &proofs(case)).await;
    project.export(&run).await;
    let tested = project.playwright("app", &[]).await;
    assert_eq!(tested.endings, replayed.endings, "{tested:#?}");
    assert_eq!(tested.all().count(), case.spec.criteria.len());
    let ids = tested.endings.keys().cloned();
    let broken = ids
        .filter(|id| case.defect(version, id).is_some())
        .collect();
    (tested, broken)
}

#[tokio::test]
async fn the_tests_are_green_on_the_twin() {
    let (tested, _) = test_ledger(Version::Twin).await;
    assert_eq!(tested.messages, [""; 0]);
}

#[tokio::test]
async fn on_the_seeded_app_they_are_red_at_the_same_steps_as_the_replay() {
    let (tested, broken) = test_ledger(Version::Seeded).await;
    assert!(!broken.is_empty());
    assert_eq!(tested.red(), broken);
}
