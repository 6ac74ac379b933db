use std::time::Duration;

use proptest::prelude::*;
use triyoke_domain::{
    AfterRelease, Ending, Job, MAX_ATTEMPTS, Origin, Pause, PauseKind, Release, Run, Status, Step,
    Task,
};

fn run() -> Run {
    Run::new(
        "a".parse().unwrap(),
        &Job::new("a"),
        Origin::default(),
        None,
        0,
    )
}

#[test]
fn only_failures_without_progress_use_up_a_steps_attempts() {
    let mut step = Step::new(Task::Import, 0);
    let mut try_once = |release: Release, progresses: bool| {
        step.claim("w", 0);
        if progresses {
            step.note_progress();
        }
        matches!(step.release(release, 0), AfterRelease::GiveUp(_))
    };
    let failure = Release::Failure("x".into());
    let outage = Release::Outage {
        cause: "x".into(),
        at_least: Duration::ZERO,
    };
    assert!(!(0..15).any(|_| try_once(Release::Handover, false)
        || try_once(outage.clone(), false)
        || try_once(failure.clone(), true)));
    assert_eq!(
        (2..20).find(|_| try_once(failure.clone(), false)),
        Some(MAX_ATTEMPTS)
    );
}

#[test]
fn every_kind_of_outage_ends_in_a_pause_for_a_person_and_starts_afresh_after_it() {
    let down = |in_setup| Release::HostDown {
        cause: "x".into(),
        log: "output".into(),
        in_setup,
    };
    let service = Release::Outage {
        cause: "x".into(),
        at_least: Duration::ZERO,
    };
    for (outage, tries, shown) in [
        (down(false), 6, "output"),
        (down(true), 9, "output"),
        (service, 150, ""),
    ] {
        let mut step = Step::new(Task::Import, 0);
        let mut try_once = || {
            step.claim("w", 0);
            let after = step.release(outage.clone(), 0);
            matches!(after, AfterRelease::Block { log, .. } if log == shown)
        };
        assert_eq!((1..1000).find(|_| try_once()), Some(tries));
        assert_eq!((1..1000).find(|_| try_once()), Some(tries));
    }
}

#[test]
fn a_persons_pause_is_not_ended_by_a_timer_and_does_not_count_as_running() {
    let mut run = run();
    run.start(1000);
    run.pause(Pause::new(PauseKind::User, None), "mine".into(), 3000)
        .unwrap();
    run.pause(
        Pause::new(PauseKind::Outage, Some(5000)),
        "down".into(),
        4000,
    )
    .unwrap();
    assert_eq!(
        (run.reason.as_deref(), run.running_time(9000)),
        (Some("mine"), Duration::from_secs(2))
    );
}

proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn nothing_changes_a_run_that_has_ended(moves in prop::collection::vec(0u8..7, 0..20)) {
        let mut run = run();
        for (now, kind) in (0..).zip(moves) {
            let before = run.clone();
            let _ = match kind {
                0 => { run.start(now); Ok(()) }
                1 => run.pause(Pause::new(PauseKind::Cap, None), String::new(), now),
                2 => run.pause(Pause::new(PauseKind::Approval, None), String::new(), now),
                3 => run.resume(now),
                4 => run.approve(now),
                5 => run.end(Ending::because(Status::Cancelled, ""), now),
                _ => run.end(Ending::because(Status::Passed, ""), now),
            };
            prop_assert!(!before.status.is_final() || run == before);
            prop_assert_eq!(run.pause.is_some(), run.status == Status::Paused);
        }
    }
}

#[test]
fn a_pause_that_was_stored_without_its_cap_still_opens() {
    let stored: Pause = serde_json::from_str(r#"{"kind": "cap", "wake_at": null}"#).unwrap();
    assert_eq!(stored, Pause::new(PauseKind::Cap, None));
}
