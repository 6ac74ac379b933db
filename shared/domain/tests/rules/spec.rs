mod approval;
mod rivals;
mod written;

use triyoke_domain::{Spec, SpecEdit, Sprint, number_sprints};

fn criteria_of(markdown: &str) -> Vec<(String, bool)> {
    Spec::from_markdown(markdown, true)
        .unwrap()
        .criteria
        .into_iter()
        .map(|it| (it.text, it.interface))
        .collect()
}

fn sprint(id: &str, depends_on: &[&str], criteria: &[&str]) -> Sprint {
    let owned = |ids: &[&str]| ids.iter().map(|&id| id.to_owned()).collect();
    Sprint {
        id: id.into(),
        title: id.into(),
        goal: id.into(),
        depends_on: owned(depends_on),
        criteria: owned(criteria),
    }
}

#[test]
fn the_items_under_a_criteria_heading_are_the_criteria() {
    let markdown = "\u{feff}# Notes\r\n\r\n- background\r\n\r\n## Acceptance criteria\r\n\r\n### Saving\r\n\r\n1. [ ] It saves\r\n   - even twice\r\n\
                    2. [shell] `GET /api` answers\r\n\r\n```\r\n- not this\r\n```\r\n\r\n## Later\r\n\r\n* someday\r\n";
    assert_eq!(
        criteria_of(markdown),
        [
            ("It saves\n   - even twice".into(), true),
            ("`GET /api` answers".into(), false)
        ]
    );
    let spec = Spec::from_markdown(markdown, true).unwrap();
    assert_eq!(
        (
            spec.title.as_str(),
            spec.criteria[1].id.as_str(),
            spec.criteria[1].story.as_str()
        ),
        ("Notes", "C2", "Saving")
    );
}

#[test]
fn a_spec_with_no_list_is_one_criterion_and_an_empty_one_is_refused() {
    assert_eq!(
        criteria_of("It greets you.\n"),
        [("It greets you.".into(), true)]
    );
    assert!(Spec::from_markdown(" \n", true).is_err());
}

#[test]
fn sprints_may_depend_only_on_earlier_ones_and_may_lose_no_criterion() {
    let criteria = Spec::from_markdown("- a\n- b", true).unwrap().criteria;
    let numbered = number_sprints(
        vec![sprint("x", &[], &["C1"]), sprint("y", &["x"], &["C2"])],
        "s",
        &criteria,
    )
    .unwrap();
    assert_eq!(
        (numbered[1].id.as_str(), &numbered[1].depends_on),
        ("s2", &vec!["s1".to_owned()])
    );
    let refusal = |sprints| number_sprints(sprints, "s", &criteria).unwrap_err().0;
    assert!(
        refusal(vec![
            sprint("x", &["y"], &["C1"]),
            sprint("y", &["x"], &["C2"])
        ])
        .contains("not listed before it")
    );
    assert_eq!(
        refusal(vec![sprint("x", &[], &["C1"])]),
        "criterion C2 must belong to exactly one part"
    );
}

#[test]
fn tracks_follow_the_criteria_that_a_person_edits() {
    let spec = Spec {
        sprints: vec![sprint("s1", &[], &["C1"]), sprint("s2", &[], &["C2"])],
        ..Spec::from_markdown("- a\n- b", true).unwrap()
    };
    let mut criteria = spec.criteria.clone();
    criteria[0].id = "N1".into();
    let edited = SpecEdit {
        criteria: Some(criteria),
        ..SpecEdit::default()
    }
    .apply(spec.clone())
    .unwrap();
    assert_eq!(
        edited
            .sprints
            .into_iter()
            .map(|it| it.criteria)
            .collect::<Vec<_>>(),
        [vec![], vec!["C2", "N1"]]
    );
    assert!(
        SpecEdit {
            criteria: Some(vec![]),
            ..SpecEdit::default()
        }
        .apply(spec)
        .is_err()
    );
}
