//! Specs in which the words around a list decide what it means.

use super::written::{refusal, texts};

const HEADING: &str = "## Acceptance criteria\n\n";

#[test]
fn a_lead_in_that_gives_items_their_meaning_is_part_of_each() {
    let read = |body: &str| texts(&format!("{HEADING}{body}"));
    assert_eq!(
        read("A guest cannot:\n\n- Delete a note.\n\nAn admin can:\n\n- [shell] Delete a note."),
        [
            "A guest cannot: Delete a note.",
            "An admin can: Delete a note."
        ]
    );
    assert_eq!(
        read("None of the following may happen.\n\n- A note is lost."),
        ["None of the following may happen. A note is lost."]
    );
}

#[test]
fn a_list_that_may_be_unwanted_or_may_be_the_real_one_is_refused() {
    let under_heading = [
        "- It saves\n\n### What we are not building\n\n- It syncs",
        "- It saves\n\nFuture considerations:\n\n- It syncs",
        "- It saves\n\n### Nicht Teil dieser Story\n\n- It syncs",
        "- It saves\n\nNo incluye:\n\n- It syncs",
        "- It saves\n\n### 今回は対応しない\n\n- It syncs",
        "- It saves\n\n## Wunschkriterien\n\n- It syncs",
        "- It saves\n\n## Evaluation criteria\n\n- Code quality",
        "### It saves\n### It does not sync",
        "| Requirement | Release |\n|-|-|\n| It saves | 1.0 |\n| It syncs | 2.0 |",
        "| Requirement | Priority |\n|-|-|\n| It saves | M |\n| It syncs | W |",
        "@ignore\nScenario: Sync\n  When I sync\n  Then it arrives",
    ];
    let whole = [
        "## Requirements\n- It saves\n## Evaluation criteria\n- Code quality",
        "## Success criteria\n- 30% stay\n## Functional requirements\n- It saves",
        "## Story 1\nAcceptance criteria:\n- It saves\n## Story 2\nDone when:\n- It deletes",
        "## Story 1\nAcceptance criteria:\n- It saves\n## Story 2\n- It finds notes",
        "# Shop\n## Cart\n- It adds items\n## Timeline\n- Beta launch in March.",
        "# Notes\nBuild a notes app.\n\nUse these:\n\n- React with TypeScript",
        "## Requirements\n- Node 20 or later\n## What it does\nUsers can book a room.",
    ];
    let specs = under_heading.map(|body| format!("{HEADING}{body}"));
    for spec in specs.iter().map(String::as_str).chain(whole) {
        assert!(refusal(spec).starts_with("line "), "{spec}");
    }
}

#[test]
fn a_title_or_a_part_that_only_mentions_criteria_adds_none() {
    let specs = [
        "# Filter by hiring criteria\n## Today\n- It lists all\n## Acceptance criteria\n- It filters",
        "## Musskriterien\n- It filters\n## Abgrenzungskriterien\n- It syncs",
        "## Requirements\n- Filtering\n## Acceptance criteria\n- It filters",
        "h2. Acceptance criteria\n* It filters\n* -It syncs-",
    ];
    for spec in specs {
        assert_eq!(texts(spec), ["It filters"], "{spec}");
    }
}

#[test]
fn a_column_of_expected_results_stays_whatever_its_name() {
    let table = "| Action | Owner | Viewer |\n|-|-|-|\n| Delete | Allowed | Denied |";
    assert_eq!(
        texts(&format!("{HEADING}{table}")),
        ["Action: Delete; Owner: Allowed; Viewer: Denied"]
    );
}

#[test]
fn a_rules_background_holds_for_that_rule_alone() {
    let rule = |name| {
        format!(
            "  Rule: {name}\n    Background:\n      Given {name}\n    Scenario: S\n      Then so\n"
        )
    };
    let feature = format!(
        "Feature: Notes\n  Background:\n    Given a login\n{}{}",
        rule("admins"),
        rule("guests")
    );
    let scenario = |name| format!("Scenario: S\n  Given a login\n  Given {name}\n  Then so");
    assert_eq!(texts(&feature), ["admins", "guests"].map(scenario));
}

#[test]
fn a_colour_code_that_hides_an_item_is_refused() {
    let refusal = refusal("# Notes\n\n\u{1b}[32m- It saves\u{1b}[0m\n- It deletes");
    assert!(refusal.starts_with("line 3 has a terminal's colour codes"));
}
