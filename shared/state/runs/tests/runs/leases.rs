use futures::future::join_all;
use triyoke_domain::{
    Charge, EventKind, MAX_FAILURES, Outcome, PauseKind, Policy, Release, Status,
};
use triyoke_runs::{Reserved, RunsError};

use crate::{batch, claim, reserve, start, submit};

#[tokio::test]
async fn of_many_claims_on_one_step_one_wins() {
    let (_redis, runs) = start(Policy::default()).await;
    let step = submit(&runs).await.step("build-1");
    let claims = join_all((0..20).map(|_| runs.claim(&step, "worker"))).await;
    assert_eq!(claims.into_iter().flat_map(Result::unwrap).count(), 1);
}

#[tokio::test]
async fn a_lease_that_was_taken_over_can_write_nothing() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    claim(&runs, &id).await;
    runs.sweep().await.unwrap();
    let old = claim(&runs, &id).await;
    let Ok(Reserved::Granted(ticket, ())) = reserve(&old, 1.0).await else {
        panic!("nothing was reserved")
    };
    runs.sweep().await.unwrap();
    let new = claim(&runs, &id).await;
    let stored = async || {
        (
            runs.run(&id).await,
            runs.budget(&id).await,
            runs.event_count(&id).await,
            runs.transcript_length(&old.id).await,
        )
    };
    let before = stored().await;

    let outcomes = [
        old.renew().await,
        old.store(batch(10)).await,
        old.note_progress().await,
        reserve(&old, 1.0).await.map(drop),
        old.settle(ticket, Charge::Nothing, batch(10)).await,
        old.release(Release::Handover).await,
        old.pause_run(PauseKind::Cap, "why", None).await,
        old.abandon("why").await,
        old.finish(Outcome::Stalled("why".into())).await,
    ];
    assert_eq!(outcomes.to_vec(), vec![Err(RunsError::Fenced); 9]);
    assert_eq!((stored().await, new.renew().await), (before, Ok(())));
}

#[tokio::test]
async fn a_run_ends_once_however_its_endings_race() {
    let (_redis, runs) = start(Policy::default()).await;
    for delay in 0..20 {
        let id = submit(&runs).await;
        let lease = claim(&runs, &id).await;
        let cancel = async {
            for _ in 0..delay {
                runs.run(&id).await.unwrap();
            }
            runs.cancel(&id).await
        };
        let (finished, cancelled) =
            tokio::join!(lease.finish(Outcome::Stalled("why".into())), cancel);
        assert_ne!(finished.is_ok(), cancelled.is_ok());
        let events = runs.events(&id, 0, 100).await.unwrap();
        let is_final = |kind: &EventKind| match kind {
            EventKind::Status { status, .. } => status.is_final(),
            _ => false,
        };
        assert_eq!(
            events.iter().filter(|event| is_final(&event.kind)).count(),
            1
        );
        assert_eq!(runs.results(&id).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_run_whose_worker_dies_while_it_is_paused_goes_on_when_resumed() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    claim(&runs, &id).await;
    runs.pause(&id, "lunch").await.unwrap();
    runs.sweep().await.unwrap();
    assert!(
        runs.claim(&id.step("build-1"), "worker")
            .await
            .unwrap()
            .is_none()
    );
    runs.resume(&id, Default::default()).await.unwrap();
    assert_eq!(claim(&runs, &id).await.run.status, Status::Running);
}

#[tokio::test]
async fn a_step_that_moves_forward_between_its_crashes_is_still_given_up_in_the_end() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    for _ in 0..MAX_FAILURES {
        claim(&runs, &id).await.note_progress().await.unwrap();
        runs.sweep().await.unwrap();
    }
    let run = runs.run(&id).await.unwrap();
    assert!(run.status == Status::Error && run.reason.unwrap().contains("25 failures in all"));
}

#[tokio::test]
async fn the_time_in_which_a_killed_worker_held_the_step_does_not_count() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    let renew_every = runs.timing().renew_every;
    claim(&runs, &id).await;
    tokio::time::sleep(renew_every * 3).await;
    runs.sweep().await.unwrap();
    let lease = claim(&runs, &id).await;
    let counted = lease.run.running_time(lease.step.queued_at);
    assert!(
        counted >= renew_every && counted < renew_every * 2,
        "{counted:?}"
    );
}
