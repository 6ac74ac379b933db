//! Shows a run, or one part of it.

use clap::Args;
use triyoke_agent::transcript::Entry;
use triyoke_domain::{Round, RunId, text::headline};
use triyoke_runs::{RunDetail, StepPhase, StepView};

use super::record::transcript;
use crate::{
    context::Context,
    describe::{self, clock, cost, mark, paragraphs},
    exit::{Failure, Result},
    out::round_of,
    terminal::table,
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
        let (context, id) = (context.for_run(&self.run)?, &self.run);
        let service = context.reader().await?;
        if let Some(step) = &self.step {
            let entries = transcript(&*service, &id.step(step)).await?;
            return context.answer(&entries, || paragraphs(entries.iter().map(entry)));
        }
        let detail = service.detail(id).await?;
        let lacks = |what| Failure::refused(format!("run {id} is {} and has no {what}", detail.run.status));
        if self.spec {
            let spec = detail.artifacts.spec.as_ref().ok_or_else(|| lacks("spec"))?;
            return context.answer(spec, || describe::spec(spec));
        }
        let verdict = match self.verdict {
            Some(Some(round)) => &round_of(&detail, &round)?.verdict,
            Some(None) => detail.artifacts.verdict().ok_or_else(|| lacks("verdict on its latest commit"))?,
            None => return context.answer(&detail, || overview(&detail)),
        };
        context.answer(verdict, || describe::verdict(verdict, true))
    }
}

fn overview(detail: &RunDetail) -> String {
    let (run, created) = (&detail.run, detail.run.created_at.replace('T', " "));
    let labels: String = run.labels.iter().map(|(key, value)| format!(", {key}={}", headline(value, 60))).collect();
    let about = format!("{}\nmode {}, model {}, created {created:.19} UTC{labels}", run.title, run.mode, run.model);
    let step = |step: &StepView| {
        let state = match step.phase {
            StepPhase::Queued => "queued".to_owned(),
            StepPhase::Running => format!("running on {}", step.worker.as_deref().unwrap_or_default()),
            StepPhase::Ended => step.summary.clone().unwrap_or_default(),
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
    let steps: Vec<_> = std::iter::once(heading).chain(detail.steps.iter().map(step)).collect();
    let round = |Round { name, verdict, .. }: &Round| {
        [format!("{} round {name}", mark(verdict.passed)), format!("{:.12}", verdict.commit), verdict.gist()]
    };
    let rounds: Vec<_> = detail.artifacts.rounds.iter().map(round).collect();
    paragraphs([about, table(&steps), table(&rounds), describe::outcome(detail, None)])
}

/// Text from a model or a tool is indented, so that it cannot pass for a heading.
fn entry(entry: &Entry) -> String {
    let part = |heading: &str, text: &str| {
        let lines: String = text.trim().lines().map(|line| format!("\n    {line}")).collect();
        if lines.is_empty() { lines } else { format!("{}:{lines}", headline(heading, 80)) }
    };
    match entry {
        Entry::Opened(opening) => part(&format!("task of {}", opening.name), &opening.parts().join("\n\n")),
        Entry::Replied(turn) => {
            let calls =
                turn.reply.calls.iter().map(|call| part(&format!("call {}", call.name), &call.input.to_string()));
            paragraphs(std::iter::once(part("model", &turn.reply.text)).chain(calls))
        }
        Entry::Answered(answer) => {
            let results =
                answer.results.iter().map(|it| part(if it.is_error { "error" } else { "result" }, &it.shown()));
            paragraphs(results.chain(answer.notes.iter().map(|note| part("note", &note.shown()))))
        }
    }
}
