use std::{collections::BTreeSet, fs};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use triyoke_domain::Spec;
use triyoke_tuning::calibration::{
    Case, CaseError, Half, MAX_LOT, MAX_SET_BYTES, Version, read_set, shipped_set,
};

const SPEC: &str = "# Greeter\n\n- It greets\n- It waves\n- It bows\n";

/// A set of one case, whose `page` has these defects: criterion or nothing, find and replace.
pub fn read(page: &str, defects: &[[&str; 3]]) -> Result<Case, CaseError> {
    read_with_spec(SPEC, page, defects)
}

fn read_with_spec(spec: &str, page: &str, defects: &[[&str; 3]]) -> Result<Case, CaseError> {
    let label = |[criterion, find, replace]: &[&str; 3]| {
        let change = format!("find = {}\r\nreplace = {}", json!(find), json!(replace));
        let named = match *criterion {
            "" => String::new(),
            id => format!("criterion = '{id}'"),
        };
        format!("[[defect]]\r\n{named}\nkind = 'rude'\nwhat = 'Rude.'\nfile = 'page'\n{change}\n")
    };
    let labels = format!(
        "\u{feff}half = 'tune'\n{}",
        defects.iter().map(label).collect::<String>()
    );
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("one/spec.md", spec),
        ("one/labels.toml", &labels),
        ("one/app/page", page),
        ("common/init.sh", ""),
    ];
    for (path, content) in files.into_iter().chain([("one/app/.git/HEAD", "history")]) {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    read_set(folder.path()).map(|mut cases| cases.remove(0))
}

#[test]
fn the_shipped_set_has_64_defects_in_two_halves() {
    let set = shipped_set();
    let sizes = |half| -> Vec<_> {
        let cases = set.iter().filter(|case| case.half == half);
        cases
            .map(|it| (it.defects.len(), it.spec.criteria.len()))
            .collect()
    };
    assert_eq!(sizes(Half::Tune), [(8, 10), (8, 10), (8, 10), (16, 18)]);
    assert_eq!(sizes(Half::HeldOut), [(8, 10); 3]);
    let kinds: BTreeSet<&str> = set
        .iter()
        .flat_map(|case| &case.defects)
        .map(|defect| &*defect.kind)
        .collect();
    let classic = "drag-fills-ends unreachable-state shadowed-route captures-nothing display-only lost-on-reload \
        native-dialog canvas-ignores-keys leak-between-users link-works-twice wrong-time-zone shown-as-saved";
    assert!(
        kinds.is_superset(&classic.split(' ').collect()),
        "{kinds:?}"
    );
}

#[test]
fn nothing_that_the_evaluator_is_given_tells_of_the_defects() {
    for case in shipped_set() {
        let seeded = case.files(Version::Seeded);
        let twin = case.files(Version::Twin);
        assert!(seeded.keys().eq(twin.keys()));
        let lots: Vec<_> = case.lots().into_iter().map(|lot| lot.files).collect();
        let specs = [case.spec.markdown.clone(), case.withheld_spec()];
        let given = format!("{seeded:?} {twin:?} {lots:?} {specs:?}").to_lowercase();
        for word in [
            "defect",
            "twin",
            "seeded",
            "bug",
            "calibrat",
            "labels.toml",
            "proof.yaml",
        ] {
            assert!(!given.contains(word), "{} holds {word}", case.name);
        }
    }
}

#[test]
fn each_shipped_case_has_full_lots_and_one_defect_that_no_criterion_names() {
    for case in shipped_set() {
        let sizes: Vec<usize> = case.lots().iter().map(|lot| lot.defects.len()).collect();
        let unnamed = case.defects.iter().filter(|it| it.criterion.is_none());
        let full = vec![MAX_LOT; case.defects.len().div_ceil(MAX_LOT)];
        assert_eq!((sizes, unnamed.count()), (full, 1));
        let opening = case.spec.markdown.split("## ").next().unwrap();
        assert!(case.withheld_spec().starts_with(opening), "{}", case.name);
    }
}

#[test]
fn a_defect_with_no_criterion_is_seeded_only_where_the_criteria_are_withheld() {
    let case = read("ab", &[["C1", "a", "x"], ["", "b", "y"]]).unwrap();
    assert_eq!(case.files(Version::Seeded)["page"], "xb");
    let lots = case.lots();
    let alone: Vec<_> = lots[0].defects.iter().map(|it| &it.1["page"]).collect();
    assert_eq!(lots[0].files["page"], "xy");
    assert_eq!(alone, ["xb", "ay"]);
}

