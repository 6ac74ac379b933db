//! Tables: with bars, as Markdown and ticket trackers write them, or with tabs, as Word and
//! spreadsheets paste them.

use super::{
    bullet::Bullet,
    words::{Topic, ends_sentence, is_one_of, is_ruled_out, opens_with_id, words_of},
};

const CRITERION_COLUMNS: &str = "criterion|requirement|expected|expected outcome|outcome|then|scenario|behaviour|\
    behavior|kriterium|anforderung|critère|exigence|criterio|critério|requisito";
const ID_COLUMNS: &str = "|id|no|nr|n|number|ref|key|ac";
/// These change as work goes on, which must not reword a criterion.
const BOOKKEEPING_COLUMNS: &str =
    "priority|prio|moscow|owner|assignee|estimate|done|scope|in scope|release";

pub(super) struct Table {
    /// How many lines it takes.
    pub length: usize,
    /// Empty if it has no header.
    columns: Vec<String>,
    /// The cells of each row, with the index of its line in the table.
    rows: Vec<(usize, Vec<String>)>,
}

pub(super) struct Row {
    /// The index of its line in the table.
    pub index: usize,
    pub text: String,
    pub is_out_of_scope: bool,
    /// A cell or a column's name speaks of scope, and it is not plain what that rules out.
    pub is_doubtful: bool,
}

impl Table {
    /// The table that `lines` open with, if they do.
    pub fn of(lines: &[&str]) -> Option<Self> {
        let is_barred = lines[0].starts_with('|')
            || lines[0].contains('|') && lines.get(1).is_some_and(|it| is_rule(it));
        let is_tabbed = |line: &&&str| {
            line.trim().contains('\t') && !Bullet::of(line).is_some_and(|it| it.is_markdown)
        };
        let is_list = Bullet::of(lines[0]).is_some_and(|it| !it.text.trim().contains('\t'));
        let length = if is_barred {
            lines.iter().take_while(|line| line.contains('|')).count()
        } else {
            lines.iter().take_while(is_tabbed).count()
        };
        if !is_barred && (length < 2 || is_list) {
            return None;
        }
        let split = |line: &str| {
            if is_barred {
                cells(line)
            } else {
                line.split('\t').map(|it| it.trim().into()).collect()
            }
        };
        let filled = lines[..length]
            .iter()
            .enumerate()
            .filter(|(_, line)| !is_rule(line));
        let mut rows: Vec<(usize, Vec<String>)> =
            filled.map(|(index, line)| (index, split(line))).collect();
        let first = &rows.first()?.1;
        let is_marked =
            lines[0].starts_with("||") || lines[..length].get(1).is_some_and(|it| is_rule(it));
        let is_named = first
            .iter()
            .any(|cell| !cell.is_empty() && is_known_column(cell));
        // Markdown wants a header, so a table that has none gets its first row put there.
        let is_row = first
            .iter()
            .any(|cell| ends_sentence(cell) && cell.len() > 4 || is_id(cell));
        let columns = if (is_marked || is_named) && !is_row {
            rows.remove(0).1
        } else {
            Vec::new()
        };
        Some(Self {
            length,
            columns,
            rows,
        })
    }

    /// Whether a column's name says that the rows are criteria.
    pub fn names_criteria(&self) -> bool {
        self.columns.iter().any(|name| is_criterion_column(name))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.rows
            .iter()
            .map(|(index, cells)| self.row(*index, cells))
            .filter(|row| !row.text.is_empty())
    }

    /// The one cell that says something, or else each with its column's name.
    fn row(&self, index: usize, cells: &[String]) -> Row {
        let mut row = Row {
            index,
            text: String::new(),
            is_out_of_scope: false,
            is_doubtful: false,
        };
        // In a table of permissions or examples, "Owner" and "Priority" hold what is expected.
        let keeps_books = self.names_criteria() || cells.first().is_some_and(|cell| is_id(cell));
        let mut parts = Vec::new();
        for (position, cell) in cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
        {
            let column = self.columns.get(position).map_or("", String::as_str);
            let name = words_of(column);
            let rules_out = Topic::of(cell) == Topic::OutOfScope;
            if keeps_books
                && is_one_of(&name, BOOKKEEPING_COLUMNS)
                && words_of(cell).split(' ').count() <= 3
            {
                let says_no = name.ends_with("scope")
                    && (is_one_of(&words_of(cell), "no|n|out") || cell == "❌");
                row.is_out_of_scope |= rules_out || says_no;
                let differs = self.rows[0].1.get(position) != Some(cell);
                let is_vague = Topic::of(cell) == Topic::Doubtful || is_one_of(cell, "W|C");
                row.is_doubtful |= is_vague || name == "release" && differs;
            } else if !(position == 0 && is_id(cell) && is_one_of(&name, ID_COLUMNS)) {
                row.is_doubtful |= rules_out || Topic::of(column) == Topic::OutOfScope;
                row.is_out_of_scope |= is_ruled_out(cell);
                parts.push((column, cell));
            }
        }
        let named = |(column, cell): &(&str, &String)| match *column {
            "" => cell.to_string(),
            _ if cell.starts_with('[') => cell.to_string(),
            _ => format!("{column}: {cell}"),
        };
        row.text = match parts[..] {
            [(_, cell)] => cell.clone(),
            _ => parts.iter().map(named).collect::<Vec<_>>().join("; "),
        };
        row
    }
}

/// A barred line's cells. A bar is text after a backslash, and between backticks.
fn cells(line: &str) -> Vec<String> {
    let line = if line.starts_with("||") {
        line.replace("||", "|")
    } else {
        line.to_owned()
    };
    let mut cells: Vec<String> = Vec::new();
    let has_whole_spans = line.matches('`').count().is_multiple_of(2);
    for piece in line.trim().trim_start_matches('|').split('|') {
        match cells.last_mut() {
            Some(cell) if cell.ends_with('\\') => {
                *cell = format!("{}|{piece}", &cell[..cell.len() - 1])
            }
            Some(cell) if has_whole_spans && !cell.matches('`').count().is_multiple_of(2) => {
                *cell += &format!("|{piece}")
            }
            _ => cells.push(piece.to_owned()),
        }
    }
    cells.iter().map(|cell| cell.trim().to_owned()).collect()
}

/// Whether this is the line under a header.
fn is_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: \t".contains(c))
}

/// Whether the cell is an id, such as `3`, `2.1` or `AC-3`.
fn is_id(cell: &str) -> bool {
    let is_number =
        cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    is_number || opens_with_id(cell) && cell.len() <= 12 && cell.matches(' ').count() <= 1
}

fn is_criterion_column(name: &str) -> bool {
    is_one_of(&words_of(name), CRITERION_COLUMNS)
        || matches!(Topic::of(name), Topic::Criteria | Topic::Requirements)
}

fn is_known_column(name: &str) -> bool {
    let words = words_of(name);
    words.split(' ').count() <= 3
        && (is_criterion_column(name)
            || is_one_of(&words, ID_COLUMNS)
            || is_one_of(&words, BOOKKEEPING_COLUMNS))
}
