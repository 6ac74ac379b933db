//! The one way in which a page's text enters a report.

/// `text` on one line between double quotes, cut to `limit` characters.
///
/// Nothing inside can end the quotation, start a line, or reorder what is displayed around it.
pub fn quote(text: &str, limit: usize) -> String {
    let mut quoted = String::from('"');
    let mut characters = text.chars();
    for character in characters.by_ref().take(limit) {
        match character {
            '"' | '\\' | '\n' => quoted.extend(character.escape_default()),
            _ if is_layout(character) => quoted.push(' '),
            _ => quoted.push(character),
        }
    }
    if characters.next().is_some() {
        quoted.push('…');
    }
    quoted + "\""
}

/// A role or state that a page supplied, reduced to letters so that it can stand outside quotes.
pub fn word(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_lowercase)
        .take(20)
        .collect()
}

/// JSON that a page produced, on one line and cut to `limit` characters. Anything else is quoted.
pub fn json_line(json: &str, limit: usize) -> String {
    let Ok(value) = serde_json::from_str::<serde_json::Value>(json) else {
        return quote(json, limit);
    };
    let line = value.to_string().replace(is_layout, " ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}… (cut)", &line[..end]),
        None => line,
    }
}

fn is_layout(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_text_becomes_exactly_one_bounded_string_on_one_line(
            text in r#"(?s)(.|["\\\n\r\u{2028}\u{85}]){0,40}"#,
            limit in 0..50usize,
        ) {
            let quoted = quote(&text, limit);
            prop_assert!(serde_json::from_str::<String>(&quoted)?.chars().count() <= limit + 1);
            prop_assert!(
                !quoted.contains(is_layout) && !json_line(&text, limit).contains(is_layout)
            );
        }
    }
}
