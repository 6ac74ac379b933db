//! The spec and the verdict as Markdown.

use std::collections::HashMap;

use triyoke_domain::{
    Criterion, Evidence, Spec, Verdict, VerdictMarkdown, markdown_section,
    text::{headline, inert},
};
use triyoke_runs::RunView;

use super::screenshots::Screenshot;
use crate::format;

/// The spec, in the form that a job's `spec` reads back, so that the delivered checks find their
/// criteria again.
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
    let commit = plain(&format::commit(&verdict.commit));
    let gist = plain(&verdict.gist());
    let cost = format::dollars(run.cost_usd);
    let time = format::duration(run.running_seconds);
    let mut blocks = vec![
        format!("# {}\n", plain(&run.title)),
        format!("**{outcome}** on commit {commit}: {gist}\n"),
        format!(
            "Run {} is {}, after {time} and at a cost of {cost}.",
            run.id, run.status
        ),
    ];
    blocks.extend(verdict.basis().map(|basis| format!("\n{basis}")));
    if !verdict.summary.is_empty() {
        blocks.push(format!("\nSummary: {}", plain(&verdict.summary)));
    }
    let log = verdict.blocker.iter().flat_map(|log| log.lines());
    let indented = log.map(|line| format!("    {}", inert(line)));
    blocks.extend(markdown_section("Log", indented));
    let paths = screenshots.iter().map(|shot| (&*shot.hash, shot.path()));
    let file = VerdictFile {
        paths: paths.collect(),
    };
    for section in verdict.sections() {
        let results = section.results.iter().map(|it| file.in_full(verdict, it));
        blocks.extend(markdown_section(section.title, results));
    }
    blocks.extend(file.retired(verdict));
    blocks.extend(file.rubric(verdict));
    blocks.extend(file.findings(verdict));
    blocks.join("\n") + "\n"
}

/// Writes `verdict.md`, which has room for everything and lies beside the screenshots.
struct VerdictFile<'a> {
    /// The screenshots' paths, by hash.
    paths: HashMap<&'a str, String>,
}

impl VerdictMarkdown for VerdictFile<'_> {
    const FOLDS: bool = false;

    fn quote(&self, text: &str, _max: usize) -> String {
        plain(text)
    }

    fn picture(&self, hash: &str) -> Option<String> {
        let path = self.paths.get(hash)?;
        let small = format!(r#"<img src="{path}" alt="The page" width="320" loading="lazy">"#);
        Some(format!("<br>[{small}]({path})"))
    }

    fn evidence(&self, evidence: &[Evidence]) -> Vec<String> {
        let line = |evidence: &Evidence| {
            let id = plain(&evidence.id);
            let step = plain(&evidence.step);
            let action = plain(&evidence.action);
            let excerpt = plain(&headline(&evidence.excerpt, 300));
            let hashes = evidence.screenshots.iter();
            let paths = hashes.filter_map(|hash| self.paths.get(hash.as_str()));
            let links: String = paths.map(|it| format!(" ([screenshot]({it}))")).collect();
            format!("Evidence {id} in {step}: {action} → {excerpt}{links}")
        };
        evidence.iter().map(line).collect()
    }
}

/// One line in which Markdown finds no markup.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in headline(text, usize::MAX).chars() {
        if r"\`*_[]<>&#~|".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
