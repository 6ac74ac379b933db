//! Tells the author how a spec was read.

use super::{
    CRITERIA_MARK, SpecError,
    block::{Block, Kind},
    entry::Entry,
    section::Section,
    words::Topic,
};
use crate::text::headline;

const MOST_PARTS: usize = 6;

/// Why the criteria are not plain to see.
pub(super) struct Doubt(String);

impl Doubt {
    pub fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }

    pub fn at(block: &Block, problem: impl AsRef<str>) -> Self {
        Self(format!(
            "line {} (\"{}\") {}",
            block.line,
            headline(&block.text, 50),
            problem.as_ref()
        ))
    }

    pub fn refusal(self, sections: &[Section]) -> SpecError {
        let blocks = sections.iter().flat_map(|it| {
            it.blocks
                .iter()
                .chain(&it.ruled_out)
                .map(move |block| (it, block.kind))
        });
        let parts = Some(tally(blocks))
            .filter(|parts| !parts.is_empty())
            .unwrap_or("no text".to_owned());
        SpecError(format!(
            "{}. It was read as: {parts}. Put the criteria, and nothing else, in a list under the heading \
             \"## Acceptance criteria\", or at the end after the line {CRITERIA_MARK}",
            self.0
        ))
    }
}

/// Where the criteria were `found`, and which other lists were left out.
pub(super) fn source(sections: &[Section], found: &[Entry]) -> String {
    let is_chosen = |section: &Section| {
        found
            .iter()
            .any(|entry| std::ptr::eq(entry.section, section))
    };
    let is_left = |section: &Section, block: &Block| {
        !is_chosen(section) && (block.is_entry() || section.topic == Topic::OutOfScope)
    };
    let left = sections.iter().flat_map(|section| {
        let others = section
            .blocks
            .iter()
            .filter(move |block| is_left(section, block));
        others
            .chain(&section.ruled_out)
            .map(move |block| (section, block.kind))
    });
    let taken = tally(found.iter().map(|entry| (entry.section, entry.kind)));
    match tally(left) {
        left if left.is_empty() => taken,
        left => format!("{taken}; left out: {left}"),
    }
}

/// Counts blocks by kind and place, as in
/// `3 table rows under "Criteria", 1 list item under "Stack"`.
fn tally<'a>(blocks: impl Iterator<Item = (&'a Section, Kind)>) -> String {
    let blocks: Vec<_> = blocks
        .map(|(section, kind)| (noun(kind), section.place()))
        .collect();
    let count = |run: &[(&str, String)]| {
        let (noun, place) = &run[0];
        format!(
            "{} {noun}{}{place}",
            run.len(),
            if run.len() == 1 { "" } else { "s" }
        )
    };
    let mut parts: Vec<String> = blocks.chunk_by(|a, b| a == b).map(count).collect();
    if parts.len() > MOST_PARTS + 1 {
        let more = parts.split_off(MOST_PARTS).len();
        parts.push(format!("and {more} more parts"));
    }
    parts.join(", ")
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Heading { .. } | Kind::Label(_) => "subheading",
        Kind::Item => "list item",
        Kind::Row { .. } | Kind::ExcludedRow | Kind::DoubtfulRow => "table row",
        Kind::Scenario => "scenario",
        Kind::Paragraph => "paragraph",
        Kind::Code => "code block",
        Kind::Html => "HTML block",
    }
}
