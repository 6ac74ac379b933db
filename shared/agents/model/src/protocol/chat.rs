//! Chat Completions, as vLLM, llama.cpp, Ollama, OpenRouter and Gemini speak it.

use std::{borrow::Cow, collections::HashSet, mem};

use serde_json::{Map, Value, json};

use super::{
    decoder::{Decoder, Flow, extend, parse, string, unfinished},
    output::{Output, billed, inclusive_usage, replayable},
    parts::{plain, result_parts, text},
};
use crate::{Ask, Billing, CallError, History, ModelInfo, Part, Thinking, ToolResult, wire::Wire};
use triyoke_transcript::{Stop, ToolCall, ToolSpec, Usage};

/// The estimate of the prompt errs high, so a reply is never squeezed below this.
const SMALLEST_ROOM: u64 = 1024;
/// Gemini refuses a call with no signature, and documents this one for calls that another model
/// made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Default)]
pub(super) struct Events {
    /// `content`, `refusal`, and reasoning under whichever name the server uses.
    texts: Map<String, Value>,
    reasoning_details: Vec<Value>,
    calls: Vec<Call>,
    usage: Option<Usage>,
    stop: Option<Stop>,
    has_output: bool,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
}

pub(super) fn options(model: &ModelInfo, ask: &Ask, history: &History) -> Value {
    let mut options =
        json!({"model": model.name, "stream": true, "stream_options": {"include_usage": true}});
    // vLLM refuses a limit that the window has no room for. Ollama knows only the older name, and
    // OpenAI the newer.
    let room = model
        .window
        .saturating_sub(history.estimated_tokens())
        .max(SMALLEST_ROOM);
    let is_openai = model.provider == "openai"
        || (model.name.starts_with("gpt-") && !model.name.starts_with("gpt-oss"));
    options[if is_openai {
        "max_completion_tokens"
    } else {
        "max_tokens"
    }] = ask.max_tokens.min(room).into();
    if model.thinking != Thinking::None {
        options["reasoning_effort"] = json!(ask.effort);
    }
    options
}

pub(super) fn tool(
    wire: &mut Wire,
    ToolSpec {
        name,
        description,
        schema,
    }: &ToolSpec,
) {
    let function = json!({"name": name, "description": description, "parameters": schema});
    wire.item("")
        .value(&json!({"type": "function", "function": function}));
}

