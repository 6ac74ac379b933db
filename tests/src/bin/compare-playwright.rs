//! Measures whether exported tests give Triyoke's result on the calibration apps and their twins.

use std::{fs, path::PathBuf, process::ExitCode};

use clap::Parser;
use futures::{StreamExt, stream};
use triyoke_domain::{Check, CheckStep};
use triyoke_testbed::free_port;
use triyoke_tests::playwright::{Ending, calibration_project, disagreements, proofs};
use triyoke_tuning::calibration::{Case, Version, shipped_set};

/// Where the checks of an evaluator expect the app.
const USUAL_PORT: u16 = 8000;

#[derive(Parser)]
struct Arguments {
    /// Only these apps of the calibration set
    apps: Vec<String>,
    /// How often Playwright runs each app's tests
    #[arg(long, default_value_t = 5)]
    times: usize,
    /// Take each app's checks from DIR/APP/checks.json, and not from its proof.yaml. Needs port 8000
    #[arg(long, value_name = "DIR")]
    checks: Option<PathBuf>,
    /// How many apps are tested at once
    #[arg(long, default_value_t = 1, conflicts_with = "checks",
        value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
}

#[derive(Default)]
struct Tally {
    tests: usize,
    skipped: usize,
    red: usize,
    disagreements: usize,
    /// Whether some of the app's checks use the sandbox's clock or mail. Exactly those must be
    /// skipped, and the app does not count towards the share of tests that may be.
    needs_sandbox: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let set = shipped_set();
    let is_known = |name: &&String| set.iter().any(|case| case.name == **name);
    if let Some(unknown) = arguments.apps.iter().find(|name| !is_known(name)) {
        eprintln!("the calibration set has no app `{unknown}`");
        return ExitCode::from(2);
    }
    let is_wanted = |case: &&Case| arguments.apps.is_empty() || arguments.apps.contains(&case.name);
    let apps = set
        .iter()
        .filter(is_wanted)
        .flat_map(|case| Version::BOTH.map(|version| compare(&arguments, case, version)));
    let tallies: Vec<Tally> = stream::iter(apps)
        .buffer_unordered(arguments.jobs.into())
        .collect()
        .await;
    let sum = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum::<usize>();
    let (tests, skipped) = (sum(|it| it.tests), sum(|it| it.skipped));
    let (red, disagreements) = (sum(|it| it.red), sum(|it| it.disagreements));
    println!("In all: {tests} tests, {red} red, {skipped} skipped, {disagreements} disagreements");
    let portable = || tallies.iter().filter(|it| !it.needs_sandbox);
    let are_few_skipped =
        portable().map(|it| it.skipped * 10).sum::<usize>() <= portable().map(|it| it.tests).sum();
    if tests > 0 && disagreements == 0 && are_few_skipped {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn compare(arguments: &Arguments, case: &Case, version: Version) -> Tally {
    let (checks, port): (Vec<Check>, _) = match &arguments.checks {
        Some(folder) => {
            let file = folder.join(&case.name).join("checks.json");
            let json = fs::read(&file).unwrap_or_else(|it| panic!("{}: {it}", file.display()));
            (serde_json::from_slice(&json).unwrap(), USUAL_PORT)
        }
        None => (proofs(case), free_port()),
    };
    let project = calibration_project(case, version, port).await;
    let (run, replayed) = project.replay(&case.spec.markdown, &checks).await;
    project.export(&run).await;
    let sandbox_only = checks.iter().filter(|it| needs_sandbox(it)).count();
    let mut tally = Tally {
        needs_sandbox: sandbox_only > 0,
        ..Tally::default()
    };
    for time in 1..=arguments.times {
        let tested = project.playwright("app", &[]).await;
        let mut differing = disagreements(&replayed, &tested);
        let tests = tested.all().count();
        let skipped = tested.all().filter(|it| **it == Ending::Neither).count();
        if tally.needs_sandbox && skipped != sandbox_only {
            differing.push(format!(
                "{skipped} tests are skipped, and {sandbox_only} checks use the clock or mail"
            ));
        }
        let red = tested
            .all()
            .filter(|it| matches!(it, Ending::Red(_)))
            .count();
        println!(
            "{} {} {time}: {tests} tests, {red} red, {skipped} skipped, {} disagreements",
            case.name,
            version.as_str(),
            differing.len()
        );
        if !differing.is_empty() {
            let lines = [
                differing.clone(),
                replayed.messages.clone(),
                tested.messages,
            ];
            eprintln!("{}", lines.concat().join("\n"));
        }
        tally.tests += tests;
        tally.skipped += skipped;
        tally.red += red;
        tally.disagreements += differing.len();
    }
    tally
}

fn needs_sandbox(check: &Check) -> bool {
    check.steps.iter().any(|step| match step {
        CheckStep::Browser(actions) => actions
            .iter()
            .any(|it| it["do"] == "clock" || it["do"] == "mail"),
        _ => false,
    })
}
