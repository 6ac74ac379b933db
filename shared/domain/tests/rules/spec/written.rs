//! Specs as people write and paste them.

use proptest::prelude::*;
use triyoke_domain::{Job, Spec};

const TWO: [&str; 2] = ["A note is saved.", "A note can be deleted."];
const STACK: &str = "\n\n## Stack\n\n- React\n- SQLite\n\n## Out of scope\n\n- Sync\n";

pub fn texts(markdown: &str) -> Vec<String> {
    let spec =
        Spec::from_markdown(markdown, true).unwrap_or_else(|error| panic!("{markdown}\n{error}"));
    spec.criteria.into_iter().map(|it| it.text).collect()
}

pub fn refusal(markdown: &str) -> String {
    Spec::from_markdown(markdown, true)
        .map(|spec| spec.criteria)
        .expect_err(markdown)
        .0
}

#[test]
fn criteria_in_any_form_are_taken_and_the_other_lists_are_not() {
    let forms = [
        "| # | Criterion |\n|---|---|\n| 1 | A note is saved. |\n| 2 | A note can be deleted. |",
        "ID | What | Priority\n-- | -- | --\nAC1 | A note is saved. | Must\nAC2 | A note can be deleted. | Should\nAC3 | Tags | Won't",
        "| 1 | A note is saved. |\n|---|---|\n| 2 | A note can be deleted. |",
        "||No||Criterion||\n|1|A note is saved.|\n|2|A note can be deleted.|",
        "ID\tCriterion\n1\tA note is saved.\n2\tA note can be deleted.",
        "A note is saved.\n\nA note can be deleted.",
        "A note is saved.\nA note can be deleted.",
        "• A note is saved.\n• A note can be deleted.",
        "\t\u{f0b7}\tA note is saved.\n\t\u{f0b7}\tA note can be deleted.",
        "-\u{a0}A note is saved.\n-\u{a0}A note can be deleted.",
        "- A note is saved.\n-A note can be deleted.",
        "    - A note is saved.\n    - A note can be deleted.",
        "a) A note is saved.\nb) A note can be deleted.",
        "1.1 A note is saved.\n1.2 A note can be deleted.",
        "☐ A note is saved.\u{b}☐ A note can be deleted.",
        "### A note is saved.\n### A note can be deleted.",
        "All of the following must hold.\n\n- A note is saved.\n- A note can be deleted.",
        "- A note is saved.\n\n---\n- A note can be deleted.\n---",
        "- A note is saved.\n- ~~Tags~~\n- Export (out of scope)\n- A note can be deleted.\nOut of scope: search",
        "- A note is saved.\n- A note can be deleted.\n**Out of scope**\n- Tags",
        "- A note is saved.\n- Out of scope:\n  - Tags\n- A note can be deleted.\n\n### Non-goals\n\n- Search",
    ];
    for form in forms {
        assert_eq!(
            texts(&format!(
                "# Notes\n\nAn app.\n\n## Acceptance criteria\n\n{form}{STACK}"
            )),
            TWO,
            "{form}"
        );
    }
}

#[test]
fn the_criteria_are_found_under_labels_and_in_other_languages() {
    let list = "A note is saved.\n• A note can be deleted.";
    let specs = [
        format!("Notes\nAcceptance Criteria\n• {list}\nTech stack\n• React\nOut of scope\n• Sync"),
        format!("**Acceptance criteria:**\n\n• {list}\n\n**Stack:**\n\n• React"),
        format!("1.\tOverview\nAn app.\n2.\tAcceptance criteria\n• {list}\n3.\tStack\n• React"),
        "h2. Acceptance criteria\n# A note is saved.\n# A note can be deleted.\nh2. Stack\n* React"
            .to_owned(),
        format!("## Akzeptanzkriterien\n• {list}\n## Technik\n- React"),
        format!("## Critères d'acceptation\n• {list}\n### Hors périmètre\n- Sync"),
        format!("## Критерии приёмки\n• {list}\n## Прочее\n- React"),
        "## 受け入れ基準\n・A note is saved.\n・A note can be deleted.\n## 技術\n- React"
            .to_owned(),
        format!("## Requirements\n• {list}{STACK}"),
        format!("# Notes\n• {list}\n## What we won't do\n- Sync"),
        format!("# Notes\n• {list}\n\nNot in this version:\n- Sync"),
        format!("## Ideas\n- Tags\n\n{}\n• {list}", Spec::CRITERIA_MARK),
    ];
    for spec in specs {
        assert_eq!(texts(&spec), TWO, "{spec}");
    }
}

