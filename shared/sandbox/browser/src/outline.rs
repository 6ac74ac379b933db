//! Turns the page script's tree into lines, and lines into pages and differences. No I/O.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde::Deserialize;
use similar::{Algorithm, DiffTag};
use triyoke_action::text::{quote, word};

const PAGE_BYTES: usize = 12_000;
const INLINE_BYTES: usize = 300;
const LISTED_AS_GONE: usize = 8;
const DIFF_PATIENCE: Duration = Duration::from_millis(300);

/// One frame's content.
#[derive(Deserialize, Default)]
pub struct Outline {
    pub nodes: Vec<Node>,
    /// How many new refs it took.
    pub used: u64,
    /// Whether the frame has more nodes than the script reads.
    pub cut: bool,
    pub title: String,
    /// By how many pixels the page is wider than the viewport.
    pub overflow: u64,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Box<Element>),
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Element {
    role: String,
    name: Option<String>,
    /// Given for a control with no name.
    hint: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<u64>,
    value: Option<String>,
    states: Vec<String>,
    options: Vec<String>,
    #[serde(rename = "box")]
    bounds: Option<[i64; 4]>,
    frame: Option<String>,
    children: Vec<Node>,
}

/// The lines of `outline`, with each of `frames` under its element.
pub fn lines(outline: Outline, frames: &mut HashMap<String, Outline>) -> Vec<String> {
    let mut lines: Vec<String> = outline
        .nodes
        .into_iter()
        .flat_map(|node| node_lines(node, frames))
        .collect();
    if outline.cut {
        lines.push("… the rest is cut; use snapshot with a target".into());
    }
    lines
}

/// All of `lines` if they fit; else their start and end, since controls often follow a long list.
pub fn overview(lines: &[String]) -> String {
    let count = pages(lines).len();
    if count <= 1 {
        return if lines.is_empty() {
            "(the page shows nothing)".into()
        } else {
            lines.join("\n")
        };
    }
    let head = fitting(lines.iter(), PAGE_BYTES / 2);
    let tail = lines.len() - fitting(lines[head..].iter().rev(), PAGE_BYTES / 6);
    let cut = format!(
        "… {} lines cut; use snapshot with page 1 to {count}, or with a target",
        tail - head
    );
    [&lines[..head], &[cut], &lines[tail..]].concat().join("\n")
}

/// Page `number` of `lines`, counted from 1.
pub fn page(lines: &[String], number: usize) -> Result<String, String> {
    let pages = pages(lines);
    let page = pages
        .get(number - 1)
        .ok_or_else(|| format!("the snapshot ends at page {}", pages.len()))?;
    Ok(format!(
        "{}\n(page {number} of {})",
        page.join("\n"),
        pages.len()
    ))
}

/// The lines that went and came, each run after the line above it; `None` if an overview would be
/// as short.
pub fn changes(old: &[String], new: &[String]) -> Option<String> {
    let deadline = Some(Instant::now() + DIFF_PATIENCE);
    let mut lines = Vec::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let (tag, gone, came) = operation.as_tag_tuple();
        if tag != DiffTag::Equal {
            lines.extend(
                came.start
                    .checked_sub(1)
                    .map(|above| format!(" {}", new[above])),
            );
            let unlisted = gone.len().saturating_sub(LISTED_AS_GONE);
            lines.extend(
                old[gone]
                    .iter()
                    .take(LISTED_AS_GONE)
                    .map(|line| format!("-{line}")),
            );
            lines.extend((unlisted > 0).then(|| format!("-… and the {unlisted} lines after that")));
            lines.extend(new[came].iter().map(|line| format!("+{line}")));
        }
    }
    Some(lines.join("\n")).filter(|changes| changes.len() < overview(new).len())
}

/// What stands where a control's name would.
pub fn no_name(hint: &str) -> String {
    match hint {
        "" => "(no name)".into(),
        hint => format!("(no name, {})", quote(hint, 60)),
    }
}

fn pages(mut lines: &[String]) -> Vec<&[String]> {
    let mut pages = Vec::new();
    while !lines.is_empty() {
        let (page, rest) = lines.split_at(fitting(lines.iter(), PAGE_BYTES).max(1));
        pages.push(page);
        lines = rest;
    }
    pages
}

/// How many of the first `lines` fit into `room` bytes.
fn fitting<'a>(lines: impl Iterator<Item = &'a String>, mut room: usize) -> usize {
    let mut count = 0;
    for line in lines {
        let Some(left) = room.checked_sub(line.len() + 1) else {
            break;
        };
        room = left;
        count += 1;
    }
    count
}

fn node_lines(node: Node, frames: &mut HashMap<String, Outline>) -> Vec<String> {
    let element = match node {
        Node::Text(text) => return vec![quote(&text, 2000)],
        Node::Element(element) => *element,
    };
    let head = element.head();
    let is_flat = element.children.iter().all(|child| match child {
        Node::Text(_) => true,
        Node::Element(child) => child.children.is_empty() && child.frame.is_none(),
    });
    // A row is read as one thing. In a list or a form, one line for each child keeps differences
    // small.
    let is_row =
        element.reference.is_none() || element.role == "clickable" || !element.states.is_empty();
    let children = match element.frame {
        Some(id) => {
            let Some(frame) = frames.remove(&id) else {
                return vec![format!(
                    "{head} (its content cannot be read; use a screenshot and x,y)"
                )];
            };
            lines(frame, frames)
        }
        None => element
            .children
            .into_iter()
            .flat_map(|child| node_lines(child, frames))
            .collect(),
    };
    let is_short = children.iter().map(String::len).sum::<usize>() <= INLINE_BYTES;
    if is_flat && is_short && (children.len() == 1 || is_row) && !children.is_empty() {
        return vec![format!("{head}: {}", children.join(", "))];
    }
    std::iter::once(head)
        .chain(children.into_iter().map(|line| format!(" {line}")))
        .collect()
}

impl Element {
    fn head(&self) -> String {
        let mut parts = vec![word(&self.role)];
        let name = self.name.as_ref().map(|name| quote(name, 100));
        parts.extend(self.hint.as_deref().map(no_name).or(name));
        parts.extend(self.reference.map(|reference| format!("e{reference}")));
        parts.extend(self.states.iter().take(10).map(|state| word(state)));
        parts.extend(
            self.value
                .as_ref()
                .map(|value| format!("={}", quote(value, 500))),
        );
        if !self.options.is_empty() {
            let options: Vec<String> = self
                .options
                .iter()
                .take(26)
                .map(|option| quote(option, 60))
                .collect();
            parts.push(format!("[{}]", options.join(",")));
        }
        parts.extend(
            self.bounds
                .map(|[x, y, width, height]| format!("{width}x{height} at {x},{y}")),
        );
        parts.join(" ")
    }
}
