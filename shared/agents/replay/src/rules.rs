//! What the real service refuses with HTTP 400.

use std::collections::{BTreeSet, HashSet};

use crate::{Request, outline::Kind};

const MOST_MARKS: usize = 4;
const MOST_IMAGES: usize = 100;
const MOST_IMAGE_BYTES: usize = 10_000_000;

/// Gives the first reason to refuse the request.
pub(crate) fn check(request: &Request) -> Result<(), String> {
    options(request)?;
    messages(request)?;
    images(request)?;
    let unbound = request
        .blocks()
        .zip(&request.prefixes)
        .any(|(block, before)| match &block.kind {
            Kind::Thinking(signature) => *signature != before.to_hex().as_str(),
            _ => false,
        });
    refuse(
        unbound,
        "a thinking block is bound to a different conversation",
    )
}

fn refuse(broken: bool, reason: &str) -> Result<(), String> {
    if broken { Err(reason.into()) } else { Ok(()) }
}

fn options(request: &Request) -> Result<(), String> {
    let options = &request.options;
    refuse(
        options.max_tokens == 0 && (options.stream || options.thinking["type"] == "enabled"),
        "max_tokens must be at least 1 with a stream or a thinking budget",
    )?;
    refuse(
        options.sampled,
        "temperature, top_p and top_k are not accepted",
    )?;
    refuse(
        matches!(options.tool_choice["type"].as_str(), Some("any" | "tool")),
        "tool_choice cannot force a call",
    )?;
    refuse(
        request.marks().len() > MOST_MARKS,
        "at most 4 blocks may have cache_control",
    )?;
    let takes_budget = options.model.contains("-4-5");
    match (
        options.thinking["type"].as_str(),
        options.thinking["budget_tokens"].as_u64(),
    ) {
        (None, _) => Ok(()),
        (Some("adaptive"), _) if !takes_budget => Ok(()),
        (Some("enabled"), Some(budget))
            if takes_budget && (1024..options.max_tokens).contains(&budget) =>
        {
            Ok(())
        }
        _ => Err(format!(
            "{} does not take this thinking setting",
            options.model
        )),
    }
}

fn messages(request: &Request) -> Result<(), String> {
    refuse(
        request
            .messages
            .last()
            .is_none_or(|last| last.from_assistant),
        "the last message must be the user's",
    )?;
    refuse(
        request.blocks().any(|block| block.blank),
        "a text block is blank, or a call's input is not an object",
    )?;
    let mut seen = HashSet::new();
    let mut awaited = BTreeSet::new();
    for (number, message) in request.messages.iter().enumerate() {
        let here = |broken, reason| {
            refuse(broken, reason).map_err(|reason| format!("messages.{number}: {reason}"))
        };
        here(message.blocks.is_empty(), "the content is empty")?;
        let mut blocks = message.blocks.iter().map(|block| &block.kind).peekable();
        while let Some(Kind::Result(id)) = blocks.next_if(|kind| matches!(kind, Kind::Result(_))) {
            here(
                !awaited.remove(id),
                "a tool_result answers no tool_use of the message before",
            )?;
        }
        here(
            !awaited.is_empty(),
            "each tool_use needs its tool_result at the start of the next message",
        )?;
        for kind in blocks {
            here(
                matches!(kind, Kind::Result(_)),
                "a tool_result follows other content",
            )?;
            if let Kind::Call(id) = kind {
                let plain = !id.is_empty()
                    && id
                        .bytes()
                        .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
                here(
                    !plain || !seen.insert(id),
                    "tool_use ids must be unique, and of letters, digits, _ and -",
                )?;
                awaited.insert(id);
            }
        }
    }
    Ok(())
}

fn images(request: &Request) -> Result<(), String> {
    let in_error = request
        .blocks()
        .any(|block| block.is_error && !block.images.is_empty());
    refuse(in_error, "a tool_result with is_error may hold only text")?;
    let images: Option<Vec<_>> = request
        .blocks()
        .flat_map(|block| block.images.iter().copied())
        .collect();
    let images = images.ok_or("could not process image")?;
    refuse(
        images.len() > MOST_IMAGES,
        "too many images: at most 100 fit in a request",
    )?;
    refuse(
        images
            .iter()
            .any(|image| image.base64_bytes > MOST_IMAGE_BYTES),
        "an image exceeds 10 MB",
    )?;
    let longest = if images.len() > 20 { 2000 } else { 8000 };
    let too_large = images
        .iter()
        .any(|image| image.width.max(image.height) > longest);
    refuse(
        too_large,
        &format!("image dimensions exceed {longest} pixels"),
    )
}
