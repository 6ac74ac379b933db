//! The verdict in the form that CI servers display.

use maud::{Markup, PreEscaped, html};
use triyoke_domain::{
    Criterion, CriterionResult, Grade, Replay, Status, Verdict,
    text::{headline, inert},
};
use triyoke_runs::RunDetail;

use crate::proof_text;

struct Case {
    class: &'static str,
    name: String,
    ending: Ending,
    output: String,
}

enum Ending {
    Passed,
    Failure(String),
    Error(String),
    Skipped(String),
}

/// One case for each criterion, defect and rubric line. It is never all green unless the run's exit
/// code is 0.
pub(super) fn report(detail: &RunDetail) -> String {
    let run = &detail.run;
    let verdict = detail.artifacts.verdict();
    let mut cases: Vec<Case> = match verdict {
        Some(verdict) => verdict
            .results
            .iter()
            .map(|result| judged(verdict, result))
            .chain(defects(verdict, detail.job.counts_defects()))
            .chain(verdict.grades.iter().map(graded))
            .collect(),
        None => detail
            .artifacts
            .criteria()
            .into_iter()
            .map(unjudged)
            .collect(),
    };
    let failures = cases
        .iter()
        .filter(|case| matches!(case.ending, Ending::Failure(_)))
        .count();
    let unexplained = failures == 0 && !matches!(run.status, Status::Passed | Status::Unverified);
    if unexplained {
        let ending = Ending::Error(format!("the run is {}", run.status));
        let output = run.reason.clone().unwrap_or_default();
        cases.push(Case {
            class: "run",
            name: "the run passes".to_owned(),
            ending,
            output,
        });
    }
    let skipped = cases
        .iter()
        .filter(|case| matches!(case.ending, Ending::Skipped(_)))
        .count();
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name=(run.title) tests=(cases.len()) failures=(failures)
                errors=(u8::from(unexplained))
                skipped=(skipped) time=(run.running_seconds) {
                @for case in &cases { "\n" (element(case)) }
                @if let Some(verdict) = verdict { system-out { (remarks(verdict)) } }
                @if let Some(log) = verdict.and_then(|verdict| verdict.blocker.as_ref()) {
                    system-err { (log) }
                }
            }
        }
        "\n"
    };
    // XML has no way to write these characters.
    inert(&document.0).replace(['\u{fffe}', '\u{ffff}'], "")
}

fn element(case: &Case) -> Markup {
    html! {
        testcase classname=(case.class) name=(case.name) {
            @match &case.ending {
                Ending::Passed => system-out { (case.output) },
                Ending::Failure(message) => failure message=(message) { (case.output) },
                Ending::Error(message) => error message=(message) { (case.output) },
                Ending::Skipped(message) => {
                    skipped message=(message) {}
                    system-out { (case.output) }
                }
            }
        }
    }
}

fn unjudged(criterion: &Criterion) -> Case {
    let name = format!("{} {}", criterion.id, criterion.text);
    Case {
        class: "criteria",
        name,
        ending: Ending::Skipped("no evaluator judged the delivered commit".to_owned()),
        output: String::new(),
    }
}

fn judged(verdict: &Verdict, result: &CriterionResult) -> Case {
    let standing = verdict.standing_of(result);
    let ending = match result.replays.iter().find_map(Replay::mismatch) {
        _ if result.passed() => Ending::Passed,
        Some(it) => {
            let found = headline(it.found, 200);
            Ending::Failure(format!(
                "{standing}: expected {}; found: {found}",
                it.expected
            ))
        }
        None => Ending::Failure(standing.to_owned()),
    };
    Case {
        ending,
        output: proof_text(result),
        ..unjudged(&result.criterion)
    }
}

/// A defect that does not count is skipped, so that it shows and fails nothing.
fn defects(verdict: &Verdict, they_count: bool) -> impl Iterator<Item = Case> {
    verdict.defects.iter().map(move |defect| {
        let case = judged(verdict, defect);
        let ending = match case.ending {
            Ending::Failure(message) if !they_count => Ending::Skipped(format!(
                "a defect, which fails the run only with fail_on_defects; {message}"
            )),
            ending => ending,
        };
        Case {
            class: "defects",
            ending,
            ..case
        }
    })
}

/// What the verdict rests on, and its findings.
fn remarks(verdict: &Verdict) -> String {
    let findings = verdict.findings.iter().map(|it| format!("Finding: {it}"));
    let lines: Vec<String> = verdict.basis().into_iter().chain(findings).collect();
    lines.join("\n")
}

fn graded(grade: &Grade) -> Case {
    let ending = match grade.score {
        _ if grade.passed() => Ending::Passed,
        Some(score) => Ending::Failure(format!("{score} is below {}", grade.threshold)),
        None => Ending::Failure("not graded".to_owned()),
    };
    Case {
        class: "rubric",
        name: grade.name.clone(),
        ending,
        output: grade.reason.clone(),
    }
}
