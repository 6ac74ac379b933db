//! The verdict in the form that CI servers display.

use maud::{Markup, PreEscaped, html};
use triyoke_domain::{Criterion, CriterionResult, Grade, Status, text::inert};
use triyoke_runs::RunDetail;

use super::all_criteria;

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
    Skipped,
}

/// One case for each criterion and rubric line. It is never all green unless the run's exit code is
/// 0.
pub(super) fn report(detail: &RunDetail) -> String {
    let run = &detail.run;
    let verdict = detail.artifacts.verdict();
    let mut cases: Vec<Case> = match verdict {
        Some(verdict) => verdict
            .results
            .iter()
            .map(judged)
            .chain(verdict.grades.iter().map(graded))
            .collect(),
        None => all_criteria(&detail.artifacts)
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
        .filter(|case| matches!(case.ending, Ending::Skipped))
        .count();
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name=(run.title) tests=(cases.len()) failures=(failures)
                errors=(u8::from(unexplained))
                skipped=(skipped) time=(run.running_seconds) {
                @for case in &cases { "\n" (element(case)) }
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
                Ending::Skipped => skipped message="no evaluator judged the delivered commit" {},
            }
        }
    }
}

fn unjudged(criterion: &Criterion) -> Case {
    let name = format!("{} {}", criterion.id, criterion.text);
    Case {
        class: "criteria",
        name,
        ending: Ending::Skipped,
        output: String::new(),
    }
}

fn judged(result: &CriterionResult) -> Case {
    let evidence = result.evidence.iter().map(|it| {
        format!(
            "\n\n{} in {}: {}\n{}",
            it.id, it.step, it.action, it.excerpt
        )
    });
    let ending = if result.passed() {
        Ending::Passed
    } else {
        Ending::Failure(result.standing.as_str().to_owned())
    };
    Case {
        ending,
        output: result.note.clone() + &evidence.collect::<String>(),
        ..unjudged(&result.criterion)
    }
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
