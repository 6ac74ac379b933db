//! What the format calls a step: one message, or one turn with its results.

use std::iter::once;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use triyoke_transcript::{CallResult, Exchange, Note, NoteKind, StoredImage, Thread};

#[derive(Serialize)]
pub(super) struct Numbered<'a> {
    #[serde(flatten)]
    step: Step<'a>,
    step_id: u64,
}

/// A conversation has few messages and thousands of turns, so only turns have types that spare them
/// a copy.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Step<'a> {
    Message(Value),
    Turn(Box<AgentTurn<'a>>),
}

#[derive(Serialize)]
pub(super) struct AgentTurn<'a> {
    source: &'static str,
    timestamp: Option<Timestamp>,
    model_name: &'a str,
    message: &'a str,
    tool_calls: Vec<Call<'a>>,
    observation: Option<Observation<'a>>,
    metrics: Option<Metrics>,
    llm_call_count: u8,
    extra: TurnExtra,
}

#[derive(Serialize)]
struct TurnExtra {
    turn: usize,
    millis: u64,
}

#[derive(Serialize)]
struct Call<'a> {
    tool_call_id: &'a str,
    function_name: &'a str,
    arguments: &'a Value,
}

#[derive(Serialize)]
struct Observation<'a> {
    results: Vec<Observed<'a>>,
}

#[derive(Serialize)]
struct Observed<'a> {
    source_call_id: &'a str,
    content: Value,
    extra: ObservedExtra,
}

#[derive(Serialize)]
struct ObservedExtra {
    is_error: bool,
    millis: u64,
}

#[derive(Serialize)]
struct Metrics {
    prompt_tokens: u64,
    completion_tokens: u64,
    cached_tokens: u64,
    cost_usd: Option<f64>,
    extra: MetricsExtra,
}

#[derive(Serialize)]
struct MetricsExtra {
    cache_creation_input_tokens: u64,
}

impl<'a> Numbered<'a> {
    pub fn all(steps: impl Iterator<Item = Step<'a>>) -> impl Iterator<Item = Self> {
        steps.zip(1..).map(|(step, step_id)| Self { step, step_id })
    }
}

impl<'a> Step<'a> {
    pub fn all_of(thread: &'a Thread<'a>) -> impl Iterator<Item = Self> {
        let opening = [
            ("system", thread.opening.system.clone()),
            ("user", thread.opening.parts().join("\n\n")),
        ];
        let notes = |notes: &'a [&'a Note]| notes.iter().copied().map(Self::note);
        let turns = thread
            .turns
            .iter()
            .flat_map(move |turn| once(Self::turn(turn)).chain(notes(&turn.notes)));
        opening
            .into_iter()
            .map(|(source, text)| Self::message(source, text))
            .chain(notes(&thread.notes))
            .chain(turns)
    }

    fn message(source: &str, text: String) -> Self {
        Self::Message(json!({"source": source, "message": text}))
    }

    fn note(note: &Note) -> Self {
        Self::message(
            if note.kind == NoteKind::Steering {
                "user"
            } else {
                "system"
            },
            note.shown(),
        )
    }

    fn turn(exchange: &Exchange<'a>) -> Self {
        let turn = exchange.turn;
        let reply = &exchange.turn.reply;
        let calls = reply.calls.iter().map(|it| Call {
            tool_call_id: &it.id,
            function_name: &it.name,
            arguments: &it.input,
        });
        let results: Vec<Observed> = exchange
            .calls()
            .filter_map(|(_, result)| result)
            .map(Observed::of)
            .collect();
        let metrics = reply.usage.map(|usage| Metrics {
            prompt_tokens: usage.prompt(),
            completion_tokens: usage.output,
            cached_tokens: usage.cache_read,
            cost_usd: turn.spend.dollars(),
            extra: MetricsExtra {
                cache_creation_input_tokens: usage.cache_write,
            },
        });
        Self::Turn(Box::new(AgentTurn {
            source: "agent",
            timestamp: Timestamp::from_millisecond(turn.at).ok(),
            model_name: &reply.model,
            message: &reply.text,
            tool_calls: calls.collect(),
            observation: (!results.is_empty()).then_some(Observation { results }),
            metrics,
            llm_call_count: 1,
            extra: TurnExtra {
                turn: exchange.number,
                millis: turn.millis,
            },
        }))
    }
}

impl<'a> Observed<'a> {
    fn of(result: &'a CallResult) -> Self {
        let image = |it: &StoredImage| {
            json!({
                "type": "image",
                "source": {"media_type": it.media_type, "path": image_path(it)},
            })
        };
        let content = match &result.images[..] {
            [] => Value::String(result.shown()),
            images => once(json!({"type": "text", "text": result.shown()}))
                .chain(images.iter().map(image))
                .collect(),
        };
        let extra = ObservedExtra {
            is_error: result.is_error,
            millis: result.millis,
        };
        Self {
            source_call_id: &result.call_id,
            content,
            extra,
        }
    }
}

/// Transcripts may come from a server, so nothing in them can name a folder.
pub(super) fn image_path(image: &StoredImage) -> String {
    let plain = |text: &str| {
        text.chars()
            .filter(char::is_ascii_alphanumeric)
            .collect::<String>()
    };
    format!(
        "images/{}.{}",
        plain(&image.blob),
        plain(image.media_type.trim_start_matches("image/"))
    )
}
