//! A verdict as Markdown, for a report's `verdict.md` and for the body of a pull request.

use crate::{CriterionResult, Evidence, Grade, Replay, Retired, StepResult, Verdict};

/// Writes the parts of a verdict. An implementation says how text is made harmless where it will be
/// read.
///
/// A section is a list of blocks, to be joined by line breaks. It is empty if it has nothing to
/// say.
pub trait VerdictMarkdown {
    /// Whether a check's steps are folded away behind its caption.
    const FOLDS: bool;

    /// Text from a user, a model or an app, as one line with no markup. Where room is short, it is
    /// cut to `max` characters.
    fn quote(&self, text: &str, max: usize) -> String;

    /// One line that shows a picture or links to it, if the reader can reach it.
    fn picture(&self, hash: &str) -> Option<String>;

    /// One line for each piece of evidence that is shown, in a verdict of format 1.
    fn evidence(&self, evidence: &[Evidence]) -> Vec<String>;

    /// One of the verdict's criteria or defects, on one line.
    fn in_brief(&self, verdict: &Verdict, result: &CriterionResult) -> String {
        let id = self.quote(&result.criterion.id, 40);
        let words = self.quote(&result.criterion.listed().0, 400);
        format!("\n**{}** {id}: {words}", verdict.standing_of(result))
    }

    /// The same with its outcomes, its note and its checks.
    fn in_full(&self, verdict: &Verdict, result: &CriterionResult) -> String {
        let outcomes = result.criterion.listed().1;
        let outcome = |(number, words): (usize, &String)| {
            let fate = result.fate_of(number).map(|fate| format!(", {fate}"));
            let words = self.quote(words, 400);
            format!("Outcome {number}{}: {words}", fate.unwrap_or_default())
        };
        let mut items: Vec<String> = (1..).zip(&outcomes).map(outcome).collect();
        if !result.note.is_empty() {
            items.push(format!("Note: {}", self.quote(&result.note, 600)));
        }
        for mismatch in result.replays.iter().filter_map(Replay::mismatch) {
            let expected = self.quote(&mismatch.expected, 400);
            items.push(format!("Expected at step {}: {expected}", mismatch.step));
            items.push(format!("Found: {}", self.quote(mismatch.found, 400)));
        }
        items.extend(self.evidence(&result.evidence));
        let list: String = items.iter().map(|item| format!("- {item}\n")).collect();
        let checks = result.checks().into_iter();
        let checks = checks.map(|replay| check(self, result, replay, outcomes.len()));
        let head = [self.in_brief(verdict, result), list];
        let blocks = head.into_iter().chain(checks).filter(|it| !it.is_empty());
        let blocks: Vec<String> = blocks.map(|it| it.trim_end().to_owned()).collect();
        blocks.join("\n\n")
    }

    fn retired(&self, verdict: &Verdict) -> Vec<String> {
        let item = |retired: &Retired| format!("- {}", self.quote(&retired.words(), 600));
        markdown_section("Retired criteria", verdict.retired.iter().map(item))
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
    if let Some(first) = blocks.first() {
        let gap = if first.starts_with('\n') { "" } else { "\n" };
        blocks.insert(0, format!("\n## {title}{gap}"));
    }
    blocks
}

/// A check's numbered steps. `listed` is how many outcomes its criterion lists.
fn check<W: VerdictMarkdown + ?Sized>(
    writer: &W,
    result: &CriterionResult,
    replay: &Replay,
    listed: usize,
) -> String {
    let mut steps = String::new();
    for scene in replay.scenes() {
        for (number, step) in scene.numbered() {
            steps += &format!("{number}. {}", writer.quote(&step.words, 400));
            let remarks = result.remarks_on(step, listed);
            if !remarks.is_empty() {
                steps += &format!(" **({})**", remarks.join(", "));
            }
            let output = step.found.as_ref();
            if let Some(output) = output.filter(|_| step.result == StepResult::Done) {
                steps += &format!(" → {}", writer.quote(output, 200));
            }
            let picture = scene.picture.filter(|_| number == scene.last());
            if let Some(picture) = picture.and_then(|hash| writer.picture(hash)) {
                steps += &format!(" {picture}");
            }
            steps += "\n";
        }
    }
    if !replay.note.is_empty() {
        steps += &format!("\nAlso seen: {}\n", writer.quote(&replay.note, 300));
    }
    let caption = replay.caption();
    if W::FOLDS {
        format!("<details><summary>{caption}</summary>\n\n{steps}\n</details>")
    } else {
        format!("{caption}:\n\n{steps}")
    }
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
