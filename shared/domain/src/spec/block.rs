//! A spec as a row of blocks: headings, list items, table rows, scenarios and paragraphs.

use super::words::Topic;

#[derive(Clone, Debug)]
pub(super) struct Block {
    /// Counted from 1.
    pub line: usize,
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Heading {
        level: usize,
    },
    /// A line that serves as a heading, such as `Out of scope:`.
    Label(Topic),
    Item,
    /// `is_criterion` if a column's name says so.
    Row {
        is_criterion: bool,
    },
    /// A row that says of itself that it is out of scope.
    ExcludedRow,
    /// A row of which some part may be out of scope.
    DoubtfulRow,
    Scenario,
    Paragraph,
    Code,
    Html,
}

impl Block {
    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading { .. } | Kind::Label(_))
    }

    /// Whether it is one entry of a list, a table or a set of scenarios.
    pub fn is_entry(&self) -> bool {
        matches!(
            self.kind,
            Kind::Item | Kind::Row { .. } | Kind::DoubtfulRow | Kind::Scenario
        )
    }

    pub fn first_line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }
}
