use std::{collections::BTreeSet, fs};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use triyoke_tuning::calibration::{
    Case, CaseError, Half, MAX_SET_BYTES, Version, read_set, shipped_set,
};

const SPEC: &str = "# Greeter\n\n- It greets\n- It waves\n- It bows\n";

/// A set of one case, whose `page` has these defects: criterion, find and replace.
pub fn read(page: &str, defects: &[[&str; 3]]) -> Result<Case, CaseError> {
    let label = |[criterion, find, replace]: &[&str; 3]| {
        let change = format!("find = {}\r\nreplace = {}", json!(find), json!(replace));
        format!(
            "[[defect]]\r\ncriterion = '{criterion}'\nkind = 'rude'\nwhat = 'Rude.'\nfile = 'page'\n{change}\n"
        )
    };
    let labels = format!(
        "\u{feff}half = 'tune'\n{}",
        defects.iter().map(label).collect::<String>()
    );
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("one/spec.md", SPEC),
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
fn the_shipped_set_has_42_defects_in_two_even_halves() {
    let set = shipped_set();
    for half in [Half::Tune, Half::HeldOut] {
        let sizes = set
            .iter()
            .filter(|case| case.half == half)
            .map(|it| (it.defects.len(), it.spec.criteria.len()));
        assert_eq!(sizes.collect::<Vec<_>>(), [(7, 10); 3]);
    }
    let kinds: BTreeSet<&str> = set
        .iter()
        .flat_map(|case| &case.defects)
        .map(|defect| &*defect.kind)
        .collect();
    let classic = "drag-fills-ends unreachable-state shadowed-route captures-nothing display-only lost-on-reload \
        native-dialog canvas-ignores-keys";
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
        let given = format!("{seeded:?} {twin:?} {}", case.spec.markdown).to_lowercase();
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
