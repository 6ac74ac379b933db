//! A run's verdict as the text of a pull request.
//!
//! All that a user, a model or an app wrote stands in a code span on one line, where GitHub makes no mention,
//! link, image or markup of it, and closes no issue.

use triyoke_domain::{
    CriterionResult, Grade, Progress, Verdict,
    text::{Mask, headline},
};
use triyoke_runs::RunView;

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const EVIDENCE_SHOWN: usize = 3;

/// A title cannot hold a code span for sure, and may become a commit message, so look-alikes stand in.
pub(crate) fn title(run: &RunView, progress: &Progress, mask: &Mask) -> String {
    let planned = progress
        .spec
        .as_ref()
        .map(|spec| &spec.title)
        .filter(|title| !title.trim().is_empty());
    let title = headline(&mask.apply(planned.unwrap_or(&run.title).clone()), 100)
        .replace('@', "＠")
        .replace('#', "＃");
    if title.is_empty() {
        format!("Triyoke run {}", run.id)
    } else {
        title
    }
}

pub(crate) fn body(run: &RunView, progress: &Progress, mask: &Mask) -> String {
    let quote = Quote(mask);
    let cost = run
        .cost_usd
        .map_or("unknown".into(), |usd| format!("${usd:.2}"));
    let commit = quote.line(run.commit.as_deref().unwrap_or(""), 64);
    let mut lines = vec![
        format!(
            "Triyoke run `{}` ended as **{}** on commit {commit}.\n",
            run.id, run.status
        ),
        format!("- Request: {}", quote.line(&run.title, 200)),
        format!(
            "- Cost: {cost}, in {} turns of {}",
            run.turns,
            quote.line(&run.model, 200)
        ),
        format!(
            "- Rounds: {}, in {:.0} minutes",
            run.rounds,
            (run.running_seconds / 60.0).ceil()
        ),
    ];
    match progress.verdict() {
        Some(verdict) => lines.extend(quote.verdict(verdict)),
        None => lines.push("\nNo evaluator judged this commit.".into()),
    }
    let mut body = String::new();
    for line in lines {
        if body.len() + line.len() > MAX_BODY_BYTES {
            return body
                + &format!(
                    "\nThe rest does not fit here; `triyoke show {}` has it all.\n",
                    run.id
                );
        }
        body += &(line + "\n");
    }
    body
}

struct Quote<'a>(&'a Mask);

impl Quote<'_> {
    fn verdict(&self, verdict: &Verdict) -> Vec<String> {
        let section = |title: &str, items: Vec<String>| {
            (!items.is_empty())
                .then(|| format!("\n## {title}\n"))
                .into_iter()
                .chain(items)
        };
        let findings = verdict
            .findings
            .iter()
            .map(|finding| format!("- {}", self.line(finding, 400)));
        let summary = [verdict.gist(), verdict.summary.clone()]
            .map(|text| format!("- {}", self.line(&text, 1000)));
        section("Verdict", summary.into())
            .chain(section(
                "Rubric",
                verdict
                    .grades
                    .iter()
                    .map(|grade| self.grade(grade))
                    .collect(),
            ))
            .chain(section(
                "Criteria",
                verdict
                    .results
                    .iter()
                    .map(|result| self.result(result))
                    .collect(),
            ))
            .chain(section("Findings", findings.collect()))
            .collect()
    }

    fn grade(&self, grade: &Grade) -> String {
        let score = grade
            .score
            .map_or("not graded".into(), |score| format!("{score} of 10"));
        let name = self.line(&grade.name, 60);
        let reason = self.line(&grade.reason, 400);
        format!("- {name}: **{score}** (needs {}) {reason}", grade.threshold)
    }

    fn result(&self, result: &CriterionResult) -> String {
        let id = self.line(&result.criterion.id, 40);
        let text = self.line(&result.criterion.text, 400);
        let mut item = format!(
            "- **{}** {id} {text}\n  - {}",
            result.standing.as_str(),
            self.line(&result.note, 300)
        );
        for evidence in result.evidence.iter().take(EVIDENCE_SHOWN) {
            let action = self.line(&evidence.action, 160);
            let excerpt = self.line(&evidence.excerpt, 200);
            item += &format!(
                "\n  - {:?} evidence {}: {action} → {excerpt}",
                evidence.kind,
                self.line(&evidence.id, 40)
            );
        }
        item
    }

    /// A backtick would end the span.
    fn line(&self, text: &str, max: usize) -> String {
        match headline(&self.0.apply(text.to_owned()), max).replace('`', "'") {
            line if line.is_empty() => "(none)".into(),
            line => format!("`{line}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_text_is_quoted_as_exactly_one_code_span(text in r"[`\\\n\r@#<>\[\]()!*|$a \u{2028}]{0,40}a") {
            let quoted = Quote(&Mask::default()).line(&text, 30);
            let events: Vec<_> = Parser::new_ext(&quoted, Options::all()).collect();
            let is_span = matches!(events[..], [Event::Start(Tag::Paragraph), Event::Code(_), Event::End(TagEnd::Paragraph)]);
            prop_assert!(is_span, "{events:?}");
        }
    }
}
