//! A spec's blocks, grouped under their headings.

use super::{
    block::{Block, Kind},
    scenario,
    words::{
        Topic, is_ruled_out, may_name_a_page, mentions_criteria, names_acceptance, opens_with_id,
    },
};
use crate::text::headline;

/// Headings rank by twice their level, which leaves room for a label between any two.
const LABEL_RANK: usize = 14;
const CHAPTER_RANK: usize = 4;

/// A heading or a label, and the blocks up to the next.
pub(super) struct Section {
    /// Its own heading, unless it opens the spec.
    pub heading: Option<Block>,
    /// What its heading and those above it say together.
    pub topic: Topic,
    /// The name of the heading that gave it that topic, or else its own.
    pub part: String,
    /// The nearest heading. Labels do not count, since saved checks know their criteria by it.
    pub story: String,
    /// The heading above that.
    pub outer_story: String,
    /// The line of the second-level heading that it is in, unless that heading names the criteria.
    pub chapter: Option<usize>,
    pub has_subsections: bool,
    /// Whether it mentions criteria, or stands under or right after a heading that does.
    pub is_near_criteria: bool,
    pub blocks: Vec<Block>,
    /// Blocks that say of themselves that they are out of scope.
    pub ruled_out: Vec<Block>,
}

/// A heading whose text is being read.
struct Open {
    line: usize,
    rank: usize,
    name: String,
    topic: Topic,
    part: String,
    is_near_criteria: bool,
}

impl Section {
    /// Whether its heading opens one criterion, as `AC1` and `Scenario:` do.
    pub fn is_numbered(&self) -> bool {
        self.heading
            .as_ref()
            .is_some_and(|heading| is_numbered(&heading.text))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.is_entry())
    }

    pub fn prose(&self) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(|block| matches!(block.kind, Kind::Paragraph | Kind::Html))
    }

    /// Where it stands, such as ` under "Stack"`.
    pub fn place(&self) -> String {
        if self.part.is_empty() {
            String::new()
        } else {
            format!(" under \"{}\"", headline(&self.part, 40))
        }
    }

    fn new(heading: Option<Block>, open: &[Open]) -> Self {
        let mut stories = open
            .iter()
            .rev()
            .filter(|it| it.rank.is_multiple_of(2) && it.rank < LABEL_RANK);
        let mut next_story = || {
            stories
                .next()
                .map(|it| headline(&it.name, 120))
                .unwrap_or_default()
        };
        Self {
            heading,
            topic: open.last().map_or(Topic::Unknown, |it| it.topic),
            part: open.last().map(|it| it.part.clone()).unwrap_or_default(),
            story: next_story(),
            outer_story: next_story(),
            chapter: open
                .iter()
                .find(|it| it.rank == CHAPTER_RANK && it.topic != Topic::Criteria)
                .map(|it| it.line),
            has_subsections: false,
            is_near_criteria: open.iter().any(|it| it.is_near_criteria),
            blocks: Vec::new(),
            ruled_out: Vec::new(),
        }
    }
}

/// The sections of a spec.
///
/// With `is_marked`, the author has said where the criteria are, and no heading or item is taken to
/// say otherwise.
pub(super) fn sections_of(blocks: &[Block], is_marked: bool) -> Vec<Section> {
    let mut sections = vec![Section::new(None, &[])];
    let mut open: Vec<Open> = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let section = sections
            .last_mut()
            .expect("there is always the opening section");
        if !block.is_heading() {
            let is_out = match block.kind {
                Kind::ExcludedRow => true,
                Kind::Item | Kind::Paragraph | Kind::Scenario => {
                    !is_marked && is_ruled_out(&block.text)
                }
                _ => false,
            };
            if is_out {
                section.ruled_out.push(block.clone());
            } else {
                section.blocks.push(block.clone());
            }
            continue;
        }
        let rank = rank_of(block, blocks.get(index + 1), &open);
        section.has_subsections = open.last().is_none_or(|outer| outer.rank < rank);
        let before = label_before(rank, &open);
        open.retain(|outer| outer.rank < rank);
        if matches!(block.kind, Kind::Label(topic) if topic != Topic::Unknown) {
            open.truncate(
                open.iter()
                    .position(|outer| !outer.rank.is_multiple_of(2))
                    .unwrap_or(open.len()),
            );
        }
        let outer = open.last().map_or(Topic::Unknown, |it| it.topic);
        let own = own_topic(block, index == 0, before, outer);
        let topic = within(outer, own);
        let inherited = open
            .last()
            .filter(|_| topic == outer && own != topic)
            .map(|it| it.part.clone());
        let part = inherited.unwrap_or(block.text.clone());
        let is_near_criteria = topic == Topic::Criteria
            || before == Some(Topic::Criteria)
            || mentions_criteria(&block.text);
        open.push(Open {
            line: block.line,
            rank,
            name: block.text.clone(),
            topic,
            part,
            is_near_criteria,
        });
        sections.push(Section::new(Some(block.clone()), &open));
    }
    sections
}

