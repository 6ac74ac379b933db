//! The only ways in which text enters TypeScript.

use triyoke_action::Point;
use triyoke_domain::text::headline;

const LONGEST_COMMENT: usize = 2000;

/// A string literal on one line, in whichever quotes need fewer escapes.
pub fn string(text: &str) -> String {
    let has_more_double = text.matches('"').count() > text.matches('\'').count();
    let quote = if has_more_double { '\'' } else { '"' };
    let mut literal = String::from(quote);
    for character in text.chars() {
        match character {
            '\n' => literal += "\\n",
            '\\' => literal += "\\\\",
            _ if character == quote => literal.extend(['\\', quote]),
            _ if is_unseen(character) => literal += &format!("\\u{:04x}", character as u32),
            _ => literal.push(character),
        }
    }
    literal.push(quote);
    literal
}

/// A text of an action, in which `${NAME}` may stand for a value.
pub fn filled(text: &str) -> String {
    if text.contains("${") {
        format!("filled({})", string(text))
    } else {
        string(text)
    }
}

pub fn strings(texts: &[impl AsRef<str>]) -> String {
    list(texts.iter().map(|text| filled(text.as_ref())))
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// A comment of one line. `label` keeps the text from being read as a directive.
pub fn comment(label: &str, text: &str) -> String {
    format!("// {label}: {}", headline(text, LONGEST_COMMENT))
}

pub fn point(Point { x, y }: &Point) -> String {
    format!("{{ x: {x}, y: {y} }}")
}

/// A key, and its value as TypeScript if it has one.
pub type Field = (&'static str, Option<String>);

pub fn text_field(key: &'static str, text: &Option<String>) -> Field {
    (key, text.as_deref().map(filled))
}

pub fn plain_field(key: &'static str, value: Option<impl ToString>) -> Field {
    (key, value.map(|value| value.to_string()))
}

/// An object of those `fields` that have a value, if any has.
pub fn object(fields: impl IntoIterator<Item = Field>) -> Option<String> {
    let field = |(key, value): Field| Some(format!("{key}: {}", value?));
    let fields: Vec<String> = fields.into_iter().filter_map(field).collect();
    (!fields.is_empty()).then(|| format!("{{ {} }}", fields.join(", ")))
}

/// A call with those `arguments` that are given.
pub fn call<const N: usize>(function: &str, arguments: [Option<String>; N]) -> String {
    let arguments: Vec<String> = arguments.into_iter().flatten().collect();
    format!("{function}({})", arguments.join(", "))
}

/// Whether it would end the line, or hide or reorder what a reader sees.
fn is_unseen(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The text of a literal, or none if it ends early or late.
    fn read(literal: &str) -> Option<String> {
        let mut characters = literal.chars();
        let quote = characters.next()?;
        let mut text = String::new();
        loop {
            text.push(match characters.next()? {
                end if end == quote => return characters.next().is_none().then_some(text),
                '\\' => match characters.next()? {
                    'n' => '\n',
                    'u' => {
                        let digits: String = characters.by_ref().take(4).collect();
                        char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                    }
                    escaped => escaped,
                },
                plain => plain,
            });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_text_stays_inside_its_literal_or_its_comment(
            text in r#"(?s)(.|["'`\\\n\r\u{2028}\u{2029}\u{202e}]){0,40}"#,
        ) {
            let ends_line = ['\n', '\r', '\u{2028}', '\u{2029}'];
            prop_assert_eq!(read(&string(&text)), Some(text.clone()));
            prop_assert!(!string(&text).contains(ends_line));
            prop_assert!(!comment("Note", &text).contains(ends_line));
        }
    }
}
