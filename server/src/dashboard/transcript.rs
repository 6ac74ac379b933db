//! A step's conversations, a page at a time. A page costs the same however long the transcript is.

use axum::{
    extract::{Path, State},
    response::Response,
};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use triyoke_client::ErrorKind;
use triyoke_domain::{
    Check, Role,
    proof::read_steps,
    text::{counted, excerpt, headline},
};
use triyoke_report::{format, markdown, views::Links};
use triyoke_runs::{StepPhase, StepView};
use triyoke_transcript::{Answer, CallResult, Entry, NoteKind, Opening, ToolCall, Turn, describe};

use super::{
    form::Fields,
    page::empty,
    run::{RunPage, Tab},
};
use crate::{AppState, Problem};

const PAGE_ENTRIES: u64 = 50;
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub(super) struct StepPath {
    step: String,
}

#[derive(Deserialize)]
pub(super) struct Paging {
    page: Option<u64>,
}

/// Shows one page. Without a choice, it is the last page of a live step and the first of an ended
/// one.
pub(super) async fn show(
    State(state): State<AppState>,
    page: RunPage,
    Path(path): Path<StepPath>,
    Fields(paging): Fields<Paging>,
) -> Result<Response, Problem> {
    let run = &page.detail.run.id;
    let steps = &page.detail.steps;
    let unknown = || ErrorKind::NotFound.because(format!("run {run} has no such step"));
    let step = steps
        .iter()
        .find(|step| step.name == path.step)
        .ok_or_else(unknown)?;
    let id = run.step(&step.name);
    // A page also shows the entry after its own, so that no call is parted from its result.
    let pages = state
        .runs
        .transcript_length(&id)
        .await?
        .saturating_sub(1)
        .div_ceil(PAGE_ENTRIES)
        .max(1);
    let is_live = matches!(step.phase, StepPhase::Queued | StepPhase::Running);
    let number = paging
        .page
        .unwrap_or(if is_live { pages } else { 1 })
        .clamp(1, pages);
    let from = (number - 1) * PAGE_ENTRIES;
    let entries: Vec<Entry> = state
        .runs
        .transcript(&id, from, PAGE_ENTRIES as usize + 1)
        .await?;
    let own = if number == pages {
        entries.len()
    } else {
        PAGE_ENTRIES as usize
    };
    let address = page
        .step(&step.name)
        .map(|address| format!("{address}?page={number}"));
    let content = html! {
        div.split.reversed {
            (step_list(&page, step))
            section.transcript.(role(step)) #transcript data-address=[address] {
                header #step.inline {
                    h2 { (step.name) }
                    span.quiet {
                        (format::duration(step.seconds)) ", " (counted(step.turns as usize, "turn"))
                        ", "
                        (format::dollars(step.cost_usd))
                    }
                    (pager(number, pages))
                }
                @for (index, entry) in entries.iter().enumerate().take(own) {
                    @if let Some(shown) = shown(entry, entries.get(index + 1), &page) {
                        article id={ "entry-" (from + index as u64) } { (shown) }
                    }
                }
                @if entries.is_empty() { (empty("This step has called no model.")) }
                footer #more { (pager(number, pages)) }
            }
        }
    };
    Ok(page.around(Tab::Transcripts, content))
}

fn role(step: &StepView) -> &'static str {
    step.role.map_or("person", Role::as_str)
}

fn step_list(page: &RunPage, current: &StepView) -> Markup {
    html! {
        nav.step-list aria-label="Steps" {
            @for step in page.detail.steps.iter().filter(|step| step.role.is_some()) {
                a class=(role(step)) id={ "to-" (step.name) } href=[page.step(&step.name)]
                    aria-current=[(step.name == current.name).then_some("page")] { (step.name) }
            }
        }
    }
}

fn pager(number: u64, pages: u64) -> Markup {
    let link = |name: &str, to: u64| {
        html! { @if to == number { span { (name) } } @else { a href={ "?page=" (to) } { (name) } } }
    };
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                (link("First", 1)) (link("Earlier", (number - 1).max(1)))
                b { (number) " of " (pages) }
                (link("Later", (number + 1).min(pages))) (link("Last", pages))
            }
        }
    }
}