#[test]
fn a_scenario_a_numbered_subheading_or_a_row_is_one_criterion_with_all_of_its_words() {
    let feature = "Feature: Notes\n  As a writer\n\n  Background:\n    Given a user\n\n  @smoke\n  Scenario: Saving\n    \
                   When I save\n    Then it stays\n\n  Scenario Outline: Sizes\n    When I type <n>\n    Then it fits\n\n    \
                   Examples:\n      | n |\n      | 9 |\n";
    let scenarios = [
        "Scenario: Saving\n  Given a user\n  When I save\n  Then it stays",
        "Scenario Outline: Sizes\n  Given a user\n  When I type <n>\n  Then it fits\n  Examples:\n  | n |\n  | 9 |",
    ];
    assert_eq!(texts(feature), scenarios);
    let under_heading = |body: &str| texts(&format!("## Acceptance criteria\n\n{body}{STACK}"));
    assert_eq!(
        under_heading(&format!("```gherkin\n{feature}```")),
        scenarios
    );
    assert_eq!(
        under_heading(
            "Given a note\nWhen I save\nThen it stays\n\n- Given none\n- Then it says so"
        ),
        [
            "Given a note\n  When I save\n  Then it stays",
            "Given none\n  - Then it says so"
        ]
    );
    assert_eq!(
        under_heading("### AC1: Saving\n\nIt stays.\n\n### AC2\nIt goes."),
        ["AC1: Saving\n  It stays.", "AC2\n  It goes."]
    );
    assert_eq!(
        under_heading("AC1: Saving\nWhen I save\nThen it stays\nAC2: It goes"),
        ["AC1: Saving\nWhen I save\nThen it stays", "AC2: It goes"]
    );
    assert_eq!(
        under_heading("• It saves\no\teven twice\n• It goes"),
        ["It saves\no\teven twice", "It goes"]
    );
    assert_eq!(
        under_heading("| When | Then |\n|-|-|\n| `a|b` | 1 \\| 2 | more |"),
        ["When: `a|b`; Then: 1 | 2; more"]
    );
}

#[test]
fn the_shell_tag_is_known_however_it_is_written() {
    let spec =
        Spec::from_markdown("- [Shell] a\n- [x] `[SHELL]` b\n- \\[shell\\] c\n- d", true).unwrap();
    let read: Vec<_> = spec
        .criteria
        .iter()
        .map(|it| (it.text.as_str(), it.interface))
        .collect();
    assert_eq!(
        read,
        [("a", false), ("b", false), ("c", false), ("d", true)]
    );
    assert!(
        !Spec::from_markdown("### AC1\n[shell] It prints.", true)
            .unwrap()
            .criteria[0]
            .interface
    );
}

