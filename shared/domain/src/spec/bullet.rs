//! The marks that open a list item, in Markdown and in what word processors and ticket trackers
//! paste.

use super::words::opens_with_id;

/// Word's own fonts put its bullets at `f0b7` and thereabouts.
const DOTS: &str = "•●·‣⁃∙・■□☐☑☒✓✔✅➢➤►▶◆\u{f0b7}\u{f0d8}\u{f0fc}\u{f076}";
const INNER_DOTS: &str = "◦○▪▫\u{f0a7}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Dot,
    Number,
    /// `AC1`, which stays a part of the item's words.
    Id,
    /// `a)`, `1.1` or a hollow dot: nested, if it follows an item of another style.
    Inner,
}

pub(super) struct Bullet<'a> {
    pub indent: usize,
    pub style: Style,
    /// Whether Markdown reads it as it stands.
    pub is_markdown: bool,
    pub text: &'a str,
}

impl<'a> Bullet<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let marked = line.trim_start();
        let margin = &line[..line.len() - marked.len()];
        let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        if marked.chars().all(|c| "-* ".contains(c)) && marked.replace(' ', "").len() >= 3 {
            return None;
        }
        if let Some((style, text)) = markdown(marked) {
            return Some(Self {
                indent,
                style,
                is_markdown: margin.is_ascii(),
                text: text.trim_start(),
            });
        }
        let (style, text) = pasted(marked)?;
        Some(Self {
            indent,
            style,
            is_markdown: false,
            text: text.trim_start(),
        })
    }
}

fn markdown(line: &str) -> Option<(Style, &str)> {
    let (mark, text) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    if matches!(mark, "-" | "*" | "+") {
        return Some((Style::Dot, text));
    }
    mark.strip_suffix(['.', ')'])
        .filter(|number| is_number(number))
        .map(|_| (Style::Number, text))
}

fn pasted(line: &str) -> Option<(Style, &str)> {
    if let Some(text) = line.strip_prefix(|c| DOTS.contains(c)) {
        return Some((Style::Dot, text));
    }
    if let Some(text) = line
        .strip_prefix(|c| INNER_DOTS.contains(c))
        .or(line.strip_prefix("o\t"))
    {
        return Some((Style::Inner, text));
    }
    if let Some(text) = line
        .strip_prefix('-')
        .filter(|text| text.starts_with(char::is_alphabetic))
    {
        return Some((Style::Dot, text));
    }
    if ["[ ]", "[x]", "[X]"]
        .iter()
        .any(|tick| line.starts_with(tick))
    {
        return Some((Style::Dot, line));
    }
    if opens_with_id(line) {
        return Some((Style::Id, line));
    }
    if let Some((_, text)) = line
        .split_once(['、', '．', '）'])
        .filter(|(number, _)| is_count(number))
    {
        return Some((Style::Number, text));
    }
    let (mark, text) = line.split_once(char::is_whitespace)?;
    let counter = mark.trim_start_matches('(').strip_suffix(['.', ')']);
    let is_letter = |it: &str| {
        it.len() == 1 && it.bytes().all(|b| b.is_ascii_lowercase()) || matches!(it, "ii" | "iii")
    };
    let is_outline = mark.contains('.') && mark.trim_end_matches('.').split('.').all(is_number);
    match mark {
        "-" | "*" | "+" | "–" | "—" | "−" => Some((Style::Dot, text)),
        "**" | "***" | "--" => Some((Style::Inner, text)),
        _ if counter.is_some_and(is_number) => Some((Style::Number, text)),
        _ if counter.is_some_and(is_letter) => Some((Style::Inner, text)),
        // "1.5 seconds" opens a sentence, and "1.5 Notes are saved" an item.
        _ if is_outline && !text.trim_start().starts_with(char::is_lowercase) => {
            Some((Style::Inner, text))
        }
        _ => None,
    }
}

fn is_number(text: &str) -> bool {
    text.is_ascii() && is_count(text)
}

fn is_count(text: &str) -> bool {
    (1..=9).contains(&text.len()) && text.chars().all(char::is_numeric)
}
