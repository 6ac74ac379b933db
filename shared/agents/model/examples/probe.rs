//! Exercises a client outside the test suite, with the keys and base URLs of the environment.
//!
//! `probe body MODEL` prints a request that uses every feature, and sends nothing.
//! `probe talk MODEL` holds a short conversation, and prints each reply. The last is given too few
//! tokens. `PROBE_SETTINGS` may hold model settings as TOML.

use std::{env, io::Write};

use anyhow::{Result, bail};
use serde_json::json;
use triyoke_model::{Ask, Effort, History, Image, Message, Model, Models, Part, ToolResult};
use triyoke_transcript::{Reply, ToolCall, ToolSpec};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let settings = toml::from_str(&env::var("PROBE_SETTINGS").unwrap_or_default())?;
    let models = Models::new(&settings, |name| env::var(name).ok())?;
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, id] if command == "body" => body(&models.get(id)?),
        [command, id] if command == "talk" => talk(&models.get(id)?).await,
        _ => bail!("usage: probe body|talk PROVIDER/NAME"),
    }
}

fn body(model: &Model) -> Result<()> {
    let mut history = sample(&[
        Part::Text("A page".into()),
        Part::Image(Image::new("image/png", b"pixels")),
    ]);
    answer(&mut history, Reply::default(), &[]);
    Ok(std::io::stdout().write_all(&model.request_body(&history, &ask(8000)).concat())?)
}

async fn talk(model: &Model) -> Result<()> {
    model.verify().await?;
    let mut history = sample(&[Part::Text("notes.txt".into())]);
    for max_tokens in [40, 40, 3] {
        let reply = model.reply(&history, ask(max_tokens)).await?;
        println!("{}", json!(reply));
        answer(&mut history, reply, &[Part::Text("done".into())]);
    }
    Ok(())
}

fn ask(max_tokens: u64) -> Ask {
    Ask {
        max_tokens,
        effort: Effort::Xhigh,
        cache_key: "probe".into(),
    }
}

/// A conversation in which another model has had a turn.
fn sample(parts: &[Part]) -> History {
    let schema = json!({
        "type": "object",
        "properties": {"command": {"type": "string"}},
        "required": ["command"],
    });
    let mut history = History::new(
        "Be brief.",
        vec![ToolSpec {
            name: "bash".into(),
            description: "Runs a command.".into(),
            schema,
        }],
    );
    history.push(Message::User {
        results: vec![],
        parts: parts.to_vec(),
    });
    let call = |id: &str, malformed| ToolCall {
        id: id.into(),
        name: "bash".into(),
        input: json!({"command": "ls"}),
        malformed,
    };
    let calls = vec![call("call_1", None), call("call_2", Some("cut off".into()))];
    answer(
        &mut history,
        Reply {
            text: "I will look.".into(),
            calls,
            ..Reply::default()
        },
        parts,
    );
    history
}

fn answer(history: &mut History, reply: Reply, parts: &[Part]) {
    let result = |call: &ToolCall| ToolResult {
        call_id: call.id.clone(),
        parts: parts.to_vec(),
        is_error: call.malformed.is_some(),
    };
    let results = reply.calls.iter().map(result).collect();
    history.push(Message::Assistant(reply));
    history.push(Message::User {
        results,
        parts: vec![Part::Text("What is the capital of France?".into())],
    });
}
