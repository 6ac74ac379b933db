use triyoke_connection::SandboxError;
use triyoke_engine::SandboxSettings;
use triyoke_testbed::eventually;

use crate::support::Trial;

pub async fn listing_and_removing_spare_other_installations(settings: SandboxSettings) {
    let (ours, theirs) = tokio::join!(Trial::start(&settings), Trial::start(&settings));
    let list = async || ours.backend.list(&ours.owner.installation).await.unwrap();
    assert_eq!(list().await, [(ours.id.clone(), ours.owner.clone())]);

    tokio::try_join!(ours.backend.remove(&ours.id), ours.backend.remove(&ours.id)).unwrap();
    assert_eq!(list().await, []);
    assert_eq!(ours.backend.remove(&ours.id).await, Ok(()));
    assert!(matches!(ours.sandbox.closed().await, SandboxError::Gone(_)));
    assert_eq!(theirs.text("echo alive").await, "alive");
    theirs.end().await;
}

pub async fn orphaned_processes_are_reaped(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    trial
        .text("for _ in {1..20}; do (setsid sleep 0.1 &); done")
        .await;
    eventually("the orphans to go", async || {
        (trial.run("pgrep -cx sleep").await.text == "0\n").then_some(())
    })
    .await;
    trial.end().await;
}
