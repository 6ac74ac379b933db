//! A run's verdict as the text of a pull request.
//!
//! All that a user, a model or an app wrote stands in a code span on one line, where GitHub makes
//! no mention, link, image or markup of it, and closes no issue.

use triyoke_domain::{
    Evidence, Progress, Verdict, VerdictMarkdown, markdown_section,
    text::{Mask, counted, headline},
};
use triyoke_runs::RunView;
use url::Url;

use crate::github::CommitStatus;

/// GitHub takes 65,536 characters, and the rest of the body needs some.
const MAX_VERDICT_BYTES: usize = 60_000;
/// For the findings, and again for the rubric.
const MAX_LIST_BYTES: usize = 6000;
const FAILURES_IN_FULL: usize = 10;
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

/// The pushed branch holds only the app, so pictures are links to the `dashboard`, if there is one.
pub(crate) fn body(
    run: &RunView,
    progress: &Progress,
    mask: &Mask,
    dashboard: Option<&Url>,
) -> String {
    let id = &run.id;
    let origin = dashboard.map(|url| url.origin().ascii_serialization());
    let writer = PullRequest {
        mask,
        blobs: origin.as_ref().map(|it| format!("{it}/v1/runs/{id}/blobs")),
    };
    let cost = run
        .cost_usd
        .map_or("unknown".into(), |usd| format!("${usd:.2}"));
    let commit = writer.quote(run.commit.as_deref().unwrap_or(""), 64);
    let mut opening = format!(
        "Triyoke run `{id}` ended as **{}** on commit {commit}.",
        run.status
    );
    let starts = progress.head.iter().any(|app| app.launch.start.is_some());
    if let Some(dashboard) = dashboard.filter(|_| starts) {
        opening += &format!(" [Try it]({}).", crate::event::preview_url(dashboard, run));
    }
    let report = match origin {
        Some(origin) => format!("[The dashboard]({origin}/runs/{id}/verdict) has"),
        None => format!("`triyoke fetch {id}` gets the report, with"),
    };
    let facts = [
        format!("- Request: {}", writer.quote(&run.title, 200)),
        format!(
            "- Cost: {cost}, in {} of {}",
            counted(run.turns as usize, "turn"),
            writer.quote(&run.model, 200)
        ),
        format!(
            "- Rounds: {}, in {}",
            run.rounds,
            counted((run.running_seconds / 60.0).ceil() as usize, "minute")
        ),
        format!("- {report} every step and picture."),
    ];
    let verdict = match progress.verdict() {
        Some(verdict) => writer.verdict(verdict),
        None => vec!["\nNo evaluator judged this commit.".into()],
    };
    let facts = markdown_section("The run", facts);
    [vec![opening], verdict, facts].concat().join("\n") + "\n"
}

/// The delivered commit's status. An unverified one has a context of its own, so that it meets no
/// rule that requires a pass.
pub(crate) fn status(run: &RunView, progress: &Progress, dashboard: Option<&Url>) -> CommitStatus {
    let (context, standing) = match progress.verdict() {
        Some(verdict) => {
            let criteria = counted(verdict.results.len(), "criterion");
            ("triyoke", format!("passed {criteria}"))
        }
        None => ("triyoke/unverified", "was not judged".to_owned()),
    };
    let origin = dashboard.map(|url| url.origin().ascii_serialization());
    CommitStatus {
        context,
        description: format!("Run {} {standing}", run.id),
        link: origin.map(|origin| format!("{origin}/runs/{}", run.id)),
    }
}

/// Writes a pull request's body, which has little room and must show no secret.
struct PullRequest<'a> {
    mask: &'a Mask,
    /// The address below which the run's pictures are served.
    blobs: Option<String>,
}

