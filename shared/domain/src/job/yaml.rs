//! Refuses YAML that is well-formed, but does not mean what its author wrote.

use yaml_rust2::{
    parser::{Event, Parser},
    scanner::{Marker, TScalarStyle},
};

use super::JobError;
use crate::text::headline;

/// Keys whose values are a person's words, and keys of tables of such values.
const PROSE: [&str; 12] = [
    "prompt", "spec", "stack", "asks", "title", "markdown", "text", "story", "goal", "prompts",
    "labels", "env",
];
const COMMANDS: [&str; 4] = ["setup", "start", "tests", "shell"];
/// Keys for which no value means what an empty one does.
const MAY_BE_EMPTY: [&str; 11] = [
    "attachments",
    "env",
    "tests",
    "checks",
    "labels",
    "prompts",
    "thresholds",
    "middleware",
    "planner",
    "generator",
    "evaluator",
];

const QUOTE_IT: &str = "put the value in quotes, or on the lines after `|`";

/// A mapping or a sequence that has begun and not ended.
enum Open {
    Sequence,
    Mapping {
        keys: Vec<String>,
        awaits_value: bool,
    },
}

/// A value, with the text from its first character on.
struct Scalar<'a> {
    key: &'a str,
    is_prose: bool,
    value: &'a str,
    style: TScalarStyle,
    source: &'a str,
}

pub(super) fn check(text: &str) -> Result<(), JobError> {
    let events = events_of(text);
    let line_starts: Vec<usize> = std::iter::once(0)
        .chain(text.match_indices('\n').map(|(at, _)| at + 1))
        .collect();
    let mut open: Vec<Open> = Vec::new();
    let mut key_line = 0;
    for (event, mark) in &events {
        let refusal = |line: usize, problem: String| {
            Err(JobError(headline(&format!("line {line}: {problem}"), 400)))
        };
        if let (
            Event::Scalar(key, ..),
            Some(Open::Mapping {
                keys,
                awaits_value: awaits @ false,
            }),
        ) = (event, open.last_mut())
        {
            if keys.contains(key) {
                return refusal(
                    mark.line(),
                    format!("`{}` is given twice; keep one", headline(key, 60)),
                );
            }
            keys.push(key.clone());
            *awaits = true;
            key_line = mark.line();
            continue;
        }
        if let Event::Scalar(value, style, anchor, tag) = event {
            let path: Vec<&str> = open.iter().filter_map(Open::key).collect();
            let key = path.last().copied().unwrap_or_default();
            let is_prose = path.iter().rev().take(2).any(|key| PROSE.contains(key));
            let scalar = Scalar {
                key,
                is_prose,
                value,
                style: *style,
                source: text_from(text, &line_starts, mark),
            };
            let is_stray_anchor =
                *anchor != 0 && !events.iter().any(|(it, _)| *it == Event::Alias(*anchor));
            let is_tagged = tag
                .as_ref()
                .is_some_and(|tag| !tag.handle.starts_with("tag:") && tag.handle != "!!");
            let is_text = is_prose || COMMANDS.contains(&key);
            let problem = if is_stray_anchor || is_tagged && is_text {
                Some(format!(
                    "opens with `!` or `&`, which YAML drops; {QUOTE_IT}"
                ))
            } else {
                scalar
                    .problem()
                    .or_else(|| scalar.lost_opening(text, &line_starts, key_line, mark))
            };
            if let Some(problem) = problem {
                let line = if value.is_empty() {
                    key_line
                } else {
                    mark.line()
                };
                return refusal(line, format!("`{}` {problem}", headline(key, 60)));
            }
        }
        match event {
            Event::MappingStart(..) => open.push(Open::Mapping {
                keys: Vec::new(),
                awaits_value: false,
            }),
            Event::SequenceStart(..) => open.push(Open::Sequence),
            Event::MappingEnd | Event::SequenceEnd => _ = open.pop(),
            _ => {}
        }
        let ends_value = matches!(
            event,
            Event::Scalar(..) | Event::Alias(_) | Event::MappingEnd | Event::SequenceEnd
        );
        if let Some(Open::Mapping { awaits_value, .. }) = open.last_mut().filter(|_| ends_value) {
            *awaits_value = false;
        }
    }
    Ok(())
}

impl Open {
    fn key(&self) -> Option<&str> {
        if let Self::Mapping { keys, .. } = self {
            keys.last().map(String::as_str)
        } else {
            None
        }
    }
}

