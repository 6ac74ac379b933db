//! A criterion's outcomes are the items that are nested in it.

use proptest::prelude::*;
use triyoke_domain::{Criterion, Spec};

fn outcomes(markdown: &str) -> Vec<String> {
    let criteria = Spec::from_markdown(markdown, true).unwrap().criteria;
    assert_eq!(criteria.len(), 1, "{criteria:?}");
    criteria[0].outcomes()
}

#[test]
fn nested_items_are_outcomes_however_they_are_typed() {
    for markdown in [
        "- Add a note\n  - It is listed\n  - It lasts",
        "1. Add a note\r\n\t* It is listed\r\n\t* It lasts\r\n",
        "- Add a note\n\n    1. It is\n       listed\n\n    2. It lasts\n",
        "1. Add a note\na) It is listed\nb) It lasts",
        "• Add a note\n◦ It is listed\n◦ It lasts",
        "- Add a note\n  - It is listed\n  - Note: on any day\n  - It lasts",
    ] {
        assert_eq!(
            outcomes(markdown),
            ["It is listed", "It lasts"],
            "{markdown}"
        );
    }
}

#[test]
fn what_a_tester_does_is_no_outcome() {
    assert_eq!(outcomes("- A note lasts"), ["A note lasts"]);
    let scenario = "- Saving\n  - Given a note\n  - And a tag\n  - When I save\n  - Then it is listed\n  - And it lasts";
    assert_eq!(outcomes(scenario), ["Then it is listed", "And it lasts"]);
    for whole in [
        "A note lasts\nSteps:\n- Add it\n- Reload",
        "It prints:\n```\n- a\n- b\n```",
    ] {
        assert_eq!(Criterion::written("", whole, true).outcomes(), [whole]);
    }
}

#[test]
fn a_deeper_item_belongs_to_the_outcome_above_it() {
    let markdown = "- Export\n  - It offers\n    - CSV\n  - It names the file";
    assert_eq!(outcomes(markdown), ["It offers - CSV", "It names the file"]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn planned_outcomes_are_read_back_as_they_were_listed(
        listed in prop::collection::vec("(Given|When|Then|Note:|It|```) [a-z0-9<>*]{1,8}", 1..5),
    ) {
        let criterion = Criterion::written("", &Criterion::text_with("Do it.", &listed), true);
        prop_assert_eq!(criterion.parts().1, listed);
    }

    #[test]
    fn any_text_has_an_outcome(text in r"(?s)([-*•1a.):` \t\n]|Steps|Then|When|é){0,30}") {
        prop_assert!(!Criterion::written("", &text, true).outcomes().is_empty());
    }
}
