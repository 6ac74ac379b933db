//! A run's checks as tests for `@playwright/test`, which need no Triyoke.

mod expectation;
mod literal;
mod locator;
mod statement;
mod test_case;

use std::{collections::BTreeSet, path::PathBuf};

use bytes::Bytes;
use triyoke_domain::{App, Check, Colour, Criterion, Launch, Progress};
use triyoke_runs::RunDetail;

use crate::files::json;
use test_case::TestCase;

/// The file that Playwright starts from.
pub const CONFIG: &str = "playwright.config.ts";
const SPEC: &str = "criteria.spec.ts";
const SUPPORT_FOLDER: &str = "triyoke";
const OPENING: &str = "\
// Written by Triyoke: one test for each check, each on a freshly reset copy of the app.

import { expect, filled, test } from \"./triyoke/fixtures\";
";
/// The browser's own rules for finding things, so that the tests cannot read a page differently.
const FINDER: &str = concat!(
    "// Runs in every page, and finds elements by the rules of Triyoke's own browser.\n",
    "(() => { if (window.triyokeFinder) return;\n",
    include_str!("../../../../sandbox/browser/src/js/activity.js"),
    include_str!("../../../../sandbox/browser/src/js/semantics.js"),
    include_str!("../../../../sandbox/browser/src/js/outline.js"),
    include_str!("../../../../sandbox/browser/src/js/reach.js"),
    include_str!("../../../../sandbox/browser/src/js/find.js"),
    include_str!("../../../../sandbox/browser/src/js/remember.js"),
    include_str!("../../../../sandbox/browser/src/js/operate.js"),
    include_str!("../../../../sandbox/browser/src/js/colour.js"),
    include_str!("../../../../sandbox/browser/src/js/examine.js"),
    include_str!("../../../../sandbox/browser/src/js/order.js"),
    include_str!("../../../../sandbox/browser/src/js/random.js"),
    include_str!("support/finder.js"),
    "})();\n",
);
const SUPPORT: [(&str, &str); 16] = [
    (".gitignore", "/results/\n"),
    ("app.ts", include_str!("support/app.ts")),
    ("copy.ts", include_str!("support/copy.ts")),
    ("finder.js", FINDER),
    ("finding.ts", include_str!("support/finding.ts")),
    ("fixtures.ts", include_str!("support/fixtures.ts")),
    ("folder.cjs", include_str!("support/folder.cjs")),
    ("model.ts", include_str!("support/model.ts")),
    ("network.ts", include_str!("support/network.ts")),
    ("processes.ts", include_str!("support/processes.ts")),
    ("screen.ts", include_str!("support/screen.ts")),
    ("tabs.ts", include_str!("support/tabs.ts")),
    ("traffic.ts", include_str!("support/traffic.ts")),
    ("user.ts", include_str!("support/user.ts")),
    ("users.ts", include_str!("support/users.ts")),
    ("values.ts", include_str!("support/values.ts")),
];

/// The files of an export, by their paths. There are none if the run has no app or no check.
///
/// `app_files` are the paths in the delivered commit, by which the tests tell the app from the
/// user's data where there is no git.
pub fn files(detail: &RunDetail, app_files: &[String]) -> Vec<(PathBuf, Bytes)> {
    let progress = &detail.artifacts;
    let Some(app) = tested_app(progress) else {
        return Vec::new();
    };
    let launch = Launch {
        url: Some(app.launch.url().to_owned()),
        ..app.launch.clone()
    };
    let cases = cases(progress, &launch);
    let has_replies = progress.checks.iter().any(|it| !it.replies.is_empty());
    let mut settings = serde_json::json!(launch);
    settings["ai_features"] = (detail.job.ai_features || has_replies).into();
    settings["workdir"] = detail.job.folder().into();
    settings["env"] = detail.job.env.keys().map(String::as_str).collect();
    let made = [
        ("launch.json", json(&settings)),
        ("app-files.json", json(&app_files)),
    ];
    let fixed = SUPPORT.map(|(name, text)| (name, text.to_owned()));
    let texts = fixed.into_iter().chain(made);
    let support = texts
        .map(|(name, text)| (name.to_owned(), text.into_bytes()))
        .chain(cases.iter().flat_map(|case| case.carried.clone()))
        .map(|(name, bytes)| (PathBuf::from(SUPPORT_FOLDER).join(name), bytes.into()));
    let config = include_str!("support/playwright.config.ts");
    [
        (CONFIG.into(), config.into()),
        (SPEC.into(), spec(&cases).into()),
    ]
    .into_iter()
    .chain(support)
    .collect()
}

/// The app that an export tests, unless the run has no app or no check.
pub fn tested_app(progress: &Progress) -> Option<&App> {
    let has_checks = !progress.checks.is_empty();
    progress.head.as_ref().filter(|_| has_checks)
}

/// Each criterion's checks, or a skipped test if it has none, and then the checks of defects.
fn cases(progress: &Progress, launch: &Launch) -> Vec<TestCase> {
    let mut seen = BTreeSet::new();
    let checks = progress.checks.iter();
    let mut checks: Vec<&Check> = checks
        .filter(|check| seen.insert((&check.criterion, check.digest())))
        .collect();
    let case = |check: &Check, criterion: &Criterion| {
        TestCase::of(check, criterion, launch, refusal(progress, check))
    };
    let mut cases = Vec::new();
    for criterion in progress.criteria() {
        let is_its =
            |check: &mut &Check| check.criterion == criterion.id && check.proves == criterion.text;
        let own: Vec<&Check> = checks.extract_if(.., is_its).collect();
        if own.iter().all(|check| check.failure.is_some()) {
            cases.push(TestCase::without_check(criterion));
        }
        cases.extend(own.iter().map(|check| case(check, criterion)));
    }
    cases.extend(checks.iter().map(|check| case(check, &check.subject())));
    cases
}

/// Why the replay on the delivered commit refused `check`. Playwright applies none of those rules.
fn refusal<'a>(progress: &'a Progress, check: &Check) -> Option<&'a str> {
    let digest = check.digest();
    let mut replays = progress.verdict()?.all_results().flat_map(|it| &it.replays);
    let refused = replays.find(|it| it.check == digest && it.colour == Colour::Refused)?;
    Some(&refused.note)
}

/// Playwright refuses a file in which two tests have one title.
fn spec(cases: &[TestCase]) -> String {
    let mut titles = BTreeSet::new();
    let mut text = OPENING.to_owned();
    for case in cases {
        let mut title = case.title.clone();
        for number in 2.. {
            if titles.insert(title.clone()) {
                break;
            }
            title = format!("{} ({number})", case.title);
        }
        text += &format!("\n{}", case.source(&title));
    }
    text
}
