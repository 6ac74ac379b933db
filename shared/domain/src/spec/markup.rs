//! Turns what people type and paste into plain Markdown, line for line, and takes out what Markdown
//! has no form for.

use super::{
    block::{Block, Kind},
    bullet::{Bullet, Style},
    scenario,
    table::Table,
    words::{Topic, ends_sentence, ends_with_colon, is_name_of_criteria, is_ruled_out},
};

/// Stands for a line that was taken out. As a rule across the page, it ends any list or paragraph
/// before it.
const TAKEN: &str = "___";
const LONGEST_NAME: usize = 60;

pub(super) struct Markup {
    /// One for each line of the spec.
    pub lines: Vec<String>,
    /// The labels, table rows and scenarios that were taken out.
    pub blocks: Vec<Block>,
}

struct Reader<'a> {
    written: &'a [&'a str],
    markup: Markup,
    only_lists: bool,
    /// Jira's markup, in which `h2.` opens a heading and `#` an item.
    is_wiki: bool,
    /// A pasted document whose headings are numbered like items.
    has_numbered_headings: bool,
    /// The latest top-level item, while its list goes on.
    item: Option<Bullet<'a>>,
    /// The steps that the scenarios of the present feature share.
    background: Vec<&'a str>,
    /// How many of those the feature had before its first rule, which may add its own.
    feature_steps: Option<usize>,
}

impl Markup {
    pub fn of(written: &[&str], only_lists: bool) -> Self {
        let numbered_name = |line: &&str| numbered(line).is_some_and(is_name_of_criteria);
        let mut reader = Reader {
            written,
            markup: Self {
                lines: Vec::new(),
                blocks: Vec::new(),
            },
            only_lists,
            is_wiki: written.iter().any(|line| wiki_heading(line).is_some()),
            has_numbered_headings: !only_lists && written.iter().any(numbered_name),
            item: None,
            background: Vec::new(),
            feature_steps: None,
        };
        reader.take(front_matter_length(written));
        while reader.markup.lines.len() < written.len() {
            reader.advance();
        }
        reader.markup
    }
}

