//! How the files show checks, failures, defects, and verdicts of format 1.

use std::convert::Infallible;

use bytes::Bytes;
use proptest::{prelude::*, test_runner::RngSeed};
use triyoke_domain::{
    Colour, CriterionResult, Evidence, EvidenceKind, Job, Mode, Replay, ReplayedStep, Standing,
    StepResult,
};
use triyoke_samples::SCREENSHOT;

use crate::Ended;

const FOR_PEOPLE: [&str; 3] = ["report.html", "verdict.md", "junit.xml"];

async fn passed() -> Ended {
    Ended::of(Job::new("Notes")).await
}

fn a_failure(ended: &Ended, id: &str) -> CriterionResult {
    let mut failure = ended.detail.artifacts.rounds[0].verdict.results[0].clone();
    failure.criterion.id = id.to_owned();
    failure
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("no {part:?} in {rest}");
        };
        rest = after;
    }
}

#[tokio::test]
async fn a_failure_shows_its_note_its_steps_and_what_was_expected_and_found() {
    let ended = Ended::failed().await;
    for file in FOR_PEOPLE {
        let text = ended.text(file).await;
        for words in [
            "The heading is missing.",
            "Open the app",
            "Expected at step 2",
            "nothing visible matches heading",
            "Of 2 outcomes, none was asserted and none was judged by eye. 2 are not proven.",
        ] {
            assert!(text.contains(words), "no {words:?} in {text}");
        }
    }
}

#[tokio::test]
async fn outcomes_say_how_they_were_shown_and_an_unjudged_look_is_no_pass() {
    let mut ended = passed().await;
    let result = &mut ended.verdict().results[0];
    result.criterion.text = "Open it\n- It has a heading\n- It looks calm".to_owned();
    result.note = "An earlier failure is withdrawn: the spec allows it".to_owned();
    let steps = &mut result.replays[0].steps;
    steps.push(ReplayedStep {
        words: "Look for calm".to_owned(),
        by_eye: true,
        shows: vec![2],
        ..steps[1].clone()
    });
    let text = ended.text("verdict.md").await;
    let parts = [
        "Outcome 1, asserted: It has a heading",
        "Outcome 2, judged by eye: It looks calm",
        "withdrawn: the spec allows it",
        "**(outcome 1)**\n3. Look for calm **(outcome 2, judged by eye)** <br>[<img",
    ];
    assert_in_order(&text, &parts);

    ended.verdict().results[0].standing = Standing::Missing;
    let text = ended.text("verdict.md").await;
    assert_in_order(&text, &["Outcome 2, not judged", "(outcome 2, not judged)"]);
    assert_eq!(ended.cases().await[0], "criteria failure");
}

#[tokio::test]
async fn an_open_defect_comes_before_passes_and_fails_junit_only_where_it_counts() {
    let mut ended = passed().await;
    let open = a_failure(&ended, "D2");
    let mut mended = ended.verdict().results[0].clone();
    mended.criterion.id = "D1".to_owned();
    ended.verdict().defects = vec![mended, open];
    let parts = ["## Defects", "**open** D2", "**mended** D1", "## Passed"];
    assert_in_order(&ended.text("verdict.md").await, &parts);

    for (mode, fail_on_defects, expected) in [
        (Mode::Continuous, false, "defects failure"),
        (Mode::Evaluate, false, "defects skipped"),
        (Mode::Evaluate, true, "defects failure"),
    ] {
        ended.detail.job.mode = mode;
        ended.detail.job.fail_on_defects = fail_on_defects;
        assert_eq!(ended.cases().await[2..4], ["defects system-out", expected]);
    }
}

#[tokio::test]
async fn a_verdict_of_format_1_shows_its_evidence_and_says_what_it_rests_on() {
    let mut ended = passed().await;
    let verdict = ended.verdict();
    verdict.outcomes = None;
    verdict.results[0].replays.clear();
    verdict.results[0].evidence = vec![Evidence {
        id: "ev1".to_owned(),
        step: "evaluate-2".to_owned(),
        commit: verdict.commit.clone(),
        kind: EvidenceKind::Browser,
        failed: false,
        action: "browser goto".to_owned(),
        excerpt: "heading Notes".to_owned(),
        screenshots: verdict.screenshots.clone(),
    }];
    for file in FOR_PEOPLE {
        let text = ended.text(file).await;
        assert_in_order(&text, &["ev1", "browser goto", "heading Notes"]);
        assert!(text.contains("rests on an evaluator's word"), "{file}");
    }
}

#[tokio::test]
async fn a_report_of_500_criteria_is_bounded_and_keeps_the_pictures_of_failures() {
    let mut ended = passed().await;
    let pass = ended.verdict().results[0].clone();
    let failure = a_failure(&ended, "C500");
    let results = (1..500).map(|_| pass.clone()).chain([failure]);
    ended.verdict().results = results.collect();
    for (number, result) in (1..).zip(&mut ended.verdict().results) {
        result.replays[0].steps[1].picture = Some(format!("{number:064}"));
    }
    let earlier = ended.detail.artifacts.rounds[1].clone();
    ended.detail.artifacts.rounds.splice(..0, vec![earlier; 20]);
    let picture = Bytes::from([SCREENSHOT, &[0; 100_000]].concat());
    let read = |_| std::future::ready(Ok::<_, Infallible>(picture.clone()));

    let files = triyoke_report::files(&ended.detail, read).await.unwrap();

    let report = str::from_utf8(&files[0].1).unwrap();
    assert!(report.len() < 24 << 20, "{}", report.len());
    assert!(report.contains(&format!("id=\"picture-{:064}\"", 500)));
    assert!(report.contains(&format!("href=\"screenshots/{:064}.png\"", 499)));
    assert_in_order(
        report,
        &["leaves out 334 pictures", "C500", "leaves out 499 results"],
    );
    let copied = files.iter().filter(|it| it.0.starts_with("screenshots"));
    assert_eq!(copied.count(), 501);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn scenes_hold_each_step_once_and_repeat_no_picture(
        pictures in prop::collection::vec(prop::option::of("[ab]"), 0..12)
    ) {
        let step = |picture| ReplayedStep {
            words: String::new(),
            result: StepResult::Done,
            asserts: true,
            by_eye: false,
            shows: Vec::new(),
            picture,
            found: None,
        };
        let replay = Replay {
            check: String::new(),
            commit: String::new(),
            colour: Colour::Green,
            steps: pictures.iter().cloned().map(step).collect(),
            note: String::new(),
        };
        let scenes = replay.scenes();
        let numbers = scenes.iter().flat_map(|it| it.numbered()).map(|it| it.0);
        prop_assert!(numbers.eq(1..=pictures.len()));
        let mut distinct: Vec<_> = pictures.iter().flatten().collect();
        distinct.dedup();
        prop_assert!(scenes.iter().filter_map(|it| it.picture).eq(distinct));
    }
}