impl Scalar<'_> {
    fn problem(&self) -> Option<String> {
        let is_plain = self.style == TScalarStyle::Plain;
        if is_plain && self.value.is_empty() {
            let advice =
                "has no value; give one, in quotes if it starts with `#`, or leave the key out";
            return (!MAY_BE_EMPTY.contains(&self.key) && !self.key.is_empty())
                .then(|| advice.to_owned());
        }
        if self.key == "spec" && self.loses_line_breaks() {
            return Some(
                "loses its line breaks, and so its lists; write `spec: |` and the text below it"
                    .to_owned(),
            );
        }
        let is_command = COMMANDS.contains(&self.key);
        if !is_plain || !(self.is_prose || is_command) {
            return None;
        }
        let (written, after) = self.source.split_at(self.plain_length());
        if is_command && written.contains('\n') {
            return Some(
                "has lines that YAML joins into one command; write them on the lines after `|`"
                    .to_owned(),
            );
        }
        let comment = self.cut_off(written, after)?;
        let kept = headline(self.value, 60);
        let comment = headline(comment, 60);
        Some(format!(
            "is cut to \"{kept}\", since YAML takes \"{comment}\" for a comment; {QUOTE_IT}"
        ))
    }

    /// The comment after a plain value, if it may as well be the rest of that value.
    fn cut_off<'a>(&self, written: &str, after: &'a str) -> Option<&'a str> {
        let comment = after
            .trim_start()
            .lines()
            .next()
            .filter(|line| line.starts_with('#'))?;
        let gap = &after[..after.len() - after.trim_start().len()];
        let is_tight = comment[1..].starts_with(|c: char| !c.is_whitespace() && c != '#');
        let has_open_quote = ['"', '\'']
            .iter()
            .any(|&quote| !written.matches(quote).count().is_multiple_of(2));
        let is_cut = match gap.rsplit_once('\n') {
            // On a line of its own, it is text only if it is indented as the lines of the value
            // are.
            Some((_, margin)) => match written.rsplit_once('\n') {
                Some((_, last)) => margin.len() >= last.len() - last.trim_start().len(),
                None => is_tight && !margin.is_empty() && self.key == "prompt",
            },
            None if self.is_prose => is_tight || gap == " ",
            None => is_tight || has_open_quote,
        };
        is_cut.then_some(comment)
    }

    /// The problem of a plain text that begins on a later line than its key, after a line that
    /// opens with `#`.
    fn lost_opening(
        &self,
        text: &str,
        line_starts: &[usize],
        key_line: usize,
        mark: &Marker,
    ) -> Option<String> {
        let skipped =
            text.get(*line_starts.get(key_line)?..*line_starts.get(mark.line().checked_sub(1)?)?)?;
        let is_text = self.is_prose && self.style == TScalarStyle::Plain && !self.value.is_empty();
        let lost = skipped
            .lines()
            .find(|line| is_text && line.trim_start().starts_with('#'))?;
        Some(format!(
            "loses \"{}\", which YAML takes for a comment; {QUOTE_IT}",
            headline(lost, 60)
        ))
    }

    /// Whether a line that opens an item, a heading or a table row was joined to the one before it.
    fn loses_line_breaks(&self) -> bool {
        let opens_block = |line: &&str| {
            let mark = line.split(' ').next().unwrap_or_default();
            mark.starts_with(['|', '#'])
                || ["-", "*", "•", ".", ")"].contains(&mark.trim_start_matches(char::is_numeric))
        };
        let is_joined = |line: &str| {
            let is_kept = self.value.lines().any(|kept| kept.trim() == line);
            !is_kept && self.value.contains(&format!(" {line}"))
        };
        let lines = self
            .source
            .lines()
            .map(|line| line.trim().trim_end_matches(['"', '\'']));
        self.style != TScalarStyle::Literal && lines.filter(opens_block).any(is_joined)
    }

    /// The length of a plain value in its source, from which it differs only in white space.
    fn plain_length(&self) -> usize {
        let count = self.value.chars().filter(|c| !c.is_whitespace()).count();
        let last = self
            .source
            .char_indices()
            .filter(|(_, c)| !c.is_whitespace())
            .take(count)
            .last();
        last.map_or(0, |(at, c)| at + c.len_utf8())
    }
}

/// The parser's events. The text has been parsed before, so an error only ends the events early.
fn events_of(text: &str) -> Vec<(Event, Marker)> {
    let mut parser = Parser::new_from_str(text);
    std::iter::from_fn(|| {
        parser
            .next_token()
            .ok()
            .filter(|(event, _)| *event != Event::StreamEnd)
    })
    .collect()
}

/// The text from `mark` on.
fn text_from<'a>(text: &'a str, line_starts: &[usize], mark: &Marker) -> &'a str {
    let line = line_starts
        .get(mark.line().saturating_sub(1))
        .map_or("", |&start| &text[start..]);
    line.char_indices()
        .nth(mark.col())
        .map_or("", |(at, _)| &line[at..])
}
