//! Runs each case's proofs as checks. `proof.yaml` holds one list of browser actions for each
//! criterion, and `proof-unnamed.yaml` one for each defect that no criterion names.

use std::{fs, panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use serde_json::{Value, json};
use triyoke_connection::{Owner, Sandbox};
use triyoke_domain::{
    Check, CheckStep, Criterion, Launch,
    proof::{Trial, objection},
};
use triyoke_egress::{Policy, Proxy, Reach};
use triyoke_engine::SandboxSettings;
use triyoke_git::bundle_files;
use triyoke_tuning::calibration::{Case, Defect, Files, Version, shipped_set};
use triyoke_workspace::Workspace;

/// For the assertions of a proof that must fail. Actions wait for the page, so it has settled by
/// then.
const GLANCE_MS: u64 = 500;

struct Proof<'a> {
    check: Check,
    /// The defect that turns it red.
    defect: Option<&'a Defect>,
}

#[derive(Clone, Copy, PartialEq)]
enum Expected {
    /// Green, and red without its clicks and keys.
    Valid,
    Green,
    /// At an assertion, and not merely at a click.
    Red,
}

macro_rules! prove_cases {
    ($($case:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $case() {
            prove(stringify!($case)).await;
        }
    )*};
}

prove_cases!(board, ledger, maze, memos, recipes, sprites, tasks);

/// Every proof is a valid check on the twin, and exactly the labelled ones are red on the seeded
/// app. A defect with no criterion breaks none, and no defect hides another of its lot.
async fn prove(name: &str) {
    let set = shipped_set();
    let case = set.iter().find(|case| case.name == name).unwrap();
    let proofs = proofs(case);
    let red_with = |defects: &[&Defect]| -> Vec<(&Proof, Expected)> {
        let expected = |proof: &Proof| match proof.defect {
            Some(defect) if defects.contains(&defect) => Expected::Red,
            _ => Expected::Green,
        };
        proofs.iter().map(|it| (it, expected(it))).collect()
    };
    let (named, unnamed): (Vec<&Defect>, Vec<&Defect>) =
        case.defects.iter().partition(|it| it.criterion.is_some());

    let valid = proofs.iter().map(|it| (it, Expected::Valid)).collect();
    let mut surprises = play(case, "twin", case.files(Version::Twin), valid).await;
    let mut of_criteria = red_with(&named);
    of_criteria.truncate(case.spec.criteria.len());
    surprises.extend(play(case, "seeded", case.files(Version::Seeded), of_criteria).await);
    let files = case.files_with(&unnamed).unwrap();
    surprises.extend(play(case, "unnamed", &files, red_with(&unnamed)).await);
    for (number, lot) in (1..).zip(case.lots()) {
        let defects: Vec<&Defect> = lot.defects.iter().map(|(defect, _)| *defect).collect();
        let mut own = red_with(&defects);
        own.retain(|(_, expected)| *expected == Expected::Red);
        surprises.extend(play(case, &format!("lot-{number}"), &lot.files, own).await);
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
}

fn proofs(case: &Case) -> Vec<Proof<'_>> {
    let unnamed = case.defects.iter().filter(|it| it.criterion.is_none());
    let unnamed = unnamed.map(|defect| {
        let subject = Criterion {
            id: defect.kind.clone(),
            ..Criterion::written("", &defect.what, true)
        };
        (subject, Some(defect))
    });
    let criteria = case.spec.criteria.iter();
    let named = criteria.map(|it| (it.clone(), case.defect(Version::Seeded, &it.id)));
    let subjects: Vec<_> = named.chain(unnamed).collect();
    let lists = [read(case, "proof.yaml"), read(case, "proof-unnamed.yaml")].concat();
    assert_eq!(lists.len(), subjects.len());
    let proof = |((criterion, defect), actions)| {
        let check = Check::new(&criterion, vec![CheckStep::Browser(actions)]);
        assert_eq!(objection(&check, &criterion), None, "{}", check.criterion);
        Proof { check, defect }
    };
    subjects.into_iter().zip(lists).map(proof).collect()
}

fn read(case: &Case, file: &str) -> Vec<Vec<Value>> {
    let root = env!("CARGO_MANIFEST_DIR");
    let path = format!("{root}/../../../calibration/{}/{file}", case.name);
    serde_yaml_ng::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Runs the proofs on one app, in a sandbox of its own, and tells of those that went otherwise.
async fn play(
    case: &Case,
    version: &str,
    files: &Files,
    proofs: Vec<(&Proof<'_>, Expected)>,
) -> Vec<String> {
    let backend = triyoke_engine::connect(&SandboxSettings::default())
        .await
        .unwrap();
    let owner = Owner {
        installation: format!("calibration-test-{}", std::process::id()),
        run: case.name.clone(),
        step: version.into(),
        token: format!("{}-{version}", case.name),
    };
    let started = backend.start(&owner).await.unwrap();
    let run = async {
        let proxy = Proxy::new(Policy::new(&Default::default()).unwrap(), Reach::ListedOnly);
        let sandbox = Sandbox::connect(started.stream, Arc::new(proxy.clone()));
        let workspace = Workspace::new(sandbox.await.unwrap(), proxy);
        workspace.catch_mail().await.unwrap();
        let (commit, bundle) = bundle_files(files).await.unwrap();
        let checking_out = workspace.check_out(vec![bundle], Some(&commit));
        checking_out.await.unwrap();
        let launch = workspace.complete(Launch::default()).await.unwrap();
        let running = workspace.launch(&launch, &[], true).await.unwrap().unwrap();
        let mut surprises = Vec::new();
        for (Proof { check, .. }, expected) in proofs {
            let (check, trial) = match expected {
                Expected::Valid => (check.clone(), Trial::of_new(check)),
                Expected::Green => (check.clone(), Trial::once()),
                Expected::Red => (impatient(check), Trial::once()),
            };
            let replay = running.replay(&check, &commit, trial).await.unwrap().replay;
            let is_as_expected = match expected {
                Expected::Red => replay.is_red_at_assertion(),
                Expected::Valid | Expected::Green => replay.is_green(),
            };
            let account = format!("{version} {}: {}", check.criterion, replay.account());
            println!("{}", account.lines().next().unwrap());
            surprises.extend((!is_as_expected).then_some(account));
        }
        surprises
    };
    let outcome = AssertUnwindSafe(run).catch_unwind().await;
    backend.remove(&started.id).await.unwrap();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn impatient(check: &Check) -> Check {
    let mut check = check.clone();
    let CheckStep::Browser(actions) = &mut check.steps[0] else {
        unreachable!("a proof is one list of browser actions");
    };
    for action in actions {
        if action["do"] == "expect" && action["ms"].is_null() {
            action["ms"] = json!(GLANCE_MS);
        }
    }
    check
}
