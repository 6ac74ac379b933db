//! A run in Harbor's Agent Trajectory Interchange Format.
//!
//! Each conversation is one trajectory. `trajectory.json` is that one if there is only one, and
//! else refers to them all.

mod step;

use std::{collections::BTreeMap, iter::once};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use step::{Numbered, Step, image_path};
use triyoke_domain::{BlobHash, RunId, Spend};
use triyoke_runs::{RunDetail, StepView, Tokens};
use triyoke_transcript::{Entry, Thread, threads};

pub const ROOT: &str = "trajectory.json";

pub struct Export<'a> {
    detail: &'a RunDetail,
    conversations: Vec<Conversation<'a>>,
}

/// One file of the export. It borrows from the transcripts and makes each step as it is written,
/// so a long one is never in memory twice.
#[derive(Serialize)]
pub struct Trajectory<'a> {
    schema_version: &'static str,
    session_id: &'a RunId,
    trajectory_id: &'a str,
    agent: Value,
    steps: Steps<'a>,
    final_metrics: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra: Option<Value>,
}

struct Conversation<'a> {
    id: String,
    step: &'a StepView,
    thread: Thread<'a>,
}

enum Steps<'a> {
    Turns(&'a Thread<'a>),
    /// The request, and one step for each conversation.
    References(&'a Export<'a>),
}

impl<'a> Export<'a> {
    /// `transcripts` are those of the run's steps, in the same order.
    pub fn new(detail: &'a RunDetail, transcripts: &'a [Vec<Entry>]) -> Self {
        let mut conversations = Vec::new();
        for (step, entries) in detail.steps.iter().zip(transcripts) {
            for thread in threads(entries) {
                let id = format!(
                    "{:03}-{}",
                    conversations.len() + 1,
                    step.name.replace(['/', '\\'], "-")
                );
                conversations.push(Conversation { id, step, thread });
            }
        }
        Self {
            detail,
            conversations,
        }
    }

    /// The trajectories, by their paths within the export. The root carries the whole run's status
    /// and totals.
    pub fn trajectories(&self) -> BTreeMap<String, Trajectory<'_>> {
        let detail = self.detail;
        let run = &self.detail.run;
        let (mut root, parts) = match &self.conversations[..] {
            [only] => (only.trajectory(detail), &[][..]),
            all => (
                Trajectory::new(detail, run.id.as_str(), Steps::References(self)),
                all,
            ),
        };
        let Tokens {
            input,
            cache_read,
            cache_write,
            output,
            ..
        } = run.tokens;
        root.final_metrics = totals(
            Spend {
                input,
                cache_read,
                cache_write,
                output,
                ..Spend::default()
            },
            run.cost_usd,
        );
        root.extra = Some(json!({
            "mode": run.mode,
            "status": run.status,
            "reason": run.reason,
            "commit": run.commit,
        }));
        parts
            .iter()
            .map(|part| (part.path(), part.trajectory(detail)))
            .chain([(ROOT.to_owned(), root)])
            .collect()
    }

    /// The images, by their paths within the export. The caller fetches them from the run's blobs.
    pub fn images(&self) -> BTreeMap<String, &BlobHash> {
        let results = self
            .conversations
            .iter()
            .flat_map(|it| &it.thread.turns)
            .flat_map(|turn| &turn.results);
        results
            .flat_map(|result| &result.images)
            .map(|image| (image_path(image), &image.blob))
            .collect()
    }
}

impl Conversation<'_> {
    fn path(&self) -> String {
        format!("{}.json", self.id)
    }

    fn trajectory<'a>(&'a self, detail: &'a RunDetail) -> Trajectory<'a> {
        let Self { id, step, thread } = self;
        let tools = thread.opening.tools.iter().map(|tool| {
            let function = json!({
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            });
            json!({"type": "function", "function": function})
        });
        let spend = thread
            .turns
            .iter()
            .fold(Spend::default(), |sum, exchange| sum + exchange.turn.spend);
        let mut trajectory = Trajectory::new(detail, id, Steps::Turns(thread));
        trajectory.agent["model_name"] = json!(step.role.map(|role| detail.job.model_for(role)));
        trajectory.agent["tool_definitions"] = tools.collect();
        trajectory.agent["extra"] = json!({"role": step.role, "step": step.name});
        trajectory.final_metrics = totals(spend, spend.dollars());
        trajectory
    }

    fn reference(&self, run: &RunId) -> Step<'static> {
        let reference =
            json!({"trajectory_id": self.id, "session_id": run, "trajectory_path": self.path()});
        Step::Message(json!({
            "source": "system",
            "timestamp": self.step.started_at,
            "message": format!("Step {}", self.thread.opening.name),
            "observation": {
                "results": [{"content": self.step.summary, "subagent_trajectory_ref": [reference]}],
            },
        }))
    }
}

impl<'a> Trajectory<'a> {
    fn new(detail: &'a RunDetail, id: &'a str, steps: Steps<'a>) -> Self {
        Self {
            schema_version: "ATIF-v1.8",
            session_id: &detail.run.id,
            trajectory_id: id,
            agent: json!({
                "name": "triyoke",
                "version": env!("CARGO_PKG_VERSION"),
                "model_name": detail.run.model,
            }),
            steps,
            final_metrics: Value::Null,
            extra: None,
        }
    }
}

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Turns(thread) => serializer.collect_seq(Numbered::all(Step::all_of(thread))),
            Self::References(Export {
                detail: RunDetail { run, job, .. },
                conversations,
            }) => {
                let request =
                    json!({"source": "user", "timestamp": run.created_at, "message": job.prompt});
                let references = conversations
                    .iter()
                    .map(|conversation| conversation.reference(&run.id));
                serializer.collect_seq(Numbered::all(
                    once(Step::Message(request)).chain(references),
                ))
            }
        }
    }
}

fn totals(spend: Spend, cost_usd: Option<f64>) -> Value {
    json!({
        "total_prompt_tokens": spend.input + spend.cache_read + spend.cache_write,
        "total_completion_tokens": spend.output,
        "total_cached_tokens": spend.cache_read,
        "total_cost_usd": cost_usd,
    })
}
