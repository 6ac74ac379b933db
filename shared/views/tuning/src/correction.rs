//! Turns a verdict that a user disagrees with into a worked example for the evaluator.

use triyoke_domain::{CriterionResult, Verdict, text::headline};

/// The name of the prompt that holds the examples.
pub const PROMPT_NAME: &str = "corrections";
const QUOTED_CHARS: usize = 800;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Correction {
    /// Criteria and defects by id, and whether each should have passed.
    pub results: Vec<(String, bool)>,
    /// Rubric lines by name, and the score that each deserved.
    pub scores: Vec<(String, f64)>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CorrectionError(String);

impl Correction {
    /// A paragraph of Markdown. What a model wrote is quoted on one line, so that it cannot pass
    /// for the user's words.
    pub fn example(&self, title: &str, verdict: &Verdict) -> Result<String, CorrectionError> {
        if self.reason.trim().is_empty() || self.results.is_empty() && self.scores.is_empty() {
            return Err(CorrectionError(
                "name a criterion or a score to correct, and give the reason".to_owned(),
            ));
        }
        let results = self
            .results
            .iter()
            .map(|(id, passes)| result(verdict, id, *passes));
        let scores = self
            .scores
            .iter()
            .map(|(name, deserved)| score(verdict, name, *deserved));
        let lines = results
            .chain(scores)
            .collect::<Result<String, _>>()
            .map_err(CorrectionError)?;
        Ok(format!(
            "In the app {}:\n{lines}The user's reason: {}\n",
            quoted(title),
            self.reason.trim()
        ))
    }
}

fn result(verdict: &Verdict, id: &str, passes: bool) -> Result<String, String> {
    let found = verdict
        .all_results()
        .find(|result| result.criterion.id == id);
    let result = found.ok_or_else(|| {
        lacks(
            "criterion",
            id,
            verdict.all_results().map(|it| &*it.criterion.id),
        )
    })?;
    let given = result.standing.as_str();
    let right = if passes { "passed" } else { "failed" };
    if given == right {
        return Err(format!(
            "{id} has {given} already, so there is nothing to correct"
        ));
    }
    let text = quoted(&result.criterion.text);
    let subject = if verdict.defects.contains(result) {
        "defect"
    } else {
        "criterion"
    };
    let grounds = grounds(result);
    Ok(format!(
        "- The {subject} {text} was recorded as {given}, {grounds}. It should have {right}.\n"
    ))
}

/// A pass has no note, so its check shows what the evaluator took for proof.
fn grounds(result: &CriterionResult) -> String {
    match result.replays.first() {
        Some(replay) if result.note.is_empty() => {
            format!("with the check {}", quoted(&replay.listing()))
        }
        _ => format!("with the note {}", quoted(&result.note)),
    }
}

fn score(verdict: &Verdict, name: &str, deserved: f64) -> Result<String, String> {
    let found = verdict.grades.iter().find(|grade| grade.name == name);
    let grade = found.ok_or_else(|| {
        lacks(
            "rubric line",
            name,
            verdict.grades.iter().map(|it| &*it.name),
        )
    })?;
    if !(0.0..=10.0).contains(&deserved) || grade.score == Some(deserved) {
        return Err(format!(
            "the score of {name} must be from 0 to 10, and differ from the one that was given"
        ));
    }
    let given = grade
        .score
        .map_or("no score".to_owned(), |score| score.to_string());
    Ok(format!(
        "- {name} got {given}, with the reason {}. It deserved {deserved}.\n",
        quoted(&grade.reason)
    ))
}

fn lacks<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known = headline(&known.collect::<Vec<_>>().join(", "), 400);
    format!(
        "the verdict has no {what} {name}; it has {}",
        if known.is_empty() { "none" } else { &known }
    )
}

fn quoted(text: &str) -> String {
    format!("{:?}", headline(text, QUOTED_CHARS))
}
