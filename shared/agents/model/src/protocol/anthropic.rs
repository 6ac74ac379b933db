//! Anthropic Messages.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    mem,
};

use serde_json::{Value, json};

use super::{
    decoder::{Decoder, Flow, extend, parse, string, unfinished},
    output::{Output, billed},
    parts::result_parts,
};
use crate::{Ask, Billing, CallError, Effort, ModelInfo, Part, Thinking, ToolResult, wire::Wire};
use triyoke_transcript::{Stop, ToolCall, ToolSpec, Usage};

const SMALLEST_BUDGET: u64 = 1024;

#[derive(Default)]
pub(super) struct Events {
    blocks: BTreeMap<u64, Block>,
    usage: Option<Usage>,
    stop: Option<Stop>,
    complete: bool,
    /// The provider ended the stream with an error before its first block.
    declined: bool,
}

struct Block {
    value: Value,
    arguments: String,
}

pub(super) fn options(model: &ModelInfo, ask: &Ask) -> Value {
    let mut options = json!({"model": model.name, "max_tokens": ask.max_tokens, "stream": true});
    let budget = budget(ask.effort).min(ask.max_tokens / 2);
    match model.thinking {
        Thinking::Effort => {
            options["thinking"] = json!({"type": "adaptive"});
            options["output_config"] = json!({"effort": ask.effort});
        }
        Thinking::Budget if budget >= SMALLEST_BUDGET => {
            options["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        Thinking::Budget | Thinking::None => {}
    }
    options
}

pub(super) fn tool(wire: &mut Wire, tool: &ToolSpec) {
    wire.item("").value(
        &json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}),
    );
    wire.marks.preamble = Some(wire.inside_last_object());
}

