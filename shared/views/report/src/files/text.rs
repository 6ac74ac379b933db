//! The spec and the verdict as Markdown.

use triyoke_domain::{
    Criterion, CriterionResult, Grade, Spec, Verdict,
    text::{headline, inert},
};
use triyoke_runs::RunView;

use super::screenshots::Screenshot;
use crate::format;

/// In the form that a job's `spec` reads back, so that the delivered checks find their criteria again.
pub(super) fn spec(spec: &Spec, criteria: &[&Criterion]) -> String {
    let mut text = inert(&spec.markdown).trim_end().to_owned() + "\n";
    let whole = Spec {
        criteria: criteria.iter().map(|&it| it.clone()).collect(),
        ..Spec::default()
    };
    if criteria.is_empty() || whole.is_listed_in(&text) {
        return text;
    }
    text = format!(
        "{}\n## Criteria\n\n{}\n",
        text.replace(Spec::CRITERIA_MARK, ""),
        Spec::CRITERIA_MARK
    );
    for story in criteria.chunk_by(|a, b| a.story == b.story) {
        if !story[0].story.is_empty() {
            text += &format!("\n### {}\n", plain(&story[0].story));
        }
        text += "\n";
        for criterion in story {
            let tag = if criterion.interface { "" } else { "[shell] " };
            text += &format!("- {tag}{}\n", inert(&criterion.as_item()));
        }
    }
    text
}

pub(super) fn verdict(run: &RunView, verdict: &Verdict, screenshots: &[Screenshot]) -> String {
    let outcome = if verdict.passed { "Passed" } else { "Failed" };
    let commit = format::commit(&verdict.commit);
    let cost = format::dollars(run.cost_usd);
    let time = format::duration(run.running_seconds);
    let section = |title: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("## {title}\n\n{}", items.join("\n")))
    };
    let parts = [
        Some(format!("# {}", plain(&run.title))),
        Some(format!(
            "**{outcome}** on commit {}: {}",
            plain(&commit),
            plain(&verdict.gist())
        )),
        Some(format!(
            "Run {} is {}, after {time} and at a cost of {cost}.",
            run.id, run.status
        )),
        (!verdict.summary.is_empty()).then(|| format!("Summary: {}", plain(&verdict.summary))),
        section(
            "Log",
            verdict
                .blocker
                .iter()
                .flat_map(|log| log.lines())
                .map(|line| format!("    {}", inert(line)))
                .collect(),
        ),
        section(
            "Criteria",
            verdict
                .results
                .iter()
                .map(|it| result(it, screenshots))
                .collect(),
        ),
        section("Rubric", verdict.grades.iter().map(grade).collect()),
        section(
            "Findings",
            verdict
                .findings
                .iter()
                .map(|finding| format!("- {}", plain(finding)))
                .collect(),
        ),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + "\n"
}

fn result(result: &CriterionResult, screenshots: &[Screenshot]) -> String {
    let criterion = &result.criterion;
    let mut item = format!(
        "- **{}** {}: {}",
        result.standing.as_str(),
        plain(&criterion.id),
        plain(&criterion.text)
    );
    if !result.note.is_empty() {
        item += &format!("\n  - Note: {}", plain(&result.note));
    }
    for evidence in &result.evidence {
        let action = plain(&evidence.action);
        let excerpt = plain(&headline(&evidence.excerpt, 300));
        item += &format!(
            "\n  - Evidence {} in {}: {action} → {excerpt}",
            plain(&evidence.id),
            plain(&evidence.step)
        );
        for shot in screenshots
            .iter()
            .filter(|shot| evidence.screenshots.contains(&shot.hash))
        {
            item += &format!(" ([screenshot]({}))", shot.path());
        }
    }
    item
}

fn grade(grade: &Grade) -> String {
    let score = grade
        .score
        .map_or("not graded".to_owned(), |score| format!("{score} of 10"));
    format!(
        "- **{score}** for {} (needs {}). {}",
        plain(&format::words(&grade.name)),
        grade.threshold,
        plain(&grade.reason)
    )
}

/// One line in which Markdown finds no markup.
fn plain(text: &str) -> String {
    let escaped = |c: char| {
        r"\`*_[]<>&#~|"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    headline(text, usize::MAX)
        .chars()
        .flat_map(escaped)
        .collect()
}