#[test]
fn plain_lists_keep_the_headings_and_words_that_their_saved_checks_know() {
    let read = |markdown: &str| {
        let criteria = Spec::from_markdown(markdown, true).unwrap().criteria;
        criteria
            .iter()
            .map(|it| format!("{}|{}", it.story, it.text))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        read("# App\n\nFor notes.\n\n- It **lasts**,\nand  lasts\n  • a\n\n  More."),
        ["App|It **lasts**,\nand  lasts\n  • a\n\n  More."]
    );
    assert_eq!(
        read("# App\n\nAcceptance criteria:\n\n1. a\n2. b"),
        ["App|a", "App|b"]
    );
    assert_eq!(
        read("## Criteria\n### Tags\n- It lasts\n### Notes\n- It lasts"),
        ["Tags|It lasts", "Notes|It lasts"]
    );
    assert_eq!(
        read("Criteria\n---\n### AC1\n- a\n### Overview\n> - b\n\n## Roadmap\n- c"),
        ["AC1|a", "Overview|b"]
    );
    assert_eq!(
        read("---\ntags:\n- x\n---\n# Roadmap\n- When I save, then it stays\n- b"),
        ["Roadmap|When I save, then it stays", "Roadmap|b"]
    );
    assert_eq!(
        read("## Features\n\nIt saves.\n\n## Export\n\nAs CSV."),
        ["|## Features\n\nIt saves.\n\n## Export\n\nAs CSV."]
    );
}

#[test]
fn what_is_not_plainly_one_thing_is_refused_with_its_line_and_the_remedy() {
    let cases = [
        ("## Criteria\nDeleting asks first.\n\n- It saves", "line 2"),
        ("## Criteria\n- It saves\n\nDeleting asks first.", "line 4"),
        (
            "## Criteria\n- It saves\n\n| Plan | Price |\n|-|-|\n| Pro | 5 |",
            "line 6",
        ),
        (
            "## Criteria\n\nSee the picture\n<ul><li>It saves</li></ul>",
            "HTML",
        ),
        ("## Criteria\n\n## Stack\n- React", "line 1"),
        ("## Criteria\n- It saves\n### Stack\n- React", "line 3"),
        ("## Criteria\n- It saves\n### Optional\n- Tags", "line 3"),
        (
            "## Criteria\n- It saves\n- Sync is out of scope for now",
            "line 3",
        ),
        ("## Criteria\n- It saves\n- Out of scope:\n- Sync", "line 3"),
        (
            "## Criteria\n| In scope | Out of scope |\n|-|-|\n| Notes | Sync |",
            "line 4",
        ),
        (
            "## Login\n- It asks\n## Search criteria\n- It filters",
            "line 3",
        ),
        (
            "Acceptance criteria:\n- It saves\n\nReminders:\n- Ask Ana",
            "line 4",
        ),
        (
            "- Acceptance criteria:\n  - It saves\n- Stack:\n  - React",
            "line 1",
        ),
        ("# Notes\nIt saves notes.\n## Stack\n- React", "line 4"),
        ("## Features\n- It saves\n## Tools\n- React", "line 4"),
        (
            "# Notes\nAn app.\n## How it works\nIt saves.\n## Tools\n- It uses React",
            "line 6",
        ),
        (
            "# Notes\nIt saves.\n## Parts\n- React\n- Tailwind CSS",
            "line 5",
        ),
        (
            "# Notes\n- It saves\n## Things to skip\n- It syncs",
            "line 3",
        ),
        (
            "# Notes\nThe following are not required.\n\n- It syncs",
            "line 2",
        ),
        (
            "## Hyväksyntä\n- Tallentaa\n## Ei kuulu\n- Synkronointi",
            "line 4",
        ),
        ("It saves notes.\n## Out of scope\n- Sync", "no criteria"),
    ];
    for (spec, cause) in cases {
        let refusal = refusal(spec);
        assert!(
            refusal.contains(cause) && refusal.contains("## Acceptance criteria"),
            "{spec}\n{refusal}"
        );
    }
    let reading = "It was read as: 1 paragraph under \"Notes\", 2 list items under \"Stack\".";
    assert!(refusal("# Notes\nIt saves.\n## Stack\n- React\n- SQLite").contains(reading));
}

#[test]
fn a_job_says_how_many_criteria_its_spec_has_and_where_they_stand() {
    let job = Job {
        spec: Some(format!(
            "## Criteria\n| Criterion |\n|-|\n| a |\n| b |{STACK}"
        )),
        ..Job::default()
    };
    assert_eq!(
        job.criteria_account(None).unwrap(),
        "The spec has 2 criteria: 2 table rows under \"Criteria\"; left out: 2 list items under \"Stack\", \
         1 list item under \"Out of scope\"."
    );
}

