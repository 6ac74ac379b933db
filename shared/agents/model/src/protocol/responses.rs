//! OpenAI Responses, with nothing stored at the provider.

use std::{borrow::Cow, collections::HashSet, mem};

use serde_json::{Value, json};

use super::{
    decoder::{Decoder, Flow, parse, string, unfinished},
    output::{Output, billed, inclusive_usage, replayable},
    parts::{plain, result_parts},
};
use crate::{Ask, Billing, CallError, ModelInfo, Part, Thinking, ToolResult, wire::Wire};
use triyoke_transcript::{Stop, ToolCall, ToolSpec, Usage};

pub(super) struct Events {
    max_tokens: u64,
    items: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
    has_output: bool,
}

pub(super) fn options(model: &ModelInfo, ask: &Ask) -> Value {
    let mut options = json!({
        "model": model.name,
        "max_output_tokens": ask.max_tokens,
        "stream": true,
        "store": false,
    });
    if model.thinking != Thinking::None {
        options["reasoning"] = json!({"effort": ask.effort});
        options["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !ask.cache_key.is_empty() {
        options["prompt_cache_key"] = ask.cache_key.as_str().into();
    }
    options
}

/// Writes one tool's definition. Left out, `strict` would make every optional argument required.
pub(super) fn tool(
    wire: &mut Wire,
    ToolSpec {
        name,
        description,
        schema,
    }: &ToolSpec,
) {
    let tool = json!({
        "type": "function",
        "name": name,
        "description": description,
        "parameters": schema,
        "strict": false,
    });
    wire.item("").value(&tool);
}

pub(super) fn open(wire: &mut Wire, system: Option<&str>) {
    if let Some(system) = system {
        wire.raw(r#""instructions":"#).string(system).raw(",");
    }
    wire.raw(r#""input":["#);
}

pub(super) fn user(wire: &mut Wire, results: &[ToolResult], parts: &[Cow<Part>]) {
    for result in results {
        wire.item(r#"{"type":"function_call_output","call_id":"#)
            .string(&result.call_id)
            .raw(r#","output":"#);
        let parts = result_parts(wire, result, true);
        match plain(&parts) {
            Some(text) => wire.string(&text).raw("}"),
            None => content(wire, &parts).raw("}"),
        };
    }
    if !parts.is_empty() {
        content(
            wire.item(r#"{"type":"message","role":"user","content":"#),
            parts,
        )
        .raw("}");
    }
}

pub(super) fn rebuilt(text: Option<&str>, calls: &[ToolCall]) -> Vec<Value> {
    let message = text.map(|text| json!({"type": "message", "role": "assistant", "content": text}));
    let call = |call: &ToolCall| {
        json!({
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.input.to_string(),
        })
    };
    message.into_iter().chain(calls.iter().map(call)).collect()
}

impl Decoder for Events {
    fn event(&mut self, data: &str) -> Result<Flow, CallError> {
        let mut event = parse(data)?;
        match string(&event["type"]) {
            "response.output_item.done" => self.items.push(event["item"].take()),
            "response.completed" | "response.incomplete" => {
                self.end(&event["response"]);
                return Ok(Flow::Complete);
            }
            "response.failed" => {
                self.usage = usage(&event["response"]["usage"]);
                return Err(CallError::event(
                    &json!({"error": event["response"]["error"]}),
                    self.has_output,
                ));
            }
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(CallError::event(&event, self.has_output));
            }
            kind if kind == "response.in_progress" || !kind.starts_with("response.") => {
                return Ok(Flow::Waiting);
            }
            "response.created" | "response.queued" => return Ok(Flow::Moved),
            _ => {}
        }
        self.has_output = true;
        Ok(Flow::Moved)
    }

    fn finish(&mut self, taken: &HashSet<String>) -> Result<Output, CallError> {
        let mut output = Output::new(self.stop.take().ok_or_else(unfinished)?, self.usage);
        for mut item in mem::take(&mut self.items)
            .into_iter()
            .filter(Value::is_object)
        {
            match string(&item["type"]) {
                "message" => {
                    for part in item["content"].as_array().into_iter().flatten() {
                        match part["refusal"].as_str() {
                            Some(reason) => output.stop = Stop::Refused(reason.into()),
                            None => output.say(string(&part["text"])),
                        }
                    }
                }
                "function_call" => {
                    let written = string(&item["arguments"]);
                    let call = output.call(
                        string(&item["call_id"]),
                        string(&item["name"]),
                        written,
                        taken,
                    );
                    item["arguments"] = replayable(call, written);
                    item["call_id"] = call.id.clone().into();
                    item["name"] = call.name.clone().into();
                }
                _ => {}
            }
            output.items.push(item);
        }
        // Reasoning is refused without the item that it led to.
        while output
            .items
            .pop_if(|item| item["type"] == "reasoning")
            .is_some()
        {}
        Ok(output)
    }

    fn billing(&self) -> Option<Billing> {
        self.usage
            .filter(|usage| usage.prompt() > 0)
            .map(Billing::Reported)
    }
}

impl Events {
    pub fn new(max_tokens: u64) -> Self {
        Self {
            max_tokens,
            items: Vec::new(),
            usage: None,
            stop: None,
            has_output: false,
        }
    }

    fn end(&mut self, response: &Value) {
        self.usage = usage(&response["usage"]);
        if self.items.is_empty() {
            self.items = response["output"].as_array().cloned().unwrap_or_default();
        }
        // llama.cpp calls a reply complete even when the limit ended it.
        let used_up = self
            .usage
            .is_some_and(|usage| usage.output >= self.max_tokens);
        self.stop = Some(match response["incomplete_details"]["reason"].as_str() {
            Some(reason @ "content_filter") => Stop::Refused(reason.into()),
            None if response["status"] != "incomplete" && !used_up => Stop::Finished,
            _ => Stop::Truncated,
        });
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    let usage = inclusive_usage(
        &counts["input_tokens"],
        &counts["input_tokens_details"],
        &counts["output_tokens"],
    )?;
    Some(Usage {
        billed: billed(counts),
        ..usage
    })
}

fn content<'a>(wire: &'a mut Wire, parts: &[Cow<Part>]) -> &'a mut Wire {
    wire.raw("[");
    for part in parts {
        match &**part {
            Part::Text(text) => wire.item(r#"{"type":"input_text","text":"#).string(text),
            Part::Image(image) => wire
                .item(r#"{"type":"input_image","detail":"auto","image_url":"#)
                .data_url(image),
        };
        wire.raw("}");
    }
    wire.raw("]")
}