/// Results are shown with the calls before them, so an answer by itself has only its notes.
fn shown(entry: &Entry, next: Option<&Entry>, links: &dyn Links) -> Option<Markup> {
    let results = if let Some(Entry::Answered(answer)) = next {
        &answer.results[..]
    } else {
        &[]
    };
    match entry {
        Entry::Opened(opened) => Some(opening(opened)),
        Entry::Replied(replied) => Some(turn(replied, results, links)),
        Entry::Answered(answer) => (!answer.notes.is_empty()).then(|| notes(answer)),
    }
}

fn opening(opening: &Opening) -> Markup {
    let parts = [
        ("System prompt", opening.system.as_str()),
        ("Briefing", &opening.shared),
        ("Task", &opening.task),
        ("Carried over", opening.carried.as_deref().unwrap_or("")),
    ];
    html! {
        p.byline { b { "Conversation " (opening.name) } }
        @for (title, part) in parts.into_iter().filter(|(_, part)| !part.is_empty()) {
            details.call { summary { (title) } (block(part)) }
        }
    }
}

fn turn(
    Turn {
        millis,
        spend,
        reply,
        ..
    }: &Turn,
    results: &[CallResult],
    links: &dyn Links,
) -> Markup {
    html! {
        p.byline {
            span { (format::duration(*millis as f64 / 1e3)) }
            span {
                (format::tokens(spend.tokens() - spend.output)) " in, "
                (format::tokens(spend.output)) " out"
            }
            span { (format::dollars(spend.dollars())) }
        }
        @if !reply.text.is_empty() { (markdown(&excerpt(&reply.text, MAX_TEXT_BYTES))) }
        @for made in &reply.calls {
            (call(made, results.iter().find(|result| result.call_id == made.id), links))
        }
    }
}

/// A check that is red or refused is no error of the tool's.
fn trouble(call: &ToolCall) -> &'static str {
    if call.name == "check" {
        "not green"
    } else {
        "error"
    }
}

fn call(call: &ToolCall, result: Option<&CallResult>, links: &dyn Links) -> Markup {
    let images = result.map_or(&[][..], |result| &result.images);
    html! {
        details.call {
            summary {
                code { (describe(call)) }
                @if let Some(note) = call.input["note"].as_str() {
                    span.quiet { " · " (headline(note, 160)) }
                }
                span.outcome {
                    @if let Some(result) = result {
                        @if let Some(evidence) = &result.evidence { span.tag { (evidence.id) } " " }
                        @if result.is_error { span.mark.failed { (trouble(call)) } " " }
                        (format::duration(result.millis as f64 / 1e3))
                    } @else {
                        "no result so far"
                    }
                }
            }
            dl {
                @for (name, value) in call.input.as_object().into_iter().flatten() {
                    dt { (name) } dd { (steps(name, value).unwrap_or_else(|| argument(value))) }
                }
                @if let Some(result) = result { dt { "result" } dd { (block(&result.text)) } }
            }
        }
        div.shots {
            @for image in images {
                (links.screenshot(&image.blob, &format!("What {} saw", call.name)))
            }
        }
    }
}

/// A check's steps in plain words, numbered as its result numbers them. None if they cannot be read.
fn steps(name: &str, value: &Value) -> Option<Markup> {
    let steps = (name == "steps").then(|| read_steps(value).ok())??;
    let check = Check {
        steps,
        ..Check::default()
    };
    let moves = check.moves().ok()?;
    Some(html! {
        ol.outcomes { @for step in &moves { li { (step.words()) } } }
        details { summary.quiet { "As written" } (argument(value)) }
    })
}

fn argument(value: &Value) -> Markup {
    match value {
        Value::String(text) => block(text),
        Value::Array(items) => block(
            &items
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        other => block(&other.to_string()),
    }
}

fn notes(answer: &Answer) -> Markup {
    html! {
        @for note in &answer.notes {
            p.aside {
                b {
                    @if note.kind == NoteKind::Steering { "Message " } @else { "Harness " }
                }
                (note.text)
            }
        }
    }
}

fn block(text: &str) -> Markup {
    html! { pre tabindex="0" { (excerpt(text, MAX_TEXT_BYTES)) } }
}
