//! A run in Harbor's Agent Trajectory Interchange Format.
//!
//! Each conversation is one trajectory. `trajectory.json` is that one if there is only one, and else refers to them all.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use triyoke_agent::{
    trace::{Exchange, Thread, threads},
    transcript::{CallResult, Entry, Note, NoteKind, StoredImage},
};
use triyoke_domain::{BlobHash, Spend};
use triyoke_runs::{RunDetail, StepView};

pub const ROOT: &str = "trajectory.json";

/// Files by their paths within the export.
#[derive(Debug, Default)]
pub struct Export {
    pub trajectories: BTreeMap<String, Value>,
    /// The caller fetches these from the run's blobs.
    pub images: BTreeMap<String, BlobHash>,
    /// The root's steps, one for each conversation.
    references: Vec<Value>,
}

impl Export {
    pub fn add_step(&mut self, detail: &RunDetail, step: &StepView, entries: &[Entry]) {
        for thread in threads(entries) {
            let id = format!("{:03}-{}", self.references.len() + 1, step.name.replace(['/', '\\'], "-"));
            let (path, trajectory) = (format!("{id}.json"), conversation(detail, step, &id, &thread));
            let images = thread.turns.iter().flat_map(|turn| &turn.results).flat_map(|result| &result.images);
            self.images.extend(images.map(|image| (image_path(image), image.blob.clone())));
            let reference = json!({"trajectory_id": id, "session_id": detail.run.id, "trajectory_path": path});
            self.references.push(json!({
                "source": "system",
                "timestamp": step.started_at,
                "message": format!("Step {}", thread.opening.name),
                "observation": {"results": [{"content": step.summary, "subagent_trajectory_ref": [reference]}]},
            }));
            self.trajectories.insert(path, trajectory);
        }
    }

    /// Adds the root, which carries the whole run's status and totals.
    pub fn finish(mut self, detail: &RunDetail) -> Self {
        let (run, tokens) = (&detail.run, detail.run.tokens);
        let only = (self.trajectories.len() == 1).then(|| self.trajectories.pop_first()).flatten();
        let mut root = only.map(|(_, trajectory)| trajectory).unwrap_or_else(|| {
            let request = json!({"source": "user", "timestamp": run.created_at, "message": detail.job.prompt});
            let steps = std::iter::once(request).chain(std::mem::take(&mut self.references)).collect();
            trajectory(detail, run.id.as_str(), steps)
        });
        let (input, cache_read, cache_write, output) =
            (tokens.input, tokens.cache_read, tokens.cache_write, tokens.output);
        root["final_metrics"] =
            totals(Spend { input, cache_read, cache_write, output, ..Spend::default() }, run.cost_usd);
        root["extra"] = json!({"mode": run.mode, "status": run.status, "reason": run.reason, "commit": run.commit});
        self.trajectories.insert(ROOT.to_owned(), root);
        self
    }
}

fn conversation(detail: &RunDetail, step: &StepView, id: &str, thread: &Thread) -> Value {
    let opening = thread.opening;
    let mut steps = vec![
        json!({"source": "system", "message": opening.system}),
        json!({"source": "user", "message": opening.parts().join("\n\n")}),
    ];
    steps.extend(thread.notes.iter().copied().map(note));
    for exchange in &thread.turns {
        steps.push(turn(exchange));
        steps.extend(exchange.notes.iter().copied().map(note));
    }
    let tools = opening.tools.iter().map(|tool| {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
    });
    let spend = thread.turns.iter().fold(Spend::default(), |sum, exchange| sum + exchange.turn.spend);
    let mut trajectory = trajectory(detail, id, steps);
    trajectory["agent"]["model_name"] = json!(step.role.map(|role| detail.job.model_for(role)));
    trajectory["agent"]["tool_definitions"] = tools.collect();
    trajectory["agent"]["extra"] = json!({"role": step.role, "step": step.name});
    trajectory["final_metrics"] = totals(spend, spend.dollars());
    trajectory
}

fn trajectory(detail: &RunDetail, id: &str, mut steps: Vec<Value>) -> Value {
    (1..).zip(&mut steps).for_each(|(number, step): (u64, _)| step["step_id"] = json!(number));
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": detail.run.id,
        "trajectory_id": id,
        "agent": {"name": "triyoke", "version": env!("CARGO_PKG_VERSION"), "model_name": detail.run.model},
        "steps": steps,
    })
}

fn turn(exchange: &Exchange) -> Value {
    let (turn, spend) = (exchange.turn, exchange.turn.spend);
    let calls = turn.reply.calls.iter();
    let calls = calls.map(|call| json!({"tool_call_id": call.id, "function_name": call.name, "arguments": call.input}));
    let results: Vec<Value> = exchange.calls().filter_map(|(_, result)| result).map(observed).collect();
    let metrics = turn.reply.usage.map(|usage| {
        json!({
            "prompt_tokens": usage.prompt(),
            "completion_tokens": usage.output,
            "cached_tokens": usage.cache_read,
            "cost_usd": spend.dollars(),
            "extra": {"cache_creation_input_tokens": usage.cache_write},
        })
    });
    json!({
        "source": "agent",
        "timestamp": jiff::Timestamp::from_millisecond(turn.at).ok(),
        "model_name": turn.reply.model,
        "message": turn.reply.text,
        "tool_calls": calls.collect::<Vec<_>>(),
        "observation": (!results.is_empty()).then(|| json!({ "results": results })),
        "metrics": metrics,
        "llm_call_count": 1,
        "extra": {"turn": exchange.number, "millis": turn.millis},
    })
}

fn observed(result: &CallResult) -> Value {
    let image = |image: &StoredImage| json!({"type": "image", "source": {"media_type": image.media_type, "path": image_path(image)}});
    let parts = std::iter::once(json!({"type": "text", "text": result.shown()})).chain(result.images.iter().map(image));
    let content = if result.images.is_empty() { json!(result.shown()) } else { parts.collect() };
    let extra = json!({"is_error": result.is_error, "millis": result.millis});
    json!({"source_call_id": result.call_id, "content": content, "extra": extra})
}

fn note(note: &Note) -> Value {
    json!({"source": if note.kind == NoteKind::Steering { "user" } else { "system" }, "message": note.shown()})
}

fn totals(spend: Spend, cost_usd: Option<f64>) -> Value {
    json!({
        "total_prompt_tokens": spend.input + spend.cache_read + spend.cache_write,
        "total_completion_tokens": spend.output,
        "total_cached_tokens": spend.cache_read,
        "total_cost_usd": cost_usd,
    })
}

/// Transcripts may come from a server, so nothing in them can name a folder.
fn image_path(image: &StoredImage) -> String {
    let plain = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    format!("images/{}.{}", plain(&image.blob), plain(image.media_type.trim_start_matches("image/")))
}
