//! Shows a run, or one part of it.

use clap::Args;
use futures::TryStreamExt;
use triyoke_domain::{Round, RunId, StepId, text::headline};
use triyoke_runs::{RunDetail, StepPhase, StepView};
use triyoke_transcript::{Entry, Turn};

use crate::{
    context::Context,
    describe::{self, clock, cost, mark, paragraphs},
    exit::{CommandError, Exit, Result},
    reader::Reader,
    rounds::round_of,
    terminal::{say, say_json, table},
    transcript, verdict_text,
};

#[derive(Args)]
pub struct Show {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Show the spec and its criteria
    #[arg(long, group = "part")]
    spec: bool,
    /// Show a round's verdict in full [default: that of the delivered app]
    #[arg(long, group = "part", value_name = "ROUND")]
    verdict: Option<Option<String>>,
    /// Show a step's transcript
    #[arg(long, group = "part")]
    step: Option<String>,
}

impl Show {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let id = &self.run;
        let reader = context.reader().await?;
        if let Some(step) = &self.step {
            return show_step(&context, &reader, &id.step(step)).await;
        }
        let detail = reader.detail(id).await?;
        let lacks = |what| {
            CommandError::refused(format!(
                "run {id} is {} and has no {what}",
                detail.run.status
            ))
        };
        if self.spec {
            let spec = detail
                .artifacts
                .spec
                .as_ref()
                .ok_or_else(|| lacks("spec"))?;
            return context.answer(spec, || describe::spec(spec));
        }
        let verdict = match self.verdict {
            Some(Some(round)) => &round_of(&detail, &round)?.verdict,
            Some(None) => detail
                .artifacts
                .verdict()
                .ok_or_else(|| lacks("verdict on its latest commit"))?,
            None => return context.answer(&detail, || overview(&detail)),
        };
        context.answer(verdict, || verdict_text::in_full(verdict))
    }
}

fn overview(detail: &RunDetail) -> String {
    let run = &detail.run;
    let created = detail.run.created_at.replace('T', " ");
    let labels: String = run
        .labels
        .iter()
        .map(|(key, value)| format!(", {key}={}", headline(value, 60)))
        .collect();
    let about = format!(
        "{}\nmode {}, model {}, created {created:.19} UTC{labels}",
        run.title, run.mode, run.model
    );
    let step = |step: &StepView| {
        let state = match step.phase {
            StepPhase::Queued => "queued".to_owned(),
            StepPhase::Running => {
                format!("running on {}", step.worker.as_deref().unwrap_or_default())
            }
            StepPhase::Ended | StepPhase::Stopped => step.summary.clone().unwrap_or_default(),
        };
        [
            step.name.clone(),
            step.turns.to_string(),
            clock(step.seconds),
            cost(&run.model, step.cost_usd),
            headline(&state, 80),
        ]
    };
    let heading = ["STEP", "TURNS", "TIME", "COST", ""].map(str::to_owned);
    let steps: Vec<_> = std::iter::once(heading)
        .chain(detail.steps.iter().map(step))
        .collect();
    let round = |Round { name, verdict, .. }: &Round| {
        [
            format!("{} round {name}", mark(verdict.passed)),
            format!("{:.12}", verdict.commit),
            verdict.gist(),
        ]
    };
    let rounds: Vec<_> = detail.artifacts.rounds.iter().map(round).collect();
    let criteria = detail.criteria.clone().unwrap_or_default();
    paragraphs([
        about,
        criteria,
        table(&steps),
        table(&rounds),
        describe::outcome(detail, None),
    ])
}

/// Text is printed page by page, while later pages are read. JSON must be one value, so it waits
/// for them all.
async fn show_step(context: &Context, reader: &Reader, step: &StepId) -> Result {
    if context.json {
        return say_json(&transcript::whole(reader, step).await?).map(|()| Exit::Success);
    }
    let mut pages = transcript::pages(reader, step, page_text).await?;
    let mut is_first = true;
    while let Some(text) = pages.try_next().await? {
        if let Some(text) = text.strip_prefix(if is_first { "\n\n" } else { "\n" }) {
            say(text)?;
            is_first = false;
        }
    }
    Ok(Exit::Success)
}

/// Each part follows two line breaks. Text from a model or a tool is indented, so that it cannot
/// pass for a heading.
fn page_text(entries: Vec<Entry>) -> String {
    let mut page = String::new();
    let mut part = |heading: &str, text: &str| {
        let text = text.trim();
        if !text.is_empty() {
            page.extend(["\n\n", &headline(heading, 80), ":"]);
        }
        for line in text.lines() {
            page.push_str("\n    ");
            page.push_str(line);
        }
    };
    for entry in entries {
        match entry {
            Entry::Opened(opening) => part(
                &format!("task of {}", opening.name),
                &opening.parts().join("\n\n"),
            ),
            Entry::Replied(Turn { reply, .. }) => {
                part("model", &reply.text);
                for call in &reply.calls {
                    part(&format!("call {}", call.name), &call.input.to_string());
                }
            }
            Entry::Answered(answer) => {
                for it in &answer.results {
                    part(if it.is_error { "error" } else { "result" }, &it.shown());
                }
                for note in &answer.notes {
                    part("note", &note.shown());
                }
            }
        }
    }
    page
}
