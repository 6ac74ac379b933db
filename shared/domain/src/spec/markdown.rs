//! Cuts a spec into its blocks, with a Markdown parser.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{
    block::{Block, Kind},
    markup::Markup,
    words::ends_sentence,
};

/// The spec's blocks, in order. With `only_lists`, no line is taken for a label, a table or a
/// scenario.
pub(super) fn blocks_of(spec: &str, only_lists: bool) -> Vec<Block> {
    let lines: Vec<&str> = spec.split('\n').collect();
    let Markup {
        lines: plain,
        mut blocks,
    } = Markup::of(&lines, only_lists);
    let markdown = plain.join("\n");
    let line_ends: Vec<usize> = markdown.match_indices('\n').map(|(at, _)| at).collect();
    let mut events = Parser::new(&markdown).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        if matches!(tag, Tag::List(_) | Tag::BlockQuote(_)) {
            continue;
        }
        let source = markdown[range.clone()].trim_end();
        let start = range.start + source.len() - source.trim_start().len();
        let first = line_ends.partition_point(|&end| end < start);
        let source = source.trim_start();
        let inner_words =
            words_until_end(&mut events.by_ref().map(|(event, _)| event), tag.to_end());
        let mut add = |kind, text: &str, offset| {
            if !text.trim().is_empty() {
                blocks.push(Block {
                    line: first + offset + 1,
                    kind,
                    text: text.trim().to_owned(),
                });
            }
        };
        match tag {
            Tag::Heading { level, .. } => add(
                Kind::Heading {
                    level: level as usize,
                },
                &inner_words,
                0,
            ),
            Tag::Item => add(Kind::Item, &item_text(source, &lines[first + 1..]), 0),
            Tag::CodeBlock(kind) if kind.is_fenced() => add(Kind::Code, source, 0),
            Tag::HtmlBlock if has_text(source) => add(Kind::Html, source, 0),
            Tag::Paragraph if source.starts_with("![") && source.ends_with(')') => {
                add(Kind::Code, source, 0)
            }
            Tag::Paragraph if is_one_sentence_a_line(source) => {
                for (offset, line) in source.lines().enumerate() {
                    add(Kind::Paragraph, line, offset);
                }
            }
            Tag::Paragraph | Tag::CodeBlock(_) => add(Kind::Paragraph, source, 0),
            _ => {}
        }
    }
    blocks.sort_by_key(|block| block.line);
    blocks
}

/// Takes the events of one element, and returns its words without their markup.
fn words_until_end<'a>(events: &mut impl Iterator<Item = Event<'a>>, end: TagEnd) -> String {
    let mut words = String::new();
    let mut depth = 0;
    for event in events {
        match event {
            Event::Start(tag) if tag.to_end() == end => depth += 1,
            Event::End(tag) if tag == end && depth == 0 => break,
            Event::End(tag) if tag == end => depth -= 1,
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => words += &text,
            Event::SoftBreak => words.push(' '),
            _ => {}
        }
    }
    words
}

/// The item without its marker and its tick box. What is nested in it is taken as it was `written`.
fn item_text(item: &str, written: &[&str]) -> String {
    let mut lines = item.split('\n');
    let opening = lines.next().unwrap_or_default();
    let nested = lines.zip(written).map(|(_, line)| *line);
    let item = std::iter::once(opening)
        .chain(nested)
        .collect::<Vec<_>>()
        .join("\n");
    let text = item
        .split_once(char::is_whitespace)
        .map_or("", |(_, rest)| rest.trim());
    ["[ ]", "[x]", "[X]"]
        .iter()
        .find_map(|tick| text.strip_prefix(tick))
        .unwrap_or(text)
        .to_owned()
}

/// Whether each line is a sentence, as when a word processor pastes paragraphs with no empty line
/// between them.
fn is_one_sentence_a_line(paragraph: &str) -> bool {
    paragraph
        .lines()
        .all(|line| ends_sentence(line) && !line.trim_start().starts_with(char::is_lowercase))
}

/// Whether anything stands outside the tags and comments.
fn has_text(html: &str) -> bool {
    let uncommented = html
        .split("<!--")
        .enumerate()
        .map(|(index, part)| match index {
            0 => part,
            _ => part.split_once("-->").map_or("", |(_, after)| after),
        });
    let html: String = uncommented.collect();
    html.split('<')
        .map(|part| part.split_once('>').map_or(part, |(_, text)| text))
        .any(|text| !text.trim().is_empty())
}