impl PullRequest<'_> {
    fn verdict(&self, verdict: &Verdict) -> Vec<String> {
        let summary = Some(&verdict.summary).filter(|summary| !summary.is_empty());
        let lead = [
            Some(self.quote(&verdict.gist(), 1000)),
            verdict.basis(),
            summary.map(|summary| format!("Summary: {}", self.quote(summary, 1000))),
        ];
        let lead = lead.into_iter().flatten().map(|line| format!("- {line}"));
        let lead = markdown_section("Verdict", lead);
        let end = [
            self.retired(verdict),
            self.findings(verdict),
            self.rubric(verdict),
        ]
        .map(shortened);
        let end = end.concat();
        let room = MAX_VERDICT_BYTES.saturating_sub(size(&lead) + size(&end));
        [lead, self.results(verdict, room), end].concat()
    }

    /// The criteria and defects that fit into `room`, and a line on the others. What did not pass
    /// is served first. Within that, a line for each goes before the steps of more than a few.
    fn results(&self, verdict: &Verdict, mut room: usize) -> Vec<String> {
        let sections = verdict.sections();
        let results: Vec<_> = sections.iter().flat_map(|it| &it.results).collect();
        let (passed, open): (Vec<_>, Vec<_>) =
            (0..results.len()).partition(|&index| results[index].passed());
        let first_open = &open[..open.len().min(FAILURES_IN_FULL)];
        let mut blocks = vec![String::new(); results.len()];
        let mut is_full = vec![false; results.len()];
        for (indices, in_full) in [
            (first_open, true),
            (&open, false),
            (&open, true),
            (&passed, false),
            (&passed, true),
        ] {
            for &index in indices {
                let block = if in_full || is_full[index] {
                    self.in_full(verdict, results[index])
                } else {
                    self.in_brief(verdict, results[index])
                } + "\n";
                if let Some(left) = (room + blocks[index].len()).checked_sub(block.len()) {
                    room = left;
                    blocks[index] = block;
                    is_full[index] |= in_full;
                }
            }
        }
        let absent = blocks.iter().filter(|block| block.is_empty()).count();
        let cut = is_full.iter().filter(|is_full| !**is_full).count();
        let mut blocks = blocks.iter().map(|block| block.trim_end().to_owned());
        let mut lines = Vec::new();
        for section in &sections {
            let own = blocks.by_ref().take(section.results.len());
            lines.extend(markdown_section(
                section.title,
                own.filter(|it| !it.is_empty()),
            ));
        }
        if cut > 0 {
            lines.push(format!(
                "\nThere is no room here for the steps of {}, and no room at all for {absent} of them.",
                counted(cut, "result")
            ));
        }
        lines
    }
}

fn size(blocks: &[String]) -> usize {
    blocks.iter().map(|block| block.len() + 1).sum()
}

/// The start of a list, and how much of it is left out.
fn shortened(mut blocks: Vec<String>) -> Vec<String> {
    let all = blocks.len();
    while size(&blocks) > MAX_LIST_BYTES {
        blocks.pop();
    }
    if blocks.len() < all {
        blocks.push(format!("- and {} more", all - blocks.len()));
    }
    blocks
}

impl VerdictMarkdown for PullRequest<'_> {
    const FOLDS: bool = true;

    /// A code span. Backticks are replaced, since one would end it.
    fn quote(&self, text: &str, max: usize) -> String {
        let line = headline(&self.mask.apply(text.to_owned()), max).replace('`', "'");
        if line.is_empty() {
            "(none)".into()
        } else {
            format!("`{line}`")
        }
    }

    fn picture(&self, hash: &str) -> Option<String> {
        let is_hash = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let blobs = self.blobs.as_ref().filter(|_| is_hash)?;
        Some(format!("[picture]({blobs}/{hash})"))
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

    use serde_json::json;

    use super::*;

    fn writer(mask: &Mask) -> PullRequest<'_> {
        PullRequest { mask, blobs: None }
    }

    /// Its last `failures` criteria have failed.
    fn verdict(criteria: usize, failures: usize) -> Verdict {
        let result = |number: usize| {
            let (standing, colour, result) = match number + failures > criteria {
                true => ("failed", "red", "failed"),
                false => ("passed", "green", "done"),
            };
            let step = json!({"words": "Expect é".repeat(30), "result": result, "found": "4"});
            let text = "It does its work ".repeat(8);
            json!({
                "criterion": {"id": format!("C{number}"), "story": "", "text": text, "interface": true},
                "standing": standing,
                "note": "",
                "evidence": [],
                "replays": [{"check": "", "commit": "", "colour": colour, "steps": vec![step; 6]}],
            })
        };
        let results: Vec<_> = (1..=criteria).map(result).collect();
        let verdict = json!({
            "commit": "", "passed": false, "results": results, "grades": [], "summary": "",
            "findings": vec!["x".repeat(500); 100], "screenshots": [],
        });
        serde_json::from_value(verdict).unwrap()
    }

    #[test]
    fn a_long_verdict_fits_with_its_failures_first_and_says_what_it_left_out() {
        for failures in [1, 40, 500] {
            let body = writer(&Mask::default()).verdict(&verdict(500, failures));
            let body = body.join("\n");
            assert!(body.len() < MAX_VERDICT_BYTES + 1000, "{}", body.len());
            let first = body.split("\n**").nth(1).unwrap();
            assert!(first.starts_with(&format!("failed** `C{}`", 501 - failures)));
            assert!(first.contains("- Found: `4`") && first.contains("6. `Expect"));
            assert_eq!(
                body.matches("<details>").count(),
                body.matches("</details>").count()
            );
            assert!(body.contains("no room here") && body.contains("\n- and 86 more"));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_text_is_quoted_as_exactly_one_code_span(
            text in r"[`\\\n\r@#<>\[\]()!*|$a \u{2028}]{0,40}a"
        ) {
            let quoted = writer(&Mask::default()).quote(&text, 30);
            let events: Vec<_> = Parser::new_ext(&quoted, Options::all()).collect();
            let is_span = matches!(
                events[..],
                [Event::Start(Tag::Paragraph), Event::Code(_), Event::End(TagEnd::Paragraph)]
            );
            prop_assert!(is_span, "{events:?}");
        }
    }
}
