use futures::future::join_all;
use triyoke_domain::{Cap, Charge, PauseKind, Policy, Usd};
use triyoke_runs::{CapReached, Reserved};

use crate::{claim, reserve, start, submit};

#[tokio::test]
async fn runs_that_race_for_the_daily_cap_get_no_more_than_it_and_wait_for_what_is_only_reserved() {
    let (_redis, runs) = start(Policy {
        daily_usd: Some(10.0),
        ..Policy::default()
    })
    .await;
    let leases = join_all((0..12).map(async |_| claim(&runs, &submit(&runs).await).await)).await;
    let mut granted = Vec::new();
    let mut held_back = Vec::new();
    for (lease, reserved) in leases
        .iter()
        .zip(join_all(leases.iter().map(|lease| reserve(lease, 3.0))).await)
    {
        match reserved.unwrap() {
            Reserved::Granted(ticket, ()) => granted.push((lease, ticket)),
            Reserved::HeldByOthers { .. } => held_back.push(lease),
            Reserved::Exhausted(CapReached { reason, .. }) => {
                panic!("nothing is spent yet, but {reason}")
            }
        }
    }
    assert_eq!((granted.len(), held_back.len()), (3, 9));

    let (lease, ticket) = granted.remove(0);
    lease
        .settle(ticket, Charge::Nothing, Default::default())
        .await
        .unwrap();
    assert!(matches!(
        reserve(held_back[0], 3.0).await,
        Ok(Reserved::Granted(..))
    ));
    runs.sweep().await.unwrap();
    let late = claim(&runs, &submit(&runs).await).await;
    assert!(matches!(
        reserve(&late, 3.0).await,
        Ok(Reserved::Exhausted(CapReached {
            cap: Cap::Shared,
            wake_after: Some(_),
            ..
        }))
    ));
}

#[tokio::test]
async fn a_call_whose_worker_died_counts_in_full() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    reserve(&claim(&runs, &id).await, 30.0).await.unwrap();
    runs.sweep().await.unwrap();
    assert_eq!(
        runs.budget(&id).await.unwrap().unconfirmed.usd,
        Usd::from_dollars(30.0)
    );
    assert!(matches!(
        reserve(&claim(&runs, &id).await, 30.0).await,
        Ok(Reserved::Exhausted(CapReached {
            cap: Cap::Usd,
            wake_after: None,
            ..
        }))
    ));
}

#[tokio::test]
async fn a_dead_reservation_is_settled_for_those_who_wait_and_its_step_is_left_alone() {
    let (_redis, runs) = start(Policy {
        daily_usd: Some(2.0),
        ..Policy::default()
    })
    .await;
    let killed = submit(&runs).await;
    reserve(&claim(&runs, &killed).await, 1.5).await.unwrap();
    let waiting = claim(&runs, &submit(&runs).await).await;
    let Ok(Reserved::HeldByOthers { reason }) = reserve(&waiting, 1.5).await else {
        panic!("the cap has room for one")
    };
    assert!(
        reason.contains("the installation's daily cap of $2.00"),
        "{reason}"
    );

    for _ in 0..2 {
        runs.settle_lapsed_calls().await.unwrap();
    }
    assert_eq!(
        runs.budget(&killed).await.unwrap().unconfirmed.usd,
        Usd::from_dollars(1.5)
    );
    assert!(
        runs.claim(&killed.step("build-1"), "another")
            .await
            .unwrap()
            .is_none()
    );
    assert!(matches!(
        reserve(&waiting, 1.5).await,
        Ok(Reserved::Exhausted(CapReached {
            cap: Cap::Shared,
            wake_after: Some(_),
            ..
        }))
    ));
    assert!(matches!(
        reserve(&waiting, 0.5).await,
        Ok(Reserved::Granted(..))
    ));
}

#[tokio::test]
async fn a_pause_keeps_the_cap_that_was_reached_until_the_run_is_resumed() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    let lease = claim(&runs, &id).await;
    let Ok(Reserved::Exhausted(reached)) = reserve(&lease, 51.0).await else {
        panic!("the default cap is $50")
    };
    lease.pause_at_cap(&reached).await.unwrap();
    let paused = runs.detail(&id).await.unwrap();
    assert_eq!(paused.run.paused_for, Some(PauseKind::Cap));
    assert_eq!(paused.cap_reached, Some(Cap::Usd));

    runs.resume(&id, Default::default()).await.unwrap();
    assert_eq!(runs.detail(&id).await.unwrap().cap_reached, None);
}