pub(super) fn open(wire: &mut Wire, system: Option<&str>) {
    wire.raw(r#""messages":["#);
    if let Some(system) = system {
        wire.item(r#"{"role":"system","content":"#)
            .string(system)
            .raw("}");
    }
}

/// Writes results and user text. A tool message holds only text, so its images follow in a user
/// message.
pub(super) fn user<'a>(wire: &mut Wire, results: &'a [ToolResult], parts: Vec<Cow<'a, Part>>) {
    let mut following = Vec::new();
    for result in results {
        let (mut texts, images): (Vec<_>, Vec<_>) = result_parts(wire, result, true)
            .into_iter()
            .partition(|part| matches!(**part, Part::Text(_)));
        if !images.is_empty() {
            texts.push(text("(The images follow in the next message.)"));
            following.push(text(&format!("Images from call {}:", result.call_id)));
            following.extend(images);
        }
        wire.item(r#"{"role":"tool","tool_call_id":"#)
            .string(&result.call_id);
        wire.raw(r#","content":"#)
            .string(&plain(&texts).unwrap_or_default())
            .raw("}");
    }
    following.extend(parts);
    if !following.is_empty() {
        content(wire.item(r#"{"role":"user","content":"#), &following).raw("}");
    }
}

pub(super) fn rebuilt(wire: &Wire, text: Option<&str>, calls: &[ToolCall]) -> Value {
    let mut calls: Vec<Value> = calls.iter().map(|call| function(call, "")).collect();
    if let Some(first) = calls.first_mut().filter(|_| wire.is_gemini) {
        first["extra_content"] = json!({"google": {"thought_signature": FOREIGN_SIGNATURE}});
    }
    message(text.unwrap_or_default(), calls)
}

impl Decoder for Events {
    fn event(&mut self, data: &str) -> Result<Flow, CallError> {
        if data.trim() == "[DONE]" {
            self.stop.get_or_insert_default();
            return Ok(Flow::Complete);
        }
        let event = parse(data)?;
        self.usage = usage(&event["usage"]).or(self.usage);
        let choice = &event["choices"][0];
        if let Some(failed) = [&event, choice]
            .into_iter()
            .find(|part| !part["error"].is_null())
        {
            return Err(CallError::event(failed, self.has_output));
        }
        match string(&choice["finish_reason"]) {
            "" => {}
            "error" => {
                return Err(CallError::broken(
                    "the server ended the reply with an error",
                ));
            }
            "length" => self.stop = Some(Stop::Truncated),
            // Gemini adds the cause, as in `content_filter: RECITATION`.
            reason if reason.starts_with("content_filter") => {
                self.stop = Some(Stop::Refused(reason.into()))
            }
            _ => _ = self.stop.get_or_insert_default(),
        }
        let moved = self.add(&choice["delta"]);
        self.has_output |= moved;
        Ok(if moved { Flow::Moved } else { Flow::Waiting })
    }

    fn finish(&mut self, taken: &HashSet<String>) -> Result<Output, CallError> {
        let mut output = Output::new(self.stop.take().ok_or_else(unfinished)?, self.usage);
        if let Some(reason) = self.texts.remove("refusal") {
            output.stop = Stop::Refused(string(&reason).into());
        }
        output.say(string(&self.texts.remove("content").unwrap_or_default()));
        let mut calls = Vec::new();
        for call in mem::take(&mut self.calls) {
            let mut item = function(
                output.call(&call.id, &call.name, &call.arguments, taken),
                &call.arguments,
            );
            if let Some(extra) = call.extra_content {
                item["extra_content"] = extra;
            }
            calls.push(item);
        }
        let mut message = message(&output.text, calls);
        for (name, reasoning) in mem::take(&mut self.texts) {
            message[name] = reasoning;
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = mem::take(&mut self.reasoning_details).into();
        }
        output.items.push(message);
        Ok(output)
    }

    fn billing(&self) -> Option<Billing> {
        self.usage
            .filter(|usage| self.stop.is_some() && usage.prompt() > 0)
            .map(Billing::Reported)
    }
}

impl Events {
    /// Whether the delta held anything.
    fn add(&mut self, delta: &Value) -> bool {
        let mut moved = false;
        for name in ["content", "refusal", "reasoning", "reasoning_content"] {
            if !string(&delta[name]).is_empty() {
                extend(self.texts.entry(name).or_insert(Value::Null), &delta[name]);
                moved = true;
            }
        }
        let list = |name: &str| delta[name].as_array().map_or(&[][..], Vec::as_slice);
        let details = list("reasoning_details");
        let calls = list("tool_calls");
        details.iter().for_each(|detail| self.add_detail(detail));
        calls.iter().for_each(|call| self.add_call(call));
        moved || !details.is_empty() || !calls.is_empty()
    }

    /// Joins the fragments of one reasoning block, whose signature covers the whole text.
    fn add_detail(&mut self, fragment: &Value) {
        let Some(fields) = fragment.as_object() else {
            return;
        };
        let continues = |last: &&mut Value| {
            last["type"] == fragment["type"]
                && last["index"] == fragment["index"]
                && last["data"].is_null()
        };
        let Some(last) = self.reasoning_details.last_mut().filter(continues) else {
            return self.reasoning_details.push(fragment.clone());
        };
        for (name, value) in fields
            .iter()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            match name.as_str() {
                "text" | "summary" => extend(&mut last[name], value),
                _ => last[name] = value.clone(),
            }
        }
    }

    /// Adds a fragment to the call that it belongs to. Some servers give every call index 0, or
    /// none, or the same id; so neither alone tells calls apart.
    fn add_call(&mut self, fragment: &Value) {
        let index = fragment["index"].as_u64();
        let id = string(&fragment["id"]);
        let name = string(&fragment["function"]["name"]);
        let arguments = match &fragment["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            other => string(other).to_owned(),
        };
        let latest = self.calls.iter().rposition(|call| {
            (index.is_none() || call.index == index)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        });
        let starts_anew = |call: &Call| {
            !name.is_empty() && (id.is_empty() || !arguments.is_empty()) && call.is_whole()
        };
        let position = latest
            .filter(|&position| !starts_anew(&self.calls[position]))
            .unwrap_or_else(|| {
                self.calls.push(Call {
                    index,
                    ..Call::default()
                });
                self.calls.len() - 1
            });
        let call = &mut self.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments.push_str(&arguments);
        call.extra_content = fragment
            .get("extra_content")
            .cloned()
            .or(call.extra_content.take());
    }
}

impl Call {
    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_ok()
    }
}

/// Gemini counts thinking in the total but not in the completion, and bills it as output.
fn usage(counts: &Value) -> Option<Usage> {
    let usage = inclusive_usage(
        &counts["prompt_tokens"],
        &counts["prompt_tokens_details"],
        &counts["completion_tokens"],
    )?;
    let beyond_prompt = counts["total_tokens"]
        .as_u64()
        .unwrap_or(0)
        .saturating_sub(usage.prompt());
    Some(Usage {
        output: usage.output.max(beyond_prompt),
        billed: billed(counts),
        ..usage
    })
}

fn function(call: &ToolCall, written: &str) -> Value {
    json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": replayable(call, written)},
    })
}

fn message(text: &str, calls: Vec<Value>) -> Value {
    let mut message =
        json!({"role": "assistant", "content": Some(text).filter(|text| !text.trim().is_empty())});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn content<'a>(wire: &'a mut Wire, parts: &[Cow<Part>]) -> &'a mut Wire {
    if let Some(text) = plain(parts) {
        return wire.string(&text);
    }
    wire.raw("[");
    for part in parts {
        match &**part {
            Part::Text(text) => wire.item(r#"{"type":"text","text":"#).string(text).raw("}"),
            Part::Image(image) => wire
                .item(r#"{"type":"image_url","image_url":{"url":"#)
                .data_url(image)
                .raw("}}"),
        };
    }
    wire.raw("]")
}