impl<'a> Reader<'a> {
    /// The lines that are still to be read.
    fn rest(&self) -> &'a [&'a str] {
        &self.written[self.markup.lines.len()..]
    }

    /// Reads one line, or all lines of one thing.
    fn advance(&mut self) {
        let rest = self.rest();
        let line = rest[0];
        let is_nested = self.item.is_some() && line.starts_with(char::is_whitespace);
        if line.trim().is_empty() {
            self.markup.lines.push(String::new());
        } else if let Some(length) = fence_length(rest) {
            self.fenced(length, is_nested);
        } else if line.starts_with("<!--") {
            self.keep(
                rest.iter()
                    .position(|line| line.contains("-->"))
                    .map_or(rest.len(), |last| last + 1),
            );
        } else if let Some(heading) = self.heading() {
            self.item = None;
            self.markup.lines.push(heading);
        } else if is_nested || self.only_lists {
            self.item_or_prose();
        } else {
            let was_taken = self.take_gherkin() || self.take_table() || self.take_label();
            if !was_taken {
                self.item_or_prose();
            }
        }
    }

    fn keep(&mut self, length: usize) {
        self.markup
            .lines
            .extend(self.rest()[..length].iter().map(|&line| line.to_owned()));
    }

    fn take(&mut self, length: usize) {
        self.item = None;
        self.markup
            .lines
            .extend(std::iter::repeat_n(TAKEN.to_owned(), length));
    }

    fn add(&mut self, offset: usize, kind: Kind, text: String) {
        self.markup.blocks.push(Block {
            line: self.markup.lines.len() + offset + 1,
            kind,
            text,
        });
    }

    /// Code stays as it is, unless it holds scenarios.
    fn fenced(&mut self, length: usize, is_nested: bool) {
        let inside = &self.rest()[1..length];
        let opens_scenario = |index| scenario::length(&inside[index..]).is_some();
        if is_nested || self.only_lists || !(0..inside.len()).any(opens_scenario) {
            return self.keep(length);
        }
        let end = self.markup.lines.len() + length;
        self.take(1);
        while self.markup.lines.len() < end {
            let line = self.rest()[0].trim();
            if line.is_empty() || line.starts_with(['#', '`', '~']) {
                self.take(1);
            } else if !self.take_gherkin() {
                self.add(0, Kind::Paragraph, line.to_owned());
                self.take(1);
            }
        }
    }

    /// The next line as a heading in Markdown, if it is a heading of any kind.
    fn heading(&self) -> Option<String> {
        let rest = self.rest();
        if let Some((level, text)) = wiki_heading(rest[0]) {
            return Some(format!("{} {text}", "#".repeat(level)));
        }
        if let Some(text) =
            numbered(rest[0]).filter(|text| self.has_numbered_headings && is_name(text))
        {
            let next = rest[1..].iter().find(|line| !line.trim().is_empty());
            let opens_section =
                next.is_some_and(|next| numbered(next).is_none() && !next.starts_with(' '));
            return (opens_section || is_name_of_criteria(text)).then(|| format!("## {text}"));
        }
        let text = rest[0].trim_start_matches('#');
        let level = rest[0].len() - text.len();
        let is_spaced = text.starts_with(char::is_whitespace);
        let is_heading = (1..=6).contains(&level) && (is_spaced || level > 1) && !self.is_wiki;
        is_heading.then(|| format!("{} {}", "#".repeat(level), text.trim_start()))
    }

    /// Reads the Gherkin that comes next, and returns whether there was any.
    fn take_gherkin(&mut self) -> bool {
        let rest = self.rest();
        if scenario::is_tags(rest[0]) {
            if scenario::is_switched_off(rest[0]) {
                self.add(0, Kind::Paragraph, rest[0].trim().to_owned());
            }
            self.take(1);
        } else if scenario::is_feature(rest) {
            if scenario::is_rule(rest[0]) {
                let shared = *self.feature_steps.get_or_insert(self.background.len());
                self.background.truncate(shared);
            } else {
                self.background.clear();
                self.feature_steps = None;
            }
            self.add(0, Kind::Label(Topic::Unknown), rest[0].trim().to_owned());
            self.take(1 + scenario::description_length(&rest[1..]));
        } else if let Some(length) = scenario::length(rest).filter(|_| self.is_spelling_out_item())
        {
            self.markup
                .lines
                .extend(rest[..length].iter().map(|line| format!("    {line}")));
        } else if let Some(length) = scenario::length(rest) {
            let steps = rest[..length].iter().map(|line| line.trim());
            let mut steps: Vec<&str> = steps
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .collect();
            if scenario::is_background(rest) {
                self.background.extend(&steps[1..]);
            } else {
                let after_title = usize::from(scenario::is_title(rest[0]));
                steps.splice(after_title..after_title, self.background.iter().copied());
                steps[0] = Bullet::of(steps[0]).map_or(steps[0], |bullet| bullet.text);
                self.add(0, Kind::Scenario, steps.join("\n  "));
            }
            self.take(length);
        } else {
            return false;
        }
        true
    }

    /// Whether the steps that come next belong to the item before them, as after `AC1: Saving`.
    fn is_spelling_out_item(&self) -> bool {
        let line = self.rest()[0];
        let goes_on = Bullet::of(line).is_none() && !self.follows_gap();
        !scenario::is_title(line)
            && self
                .item
                .as_ref()
                .is_some_and(|item| item.style == Style::Id || goes_on)
    }

    /// Reads the table that comes next, and returns whether there was one.
    fn take_table(&mut self) -> bool {
        let Some(table) = Table::of(self.rest()) else {
            return false;
        };
        let is_criterion = table.names_criteria();
        for row in table.rows() {
            let kind = match (row.is_out_of_scope, row.is_doubtful) {
                (true, _) => Kind::ExcludedRow,
                (false, true) => Kind::DoubtfulRow,
                (false, false) => Kind::Row { is_criterion },
            };
            self.add(row.index, kind, row.text);
        }
        self.take(table.length);
        true
    }

    /// Reads the label that comes next, and returns whether there was one.
    ///
    /// A line is a label if it names a known part of a spec, or stands before a list as a heading
    /// would.
    fn take_label(&mut self) -> bool {
        let rest = self.rest();
        let line = rest[0].trim();
        let is_underlined = rest
            .get(1)
            .is_some_and(|next| next.starts_with("==") || next.starts_with("--"));
        let is_other_block =
            Bullet::of(line).is_some() || line.starts_with(['#', '>', '<', '!']) || is_underlined;
        let goes_on = line.starts_with(char::is_lowercase) && !self.follows_gap();
        if is_other_block || goes_on || !line.contains(char::is_alphanumeric) {
            return false;
        }
        let name = line.trim_matches(['*', '_', ':', '：', ' ', '\u{a0}']);
        let is_marked = ends_with_colon(line)
            || line.starts_with(['*', '_']) && line.ends_with(['*', '_']) && is_name(name);
        let next = rest[1..].iter().find(|line| !line.trim().is_empty());
        let opens_list = next.is_some_and(|it| {
            it.starts_with('|') || Bullet::of(it).is_some_and(|it| self.is_top(&it))
        });
        let is_in_item =
            self.item.as_ref().is_some_and(|item| item.is_markdown) && !self.follows_gap();
        let is_short = is_name(line) && line.split_whitespace().count() <= 3;
        // A sentence that happens to mention criteria does not say that they follow.
        let topic = match Topic::of(name) {
            Topic::Criteria if !(is_name_of_criteria(name) || is_marked && opens_list) => {
                Topic::Unknown
            }
            topic => topic,
        };
        let is_label = match topic {
            Topic::Unknown | Topic::Doubtful => {
                opens_list && (is_marked || is_short && !is_in_item)
            }
            _ => is_marked || is_name(line),
        };
        if is_label {
            self.add(0, Kind::Label(topic), name.to_owned());
            self.take(1);
        }
        is_label
    }

    fn item_or_prose(&mut self) {
        let line = self.rest()[0];
        let wiki_item = |mark, style| {
            let text = line.strip_prefix(mark).filter(|_| self.is_wiki)?;
            Some(Bullet {
                indent: 0,
                style,
                is_markdown: false,
                text,
            })
        };
        let Some(bullet) = Bullet::of(line)
            .or(wiki_item("# ", Style::Number))
            .or(wiki_item("## ", Style::Inner))
        else {
            return self.prose(line);
        };
        let is_top = self.is_top(&bullet);
        let follows_markdown = self.item.as_ref().is_none_or(|item| item.is_markdown);
        let is_code_to_markdown = bullet.indent > 3 && is_top;
        if bullet.is_markdown && follows_markdown && !is_code_to_markdown {
            self.keep(1);
        } else {
            self.markup.lines.push(format!(
                "{}- {}",
                if is_top { "" } else { "    " },
                bullet.text
            ));
        }
        if is_top {
            self.item = Some(Bullet {
                is_markdown: bullet.is_markdown && !is_code_to_markdown,
                ..bullet
            });
        }
    }

    /// Reads a line that opens no item.
    ///
    /// Markdown adds it to the item before it, but a pasted list is not wrapped, so there a new
    /// sentence ends it.
    fn prose(&mut self, line: &str) {
        let is_at_margin = !line.starts_with(char::is_whitespace);
        let follows_pasted = self
            .item
            .as_ref()
            .is_some_and(|item| !item.is_markdown && item.style != Style::Id);
        let is_new_sentence = follows_pasted && !line.starts_with(char::is_lowercase);
        if is_at_margin && (is_new_sentence || !self.only_lists && is_ruled_out(line)) {
            self.add(0, Kind::Paragraph, line.trim().to_owned());
            return self.take(1);
        }
        if is_at_margin && self.follows_gap() {
            self.item = None;
        }
        self.keep(1);
    }

    /// Whether the bullet opens an item of its own, and not one that is nested in the item before
    /// it.
    fn is_top(&self, bullet: &Bullet) -> bool {
        let Some(item) = &self.item else { return true };
        let is_subordinate = match (item.style, bullet.style) {
            (outer, inner) if outer == inner => false,
            (Style::Id, _) | (_, Style::Inner) => true,
            (Style::Number, Style::Dot) => !bullet.is_markdown,
            _ => false,
        };
        bullet.indent < item.indent + 2 && !is_subordinate
    }

    fn follows_gap(&self) -> bool {
        self.markup
            .lines
            .last()
            .is_none_or(|line| line.is_empty() || line == TAKEN || line.starts_with('#'))
    }
}