/// Ways to write a criterion, with `@` for each of its own words.
const FORMS: [&str; 20] = [
    "- It shows @.",
    "1. It shows @\n   - and @",
    "* [ ] [Shell] It prints @,\nand then @",
    "•\tIt shows @.",
    "• It shows @\no\tand @",
    "-\u{a0}It shows @",
    "(a) It shows @.",
    "AC-7: It shows @.",
    "It shows @.",
    "The page shows @ and\nthen @.",
    "> It shows @.",
    "    It shows @.",
    "| Criterion | Example |\n|---|---|\n| It shows @ | @ |",
    "| It shows @. | @ |",
    "1\tIt shows @.\n2\tIt hides @.",
    "### AC3: @\n\nIt shows @.",
    "Scenario: @\n  Given @\n  Then @",
    "Given @\nWhen @\nThen @",
    "```gherkin\nScenario: @\n  When @\n  Then @\n```",
    "<p>It shows @.</p>",
];
const HEADINGS: [&str; 5] = [
    "## Acceptance criteria",
    "**Acceptance criteria**",
    "Acceptance Criteria:",
    "## Akzeptanzkriterien",
    "## 验收标准",
];
const OTHER_PARTS: [&str; 5] = [
    "",
    "## Stack\n\n- Unwanted",
    "## Out of scope\n\n• Unwanted",
    "Out of scope:\n- Unwanted",
    "## Non-goals\nUnwanted.",
];

proptest! {
    #![proptest_config(crate::seeded(2048))]

    #[test]
    fn no_spec_loses_a_criterions_words_or_gains_others_without_a_refusal(
        heading in prop::sample::select(&HEADINGS[..]),
        forms in prop::collection::vec((prop::sample::select(&FORMS[..]), "\n\n?"), 1..5),
        before in prop::sample::select(&OTHER_PARTS[..]),
        after in prop::sample::select(&OTHER_PARTS[..]),
        line_end in "\r?\n",
    ) {
        let body: String = forms.iter().map(|(form, gap)| format!("{form}{gap}")).collect();
        let words: Vec<String> = (0..body.matches('@').count())
            .map(|number| format!("w{number}x"))
            .collect();
        let body = words.iter().fold(body, |body, word| body.replacen('@', word, 1));
        let markdown = format!("# App\n\n{before}\n\n{heading}\n{body}\n{after}\n")
            .replace('\n', &line_end);
        match Spec::from_markdown(&markdown, true) {
            Ok(spec) => {
                let judged: String = spec.criteria
                    .iter()
                    .map(|it| format!("{} {}\n", it.story, it.text))
                    .collect();
                let has_all = words.iter().all(|word| judged.contains(word));
                prop_assert!(has_all, "{markdown}\n=> {judged}");
                let has_others = spec.criteria.iter().any(|it| it.text.contains("Unwanted"));
                prop_assert!(!has_others, "{markdown}\n=> {judged}");
            }
            Err(refusal) => {
                let is_mixed = forms.len() > 1 || forms[0].0.starts_with('<');
                prop_assert!(is_mixed || !heading.starts_with('#'), "{markdown}\n=> {refusal}");
            }
        }
    }

    #[test]
    fn any_text_gives_criteria_with_words_or_a_refusal(
        markdown in "(#{1,3} |- |1\\. |\n|\n|  |\t|```|\\[shell\\]|Criteria|Scenario:|Given |Then |Feature:|AC1|é|•|\\||> |---|:|<!--|h2\\. ){0,25}"
    ) {
        for criterion in Spec::from_markdown(&markdown, true).unwrap_or_default().criteria {
            prop_assert!(!criterion.text.trim().is_empty());
        }
    }
}