fn is_numbered(heading: &str) -> bool {
    opens_with_id(heading) || scenario::is_title(heading)
}

/// A heading's rank. A label ranks below all headings, unless it has nothing under it but deeper
/// ones.
fn rank_of(heading: &Block, next: Option<&Block>, open: &[Open]) -> usize {
    let deepest = open
        .iter()
        .map(|it| it.rank)
        .filter(|&rank| rank < LABEL_RANK)
        .max()
        .unwrap_or(0);
    match (heading.kind, next.map(|next| next.kind)) {
        (Kind::Heading { level }, _) => 2 * level,
        (_, Some(Kind::Heading { level })) if 2 * level > deepest => 2 * level - 1,
        (Kind::Label(topic), Some(Kind::Label(Topic::Unknown))) if topic != Topic::Unknown => {
            LABEL_RANK - 1
        }
        _ => LABEL_RANK,
    }
}

/// The topic of the label that a heading of this `rank` ends, if the heading may as well have been
/// meant to go under it.
fn label_before(rank: usize, open: &[Open]) -> Option<Topic> {
    let (label, outer) = open
        .split_last()
        .filter(|(last, _)| last.rank == LABEL_RANK)?;
    let is_deeper = outer.last().is_none_or(|outer| outer.rank < rank);
    (rank == LABEL_RANK || is_deeper && label.topic == Topic::Criteria).then_some(label.topic)
}

/// What a heading itself says. `before` is the topic of the label before it.
fn own_topic(heading: &Block, is_first: bool, before: Option<Topic>, outer: Topic) -> Topic {
    let topic = match heading.kind {
        Kind::Label(topic) => topic,
        _ if is_ruled_out(&heading.text) => Topic::OutOfScope,
        _ if is_numbered(&heading.text) && outer == Topic::Unknown && before.is_none() => {
            Topic::Requirements
        }
        _ if is_numbered(&heading.text) => Topic::Unknown,
        _ => Topic::of(&heading.text),
    };
    let is_title = is_first && heading.kind == Kind::Heading { level: 1 };
    match (topic, before) {
        // An app may be called "Roadmap" or "Later".
        (Topic::Context | Topic::Doubtful | Topic::OutOfScope, _) if is_title => Topic::Unknown,
        // A ticket may be about "hiring criteria".
        (Topic::Criteria, _) if is_title && !names_acceptance(&heading.text) => Topic::Unknown,
        (Topic::Context, _) if outer == Topic::Criteria && may_name_a_page(&heading.text) => {
            Topic::Unknown
        }
        // Labels have no levels, so nothing shows whether this one belongs to the one before it.
        (Topic::Unknown, Some(Topic::OutOfScope | Topic::Doubtful)) => Topic::Doubtful,
        (Topic::Unknown, Some(Topic::Criteria)) if outer != Topic::Criteria => Topic::Doubtful,
        _ => topic,
    }
}

/// The topic of a heading that stands under another.
fn within(outer: Topic, own: Topic) -> Topic {
    match (outer, own) {
        (Topic::OutOfScope, Topic::Criteria) => Topic::Doubtful,
        (Topic::OutOfScope, _) | (_, Topic::OutOfScope) => Topic::OutOfScope,
        (Topic::Doubtful, _) | (Topic::Criteria | Topic::Requirements, Topic::Context) => {
            Topic::Doubtful
        }
        (_, Topic::Unknown) | (Topic::Criteria, Topic::Requirements) => outer,
        _ => own,
    }
}
