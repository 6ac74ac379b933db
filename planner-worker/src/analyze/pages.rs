//! A run and its transcripts as text of bounded size.

use std::ops::RangeInclusive;

use serde_json::json;
use triyoke_agent::briefing;
use triyoke_domain::text::{excerpt, headline};
use triyoke_runs::{RunDetail, StepView};
use triyoke_transcript::{Entry, Exchange, describe, threads};

const PART_BYTES: usize = 2000;
const SECTION_BYTES: usize = 12_000;

pub(super) fn gist(RunDetail { run, .. }: &RunDetail) -> String {
    let reason = run
        .reason
        .as_ref()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    format!(
        "{}: mode {}, model {}, {}{reason}. Request: {}",
        run.id, run.mode, run.model, run.status, run.title
    )
}

pub(super) fn overview(detail: &RunDetail) -> String {
    let step = |step: &StepView| {
        let StepView {
            name,
            turns,
            seconds,
            cost_usd,
            summary,
            ..
        } = step;
        let cost = cost_usd
            .map(|usd| format!(", ${usd:.2}"))
            .unwrap_or_default();
        format!(
            "{name}: {turns} turns, {seconds:.0} s{cost}. {}",
            summary.as_deref().unwrap_or("It has not ended.")
        )
    };
    let job = &detail.job;
    let steps = briefing::bullets(detail.steps.iter().map(step));
    let request = quoted(&excerpt(&job.prompt, SECTION_BYTES));
    format!(
        "{}\n\n{request}\n\nMiddleware: {}\n\nSteps:\n{steps}",
        gist(detail),
        json!(job.middleware)
    )
}

pub(super) fn last_verdict(detail: &RunDetail) -> String {
    let last = detail.artifacts.rounds.last();
    last.map(|round| excerpt(&briefing::feedback(&round.verdict), SECTION_BYTES))
        .unwrap_or_default()
}

/// `text` as a block quote, which keeps another agent's instructions apart from the analyst's own.
pub(super) fn quoted(text: &str) -> String {
    text.lines()
        .map(|line| format!("> {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn outline(entries: &[Entry], turns: RangeInclusive<usize>, limit: usize) -> String {
    page(entries, turns, limit, |exchange| {
        let calls =
            exchange.calls().map(
                |(call, result)| match result.filter(|result| result.is_error) {
                    Some(result) => {
                        format!("{} FAILED: {}", describe(call), headline(&result.text, 100))
                    }
                    None => describe(call),
                },
            );
        let said = Some(headline(&exchange.turn.reply.text, 100)).filter(|text| !text.is_empty());
        let notes = exchange
            .notes
            .iter()
            .map(|note| headline(&note.shown(), 100));
        let parts: Vec<String> = said.into_iter().chain(calls).chain(notes).collect();
        format!("{}. {}", exchange.number, headline(&parts.join(" | "), 600))
    })
}

pub(super) fn in_full(entries: &[Entry], turns: RangeInclusive<usize>, limit: usize) -> String {
    if let (0, Some(Entry::Opened(opening))) = (*turns.start(), entries.first()) {
        return quoted(&excerpt(&opening.parts().join("\n\n"), limit));
    }
    let part_limit = if turns.start() == turns.end() {
        limit / 2
    } else {
        PART_BYTES
    };
    let part =
        |heading: &str, text: &str| format!("{heading}\n{}", quoted(&excerpt(text, part_limit)));
    page(entries, turns, limit, |exchange| {
        let mut parts = vec![part(
            &format!("## Turn {}", exchange.number),
            &exchange.turn.reply.text,
        )];
        for (call, result) in exchange.calls() {
            parts.push(part(
                &format!("Call of {}:", call.name),
                &call.input.to_string(),
            ));
            parts.extend(result.map(|it| {
                part(
                    if it.is_error { "It failed:" } else { "Result:" },
                    &it.shown(),
                )
            }));
        }
        parts.extend(
            exchange
                .notes
                .iter()
                .map(|note| part("Then the agent was told:", &note.shown())),
        );
        excerpt(&parts.join("\n"), limit)
    })
}

/// One page of turns. It always holds the first turn that was asked for, so that paging gets on.
fn page(
    entries: &[Entry],
    turns: RangeInclusive<usize>,
    limit: usize,
    render: impl Fn(&Exchange) -> String,
) -> String {
    let all: Vec<Exchange> = threads(entries)
        .into_iter()
        .flat_map(|thread| thread.turns)
        .collect();
    let mut page = String::new();
    for exchange in all
        .iter()
        .filter(|exchange| turns.contains(&exchange.number))
    {
        let text = render(exchange);
        if !page.is_empty() && page.len() + text.len() > limit {
            return format!(
                "{page}[The page is full. Go on from turn {} of {}.]",
                exchange.number,
                all.len()
            );
        }
        page += &(text + "\n");
    }
    format!("{page}[The step has {} turns.]", all.len())
}