#[test]
fn a_defect_that_fits_only_after_another_is_seeded_with_it_and_is_in_no_lot() {
    let case = read("a", &[["C1", "a", "b"], ["C2", "b", "c"]]).unwrap();
    assert_eq!(case.files(Version::Seeded)["page"], "c");
    let lots = case.lots();
    assert_eq!((lots.len(), lots[0].defects.len()), (1, 1));
    assert_eq!(lots[0].files["page"], "b");
}

#[test]
fn no_form_of_spec_gives_its_criteria_away_when_they_are_withheld() {
    let specs = [
        "# Greeter\n\nA polite page.\n\n- It waves\n",
        "# Greeter\nIt must:\n1. say that it waves\n",
        "- It waves\n- It bows\n",
        "It waves at every visitor.",
        "# Greeter\n\nIt waves at every visitor.\n",
        "Feature: Greeter\nScenario: It waves\n  Given a visitor\n  Then it waves\n",
    ];
    for spec in specs {
        let withheld = read_with_spec(spec, "", &[]).unwrap().withheld_spec();
        let criteria = Spec::from_markdown(&withheld, true).unwrap().criteria;
        assert!(!withheld.contains("waves"), "{withheld}");
        assert_eq!(criteria.len(), 1, "{withheld}");
    }
}

#[test]
fn a_users_case_works_with_windows_line_ends_and_leaves_its_history_behind() {
    let case = read("hello\r\nworld\r\n", &[["C1", "hello\nworld", "go away"]]).unwrap();
    assert_eq!(
        case.files(Version::Twin).keys().collect::<Vec<_>>(),
        ["init.sh", "page"]
    );
    assert_eq!(
        Version::BOTH.map(|version| case.files(version)["page"].clone()),
        ["go away\n", "hello\nworld\n"]
    );
}

#[test]
fn labels_that_do_not_fit_are_refused_with_the_place_and_the_cause() {
    let refusals: [(&[[&str; 3]], &str); 5] = [
        (
            &[["C9", "hello", "x"]],
            "one/labels.toml: defect 1: there is no criterion C9; those of spec.md are C1 to C3",
        ),
        (
            &[["C1", "l", "x"]],
            "`find` must occur once in app/page, and occurs 2 times",
        ),
        (&[["C1", "bye", "x"]], "occurs 0 times"),
        (&[["C1", "h", "h"]], "`replace` must differ"),
        (
            &[["C1", "h", "j"], ["C1", "o", "y"]],
            "defect 2: C1 has a defect already",
        ),
    ];
    for (defects, expected) in refusals {
        let refusal = read("hello", defects).unwrap_err().0;
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn an_empty_or_oversized_set_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        read_set(folder.path())
            .unwrap_err()
            .0
            .contains("one folder for each case")
    );
    fs::File::create(folder.path().join("big"))
        .unwrap()
        .set_len(MAX_SET_BYTES + 1)
        .unwrap();
    assert!(
        read_set(folder.path())
            .unwrap_err()
            .0
            .contains("larger than 64 MiB")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default()
    })]

    #[test]
    fn every_defect_is_in_one_lot_and_no_lot_is_too_large(count in 0..20usize) {
        let marks: Vec<String> = (0..count).map(|number| format!("<{number}>")).collect();
        let defects: Vec<[&str; 3]> = marks.iter().map(|mark| ["", mark, "!"]).collect();
        let case = read(&marks.concat(), &defects).unwrap();
        let lots = case.lots();
        prop_assert_eq!(lots.len(), count.div_ceil(MAX_LOT));
        prop_assert!(lots.iter().all(|lot| lot.defects.len() <= MAX_LOT));
        for mark in &marks {
            let pages = lots.iter().map(|lot| String::from_utf8_lossy(&lot.files["page"]));
            prop_assert_eq!(pages.filter(|page| !page.contains(mark)).count(), 1);
        }
    }

    #[test]
    fn a_seeded_app_differs_from_its_twin_by_the_replacement_alone(
        before in "[a-z \n]{0,20}",
        find in "X[a-z\n\"']{0,8}",
        after in "[a-z \n]{0,20}",
        replace in "[a-z$\\\\]{0,8}",
    ) {
        let case = read(&format!("{before}{find}{after}"), &[["C2", &find, &replace]]).unwrap();
        prop_assert_eq!(&case.files(Version::Seeded)["page"], &format!("{before}{replace}{after}"));
    }
}
