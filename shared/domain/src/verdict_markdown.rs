//! A verdict as Markdown, for a report's `verdict.md` and for the body of a pull request.

use crate::{CriterionResult, Evidence, Grade, Verdict};

/// Writes the sections of a verdict. An implementation says how text is made harmless where it will
/// be read.
///
/// A section is a list of blocks, to be joined by line breaks. It is empty if it has nothing to
/// say.
pub trait VerdictMarkdown {
    /// Text from a user, a model or an app, as one line with no markup. Where room is short, it is
    /// cut to `max` characters.
    fn quote(&self, text: &str, max: usize) -> String;

    /// One line for each piece of a criterion's evidence that is shown.
    fn evidence(&self, evidence: &[Evidence]) -> Vec<String>;

    fn criteria(&self, verdict: &Verdict) -> Vec<String> {
        let items = verdict.results.iter().map(|it| criterion(self, it));
        markdown_section("Criteria", items)
    }

    fn rubric(&self, verdict: &Verdict) -> Vec<String> {
        markdown_section("Rubric", verdict.grades.iter().map(|it| grade(self, it)))
    }

    fn findings(&self, verdict: &Verdict) -> Vec<String> {
        let item = |finding: &String| format!("- {}", self.quote(finding, 400));
        markdown_section("Findings", verdict.findings.iter().map(item))
    }
}

/// A heading and its items, or nothing if there are no items.
pub fn markdown_section(title: &str, items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut blocks: Vec<String> = items.into_iter().collect();
    if !blocks.is_empty() {
        blocks.insert(0, format!("\n## {title}\n"));
    }
    blocks
}

fn criterion(writer: &(impl VerdictMarkdown + ?Sized), result: &CriterionResult) -> String {
    let id = writer.quote(&result.criterion.id, 40);
    let text = writer.quote(&result.criterion.text, 400);
    let mut item = format!("- **{}** {id}: {text}", result.standing.as_str());
    if !result.note.is_empty() {
        item += &format!("\n  - Note: {}", writer.quote(&result.note, 300));
    }
    for line in writer.evidence(&result.evidence) {
        item += &format!("\n  - {line}");
    }
    item
}

fn grade(writer: &(impl VerdictMarkdown + ?Sized), grade: &Grade) -> String {
    let score = match grade.score {
        Some(score) => format!("{score} of 10"),
        None => "not graded".to_owned(),
    };
    let name = writer.quote(&grade.name.replace('_', " "), 60);
    let threshold = grade.threshold;
    let reason = writer.quote(&grade.reason, 400);
    format!("- **{score}** for {name} (needs {threshold}). {reason}")
}
