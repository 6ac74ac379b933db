//! What a person's changes at approval do to a spec and to its saved checks.

use triyoke_domain::{
    App, Built, Check, Commit, Finished, Job, Launch, Outcome, Progress, Spec, SpecEdit, Task,
    decide, decide_after, modes::APPROVAL,
};

const SPEC: &str = "- It saves\n- It deletes";

fn ended(name: &str, outcome: Outcome) -> Finished {
    Finished {
        name: name.into(),
        role: None,
        outcome,
        started_at: None,
        finished_at: 0,
        spend: Default::default(),
    }
}

#[test]
fn a_saved_check_does_not_prove_a_criterion_that_was_reworded_at_approval() {
    let mut spec = Spec::from_markdown(SPEC, true).unwrap();
    let checks: Vec<Check> = spec
        .criteria
        .iter()
        .map(|it| Check::new(it, crate::played::steps("Save")))
        .collect();
    let job = Job {
        spec: Some(SPEC.into()),
        checks: checks.clone(),
        approve_spec: true,
        ..Job::default()
    };
    spec.criteria[0].text = "It saves, and encrypts".into();
    let app = App {
        commit: Commit {
            id: "a".into(),
            bundles: Vec::new(),
        },
        launch: Launch::default(),
    };
    let built = Built {
        app,
        summary: String::new(),
        stalled: None,
        direction: None,
        feature_passes: false,
        tree: None,
    };

    let wanted = decide(
        &job,
        &[
            ended(APPROVAL, Outcome::Approved(spec)),
            ended("build-1", Outcome::Built(built)),
        ],
    )
    .wanted;
    let [
        (
            _,
            Task::Replay {
                checks: replayed, ..
            },
        ),
    ] = &wanted[..]
    else {
        panic!("{wanted:?}")
    };
    assert_eq!(replayed[..], checks[1..]);
}

#[test]
fn a_change_to_the_list_in_the_text_alone_is_refused() {
    let spec = Spec::from_markdown(SPEC, true).unwrap();
    let edit = |markdown: String| {
        SpecEdit {
            markdown: Some(markdown),
            ..SpecEdit::default()
        }
        .apply(spec.clone())
    };
    assert!(
        edit(SPEC.replace("deletes", "archives"))
            .unwrap_err()
            .0
            .contains("change them too")
    );
    assert_eq!(
        edit(format!("A notes app.\n\n{SPEC}")).unwrap().criteria,
        spec.criteria
    );
}

#[test]
fn a_saved_check_outlives_spaces_that_nobody_sees() {
    let criteria = |markdown| Spec::from_markdown(markdown, true).unwrap().criteria;
    let saved = [Check::new(
        &criteria("- It saves\n  - at once")[0],
        Vec::new(),
    )];
    assert_eq!(
        Check::matching(&saved, &criteria("- It\u{a0}saves \n  - at once")).len(),
        1
    );
}

#[test]
fn a_run_that_is_under_way_keeps_the_criteria_that_it_began_with() {
    let job = Job {
        spec: Some("It saves.\n## Stack\n- React".into()),
        ..Job::default()
    };
    let known = Progress {
        spec: Spec::from_markdown("- React", true).ok(),
        ..Progress::default()
    };
    let decision = decide_after(&job, &[], &known);
    assert_eq!(decision.ending, None);
    assert_eq!(decision.progress.spec, known.spec);
}
