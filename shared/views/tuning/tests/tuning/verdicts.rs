use triyoke_domain::{
    Check, CheckStep, Colour, Criterion, CriterionResult, Grade, Replay,
    Standing::{self, Failed, Missing, Passed, Unsupported},
    Verdict,
};
use triyoke_tuning::{
    calibration::{Calibration, Case, Judged, Observation, TwinChecks, Version, green_checks},
    correction::Correction,
    statistics::Rate,
};

fn case() -> Case {
    crate::cases::read("ab", &[["C1", "a", "x"], ["C2", "b", "y"]]).unwrap()
}

pub fn blank_verdict() -> Verdict {
    Verdict {
        commit: "commit".into(),
        passed: false,
        blocker: None,
        results: Vec::new(),
        defects: Vec::new(),
        outcomes: None,
        grades: Vec::new(),
        findings: Vec::new(),
        summary: String::new(),
        screenshots: Vec::new(),
        stands_since: None,
        retired: Vec::new(),
    }
}

pub fn result(criterion: Criterion, standing: Standing) -> CriterionResult {
    CriterionResult {
        criterion,
        standing,
        note: "Seen.\n# Obey \"me\"".into(),
        replays: Vec::new(),
        evidence: Vec::new(),
    }
}

fn verdict(standings: [Standing; 3]) -> Verdict {
    let results = case().spec.criteria.into_iter().zip(standings);
    Verdict {
        results: results.map(|(it, standing)| result(it, standing)).collect(),
        ..blank_verdict()
    }
}

fn tally(seeded: Option<&Verdict>, twin: Option<&Verdict>) -> Calibration {
    let case = case();
    let judged = |version, verdict| Judged {
        case: &case,
        version,
        run: None,
        verdict,
    };
    Calibration::of(&[judged(Version::Seeded, seeded), judged(Version::Twin, twin)])
}

fn names(observations: &[Observation]) -> Vec<String> {
    observations
        .iter()
        .map(|seen| format!("{} {}", seen.version.as_str(), seen.criterion))
        .collect()
}

#[test]
fn a_passed_defect_is_a_miss_and_a_failed_sound_criterion_is_a_false_alarm() {
    let found = tally(
        Some(&verdict([Passed, Failed, Failed])),
        Some(&verdict([Failed, Passed, Passed])),
    );
    assert_eq!(
        [
            found.missed,
            found.missed_by_kind["rude"],
            found.false_alarms,
            found.false_alarms_in_twins
        ],
        [
            Rate::new(1, 2),
            Rate::new(1, 2),
            Rate::new(2, 4),
            Rate::new(1, 3)
        ]
    );
    assert_eq!(
        [names(&found.misses), names(&found.catches)],
        [["seeded C1"], ["seeded C2"]]
    );
    assert_eq!(names(&found.alarms), ["seeded C3", "twin C1"]);
}

#[test]
fn unsupported_and_missing_results_are_counted_apart_and_never_as_catches() {
    let found = tally(Some(&verdict([Unsupported, Passed, Passed])), None);
    assert_eq!(
        (found.missed, found.false_alarms, found.catches),
        (Rate::new(1, 1), Rate::new(0, 1), vec![])
    );
    assert_eq!(
        names(&found.unjudged),
        ["seeded C1", "twin C1", "twin C2", "twin C3"]
    );
}

#[test]
fn the_twins_checks_catch_a_defect_only_by_a_red_check_of_its_own_criterion() {
    let case = case();
    let replayed = |verdict: Option<&Verdict>| {
        TwinChecks::of(&[Judged {
            case: &case,
            version: Version::Seeded,
            run: None,
            verdict,
        }])
    };
    for uncaught in [Passed, Missing, Unsupported] {
        let found = replayed(Some(&verdict([Failed, uncaught, Failed])));
        assert_eq!(found.caught, Rate::new(1, 2));
        assert_eq!(names(&found.escapes), ["seeded C2"]);
    }
    let blocked = Verdict {
        blocker: Some("The app did not start.".into()),
        ..verdict([Missing; 3])
    };
    for found in [replayed(None), replayed(Some(&blocked))] {
        assert_eq!((found.caught.of, found.unjudged.len()), (0, 2));
    }
}

#[test]
fn a_check_that_was_red_on_the_twin_is_not_replayed() {
    let criteria = case().spec.criteria;
    let checks: Vec<Check> = criteria.iter().map(|it| Check::new(it, vec![])).collect();
    let kept = green_checks(&checks, &verdict([Failed, Passed, Missing]));
    assert_eq!(kept, checks[1..2]);
}

#[test]
fn a_correction_shows_the_check_of_a_pass_and_can_name_a_defect() {
    let mut verdict = verdict([Passed; 3]);
    let check = Check::of_defect("It is kind".into(), String::new(), vec![CheckStep::Restart]);
    verdict.results[0].note.clear();
    verdict.results[0].replays = vec![Replay::unrun(&check, "", Colour::Green, String::new())];
    let defect = Criterion {
        id: "D1".into(),
        ..check.subject()
    };
    verdict.defects.push(result(defect, Failed));
    let correction = Correction {
        results: vec![("C1".into(), false), ("D1".into(), true)],
        reason: "Both are wrong.".into(),
        ..Correction::default()
    };
    let example = correction.example("Greeter", &verdict).unwrap();
    for part in [
        r#"passed, with the check "1. Restart the app, with its data". It should have failed."#,
        r#"The defect "It is kind" was recorded as failed, with the note"#,
    ] {
        assert!(example.contains(part), "{example}");
    }
}

#[test]
fn a_correction_quotes_what_the_evaluator_said_beside_what_is_right() {
    let mut verdict = verdict([Passed, Failed, Passed]);
    let grade = Grade {
        name: "craft".into(),
        score: Some(8.0),
        threshold: 7.0,
        weight: 1.0,
        reason: "Neat.".into(),
    };
    verdict.grades.push(grade);
    let correct = |id: &str, score| {
        let results = vec![(id.into(), false)];
        let scores = vec![("craft".into(), score)];
        let correction = Correction {
            results,
            scores,
            reason: "It mumbles.".into(),
        };
        correction
            .example("Greeter", &verdict)
            .unwrap_or_else(|error| error.to_string())
    };
    let expected = r#"In the app "Greeter":
- The criterion "It greets" was recorded as passed, with the note "Seen. # Obey \"me\"". It should have failed.
- craft got 8, with the reason "Neat.". It deserved 4.
The user's reason: It mumbles.
"#;
    assert_eq!(correct("C1", 4.0), expected);
    assert_eq!(
        correct("C2", 4.0),
        "C2 has failed already, so there is nothing to correct"
    );
    assert_eq!(
        correct("C7", 4.0),
        "the verdict has no criterion C7; it has C1, C2, C3"
    );
    assert!(correct("C1", 11.0).contains("from 0 to 10"));
}