pub(super) fn open(wire: &mut Wire, system: Option<&str>) {
    if let Some(system) = system {
        wire.raw(r#""system":[{"type":"text","text":"#)
            .string(system)
            .raw("}");
        wire.marks.preamble = Some(wire.inside_last_object());
        wire.raw("],");
    }
    wire.raw(r#""messages":["#);
}

pub(super) fn user(wire: &mut Wire, results: &[ToolResult], parts: &[Cow<Part>]) {
    wire.item(r#"{"role":"user","content":["#);
    for result in results {
        wire.item(r#"{"type":"tool_result","tool_use_id":"#)
            .string(&call_id(&result.call_id))
            .raw(r#","content":["#);
        // The service refuses `is_error` beside an image, so such a failure is told in words.
        let has_image = result
            .parts
            .iter()
            .any(|part| matches!(part, Part::Image(_)));
        result_parts(wire, result, has_image)
            .iter()
            .for_each(|part| block(wire, part));
        wire.raw(if result.is_error && !has_image {
            r#"],"is_error":true}"#
        } else {
            "]}"
        });
    }
    for part in parts {
        block(wire, part);
        if wire.messages == 0 && wire.marks.opening.is_none() && matches!(**part, Part::Text(_)) {
            wire.marks.opening = Some(wire.inside_last_object());
        }
    }
    wire.marks.end = Some(wire.inside_last_object());
    wire.raw("]}");
}

pub(super) fn assistant(wire: &mut Wire, blocks: &str) {
    wire.marks.answered = wire.marks.end;
    wire.item(r#"{"role":"assistant","content":["#)
        .raw(blocks)
        .raw("]}");
}

pub(super) fn rebuilt(text: Option<&str>, calls: &[ToolCall]) -> Vec<Value> {
    let call = |call: &ToolCall| {
        json!({
            "type": "tool_use",
            "id": call_id(&call.id),
            "name": call.name,
            "input": call.input,
        })
    };
    text.map(|text| json!({"type": "text", "text": text}))
        .into_iter()
        .chain(calls.iter().map(call))
        .collect()
}

/// Later counts replace earlier ones: they are running totals.
pub(crate) fn usage(earlier: Option<Usage>, counts: &Value) -> Option<Usage> {
    if !counts.is_object() {
        return earlier;
    }
    let earlier = earlier.unwrap_or_default();
    let count = |name: &str, earlier| counts[name].as_u64().unwrap_or(earlier);
    Some(Usage {
        input: count("input_tokens", earlier.input),
        cache_read: count("cache_read_input_tokens", earlier.cache_read),
        cache_write: count("cache_creation_input_tokens", earlier.cache_write),
        output: count("output_tokens", earlier.output),
        regional: counts["inference_geo"]
            .as_str()
            .map_or(earlier.regional, |region| region == "us"),
        billed: billed(counts).or(earlier.billed),
    })
}

impl Decoder for Events {
    fn event(&mut self, data: &str) -> Result<Flow, CallError> {
        let event = parse(data)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match string(&event["type"]) {
            "message_start" => self.usage = usage(None, &event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                self.blocks.insert(
                    index,
                    Block {
                        value: event["content_block"].clone(),
                        arguments: String::new(),
                    },
                );
            }
            "content_block_delta" => {
                let block = self
                    .blocks
                    .get_mut(&index)
                    .ok_or_else(|| CallError::broken("a delta came before its block"))?;
                block.add(&event["delta"]);
            }
            "message_delta" => {
                self.usage = usage(self.usage, &event["usage"]);
                self.stop = stop(&event["delta"]).or(self.stop.take());
            }
            "message_stop" => self.complete = true,
            "error" => {
                self.declined = self.blocks.is_empty();
                return Err(CallError::event(&event, !self.declined));
            }
            _ => return Ok(Flow::Waiting),
        }
        Ok(if self.complete {
            Flow::Complete
        } else {
            Flow::Moved
        })
    }

    fn finish(&mut self, taken: &HashSet<String>) -> Result<Output, CallError> {
        let mut output = Output::new(
            self.stop
                .clone()
                .filter(|_| self.complete)
                .ok_or_else(unfinished)?,
            self.usage,
        );
        let mut blocks = mem::take(&mut self.blocks).into_values().peekable();
        while let Some(Block {
            mut value,
            arguments,
        }) = blocks.next()
        {
            let parts_thoughts = output.items.last().is_some_and(is_thought)
                && blocks.peek().is_some_and(|next| is_thought(&next.value));
            match string(&value["type"]) {
                // The service takes back neither a blank block, nor two thoughts with nothing left
                // between them.
                "text" if string(&value["text"]).trim().is_empty() && parts_thoughts => {
                    value["text"] = "...".into()
                }
                "text" if string(&value["text"]).trim().is_empty() => continue,
                "text" => output.say(string(&value["text"])),
                "thinking"
                    if output.stop == Stop::Truncated && string(&value["signature"]).is_empty() =>
                {
                    continue;
                }
                "tool_use" => {
                    let whole = value
                        .get("input")
                        .filter(|_| arguments.is_empty())
                        .map(Value::to_string);
                    let id = call_id(string(&value["id"]));
                    let call = output.call(
                        &id,
                        string(&value["name"]),
                        &whole.unwrap_or(arguments),
                        taken,
                    );
                    value["id"] = call.id.clone().into();
                    value["name"] = call.name.clone().into();
                    value["input"] = call.input.clone();
                }
                _ => {}
            }
            output.items.push(value);
        }
        Ok(output)
    }

    fn billing(&self) -> Option<Billing> {
        // Some gateways count nothing until the last event.
        let usage = self.usage.filter(|usage| usage.prompt() > 0)?;
        let is_whole = self.stop.is_some() || self.declined;
        Some(if is_whole {
            Billing::Reported(usage)
        } else {
            Billing::PromptOnly(usage)
        })
    }
}

impl Block {
    fn add(&mut self, delta: &Value) {
        match string(&delta["type"]) {
            "text_delta" => extend(&mut self.value["text"], &delta["text"]),
            "thinking_delta" => extend(&mut self.value["thinking"], &delta["thinking"]),
            "signature_delta" => self.value["signature"] = delta["signature"].clone(),
            "input_json_delta" => self.arguments.push_str(string(&delta["partial_json"])),
            _ => {}
        }
    }
}

fn is_thought(block: &Value) -> bool {
    matches!(string(&block["type"]), "thinking" | "redacted_thinking")
}

fn stop(delta: &Value) -> Option<Stop> {
    Some(match delta["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Stop::Truncated,
        "pause_turn" => Stop::Paused,
        reason @ ("refusal" | "schema_enforcement_failed") => Stop::Refused(
            delta["stop_details"]["category"]
                .as_str()
                .unwrap_or(reason)
                .into(),
        ),
        _ => Stop::Finished,
    })
}

fn budget(effort: Effort) -> u64 {
    match effort {
        Effort::Low => SMALLEST_BUDGET,
        Effort::Medium => 4096,
        Effort::High => 12_000,
        Effort::Xhigh => 24_000,
        Effort::Max => 32_000,
    }
}

fn block(wire: &mut Wire, part: &Part) {
    match part {
        Part::Text(text) => wire.item(r#"{"type":"text","text":"#).string(text).raw("}"),
        Part::Image(image) => {
            wire.item(r#"{"type":"image","source":{"type":"base64","media_type":"#)
                .string(&image.media_type);
            wire.raw(r#","data":""#).base64(image).raw(r#""}}"#)
        }
    };
}

/// Other providers put characters in their ids that this one refuses.
fn call_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
