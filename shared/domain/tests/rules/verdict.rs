use proptest::prelude::*;
use triyoke_domain::{
    Assessment, Claim, Evidence, EvidenceKind, Job, Rubric, Score, Spec, Verdict,
};

pub fn claim(
    criterion: &str,
    passed: bool,
    commit: &str,
    kind: EvidenceKind,
    failed: bool,
) -> Claim {
    let evidence = vec![Evidence {
        id: String::new(),
        step: String::new(),
        commit: commit.into(),
        kind,
        failed,
        action: String::new(),
        excerpt: String::new(),
        screenshots: Vec::new(),
    }];
    Claim {
        criterion: criterion.into(),
        passed,
        note: String::new(),
        evidence,
    }
}

pub fn scores(rubric: &Rubric, score: f64) -> Vec<Score> {
    rubric
        .0
        .iter()
        .map(|line| Score {
            name: line.name.clone(),
            score,
            reason: String::new(),
        })
        .collect()
}

#[test]
fn one_low_missing_or_impossible_score_fails_the_round() {
    let rubric = Rubric::of_job(&Job::new("a"), true);
    let passes = |last: Option<f64>| {
        let mut scores = scores(&rubric, 10.0);
        let line = scores.pop().unwrap();
        scores.extend(last.map(|score| Score { score, ..line }));
        Verdict::derive(
            "c",
            &[],
            &rubric,
            &[&Assessment {
                scores,
                ..Assessment::default()
            }],
        )
        .passed
    };
    assert_eq!(
        [Some(7.0), Some(6.9), None, Some(11.0), Some(f64::NAN)].map(passes),
        [true, false, false, false, false]
    );
}

#[test]
fn judging_nothing_is_no_pass() {
    assert!(!Verdict::derive("c", &[], &Rubric::default(), &[&Assessment::default()]).passed);
}

proptest! {
    #![proptest_config(crate::seeded(1024))]

    #[test]
    fn a_pass_means_that_the_last_word_on_each_criterion_is_a_pass_with_evidence(
        claims in prop::collection::vec(
            (0usize..2, prop::array::uniform4(prop::bool::weighted(0.8))),
            0..5,
        ),
    ) {
        let criteria = Spec::from_markdown("- page\n- [shell] api", true).unwrap().criteria;
        let make = |&(index, [passed, here, browser, sound]): &(usize, [bool; 4])| {
            let kind = if browser { EvidenceKind::Browser } else { EvidenceKind::Shell };
            claim(&criteria[index].id, passed, if here { "this" } else { "other" }, kind, !sound)
        };
        let assessment = Assessment {
            claims: claims.iter().map(make).collect(),
            ..Assessment::default()
        };
        let last = |index| claims.iter().rfind(|claim| claim.0 == index).map(|claim| claim.1);
        let earned = last(0) == Some([true; 4]) && matches!(last(1), Some([true, true, _, true]));
        let verdict = Verdict::derive("this", &criteria, &Rubric::default(), &[&assessment]);
        prop_assert_eq!(verdict.passed, earned);
    }
}