/// Whether the text is short, and no sentence.
fn is_name(text: &str) -> bool {
    text.chars().count() <= LONGEST_NAME
        && text.split_whitespace().count() <= 6
        && !ends_sentence(text)
}

/// The words of a line at the margin that opens with a number.
fn numbered(line: &str) -> Option<&str> {
    Bullet::of(line)
        .filter(|bullet| bullet.indent == 0 && bullet.style == Style::Number)
        .map(|bullet| bullet.text)
}

fn wiki_heading(line: &str) -> Option<(usize, &str)> {
    let (level, text) = line.strip_prefix('h')?.split_once(". ")?;
    Some((
        level.parse().ok().filter(|level| (1..=6).contains(level))?,
        text,
    ))
}

/// The lines of the fenced code that `lines` open with, its fences included.
fn fence_length(lines: &[&str]) -> Option<usize> {
    let opening = lines[0].trim_start();
    let mark = opening
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, info) = opening.split_at(opening.len() - opening.trim_start_matches(mark).len());
    if fence.len() < 3 || info.contains('`') {
        return None;
    }
    let closes =
        |line: &&str| line.trim().starts_with(fence) && line.trim().chars().all(|c| c == mark);
    Some(
        lines[1..]
            .iter()
            .position(closes)
            .map_or(lines.len(), |inside| inside + 2),
    )
}

/// How many lines hold the keys and values between two rules at the very top.
fn front_matter_length(lines: &[&str]) -> usize {
    let opens_with_key = lines
        .get(1)
        .is_some_and(|line| line.contains(':') && Bullet::of(line).is_none());
    let end = lines
        .iter()
        .skip(1)
        .position(|line| matches!(line.trim_end(), "---" | "..."));
    end.filter(|_| lines[0].trim_end() == "---" && opens_with_key)
        .map_or(0, |inside| inside + 2)
}
