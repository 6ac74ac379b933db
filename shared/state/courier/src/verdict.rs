//! A run's verdict as the text of a pull request.
//!
//! All that a user, a model or an app wrote stands in a code span on one line, where GitHub makes
//! no mention, link, image or markup of it, and closes no issue.

use triyoke_domain::{
    Evidence, Progress, Verdict, VerdictMarkdown, markdown_section,
    text::{Mask, headline},
};
use triyoke_runs::RunView;

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const EVIDENCE_SHOWN: usize = 3;

/// The pull request's title. Look-alikes replace `@` and `#`, since a title may become a commit
/// message, where a code span protects nothing.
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
    let writer = PullRequest(mask);
    let cost = run
        .cost_usd
        .map_or("unknown".into(), |usd| format!("${usd:.2}"));
    let commit = writer.quote(run.commit.as_deref().unwrap_or(""), 64);
    let mut lines = vec![
        format!(
            "Triyoke run `{}` ended as **{}** on commit {commit}.\n",
            run.id, run.status
        ),
        format!("- Request: {}", writer.quote(&run.title, 200)),
        format!(
            "- Cost: {cost}, in {} turns of {}",
            run.turns,
            writer.quote(&run.model, 200)
        ),
        format!(
            "- Rounds: {}, in {:.0} minutes",
            run.rounds,
            (run.running_seconds / 60.0).ceil()
        ),
    ];
    match progress.verdict() {
        Some(verdict) => lines.extend(writer.verdict(verdict)),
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

/// Writes a pull request's body, which has little room and must show no secret.
struct PullRequest<'a>(&'a Mask);

impl PullRequest<'_> {
    /// The rubric comes before the criteria, since a long body loses its end.
    fn verdict(&self, verdict: &Verdict) -> Vec<String> {
        let summary =
            [&verdict.gist(), &verdict.summary].map(|text| format!("- {}", self.quote(text, 1000)));
        let sections = [
            markdown_section("Verdict", summary),
            self.rubric(verdict),
            self.criteria(verdict),
            self.findings(verdict),
        ];
        sections.concat()
    }
}

impl VerdictMarkdown for PullRequest<'_> {
    /// A code span. Backticks are replaced, since one would end it.
    fn quote(&self, text: &str, max: usize) -> String {
        let line = headline(&self.0.apply(text.to_owned()), max).replace('`', "'");
        if line.is_empty() {
            "(none)".into()
        } else {
            format!("`{line}`")
        }
    }

    fn evidence(&self, evidence: &[Evidence]) -> Vec<String> {
        let line = |evidence: &Evidence| {
            let id = self.quote(&evidence.id, 40);
            let action = self.quote(&evidence.action, 160);
            let excerpt = self.quote(&evidence.excerpt, 200);
            format!("{:?} evidence {id}: {action} → {excerpt}", evidence.kind)
        };
        evidence.iter().take(EVIDENCE_SHOWN).map(line).collect()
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
        fn any_text_is_quoted_as_exactly_one_code_span(
            text in r"[`\\\n\r@#<>\[\]()!*|$a \u{2028}]{0,40}a"
        ) {
            let quoted = PullRequest(&Mask::default()).quote(&text, 30);
            let events: Vec<_> = Parser::new_ext(&quoted, Options::all()).collect();
            let is_span = matches!(
                events[..],
                [Event::Start(Tag::Paragraph), Event::Code(_), Event::End(TagEnd::Paragraph)]
            );
            prop_assert!(is_span, "{events:?}");
        }
    }
}
