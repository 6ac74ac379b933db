//! Keeps text from users, models and apps short, inert and free of secrets.

use std::sync::Arc;

/// Replaces the worker's own secrets wherever they turn up.
#[derive(Clone)]
pub struct Mask {
    /// Each secret, with what is written in its place.
    secrets: Arc<[(String, String)]>,
}

impl Default for Mask {
    fn default() -> Self {
        Self::new([])
    }
}

impl Mask {
    /// Shorter values are ordinary words such as `guest`, and masking those would corrupt what
    /// agents read.
    const SHORTEST_SECRET: usize = 12;

    /// Masks the secrets that are too long to be ordinary words.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let is_long = |secret: &String| secret.len() >= Self::SHORTEST_SECRET;
        Self::of_any_length(secrets.into_iter().filter(is_long))
    }

    /// Masks short secrets too. It is for the words of a server that was sent them.
    pub fn of_any_length(secrets: impl IntoIterator<Item = String>) -> Self {
        Self {
            secrets: secrets
                .into_iter()
                .filter(|secret| !secret.is_empty())
                .map(|secret| (secret, "[masked]".to_owned()))
                .collect(),
        }
    }

    /// The same mask, writing `placeholder` where a secret was.
    pub fn with_placeholder(self, placeholder: &'static str) -> Self {
        let secrets = self.secrets.iter();
        Self {
            secrets: secrets
                .map(|(secret, _)| (secret.clone(), placeholder.to_owned()))
                .collect(),
        }
    }

    /// This mask with `more` secrets, each with its own placeholder. The longest goes first, since
    /// it may hold another.
    pub(crate) fn and(&self, more: impl Iterator<Item = (String, String)>) -> Self {
        let mut secrets: Vec<_> = self.secrets.iter().cloned().chain(more).collect();
        secrets.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self {
            secrets: secrets.into(),
        }
    }

    pub fn apply_to(&self, text: &mut String) {
        *text = self.apply(std::mem::take(text));
    }

    pub fn apply(&self, text: String) -> String {
        self.secrets
            .iter()
            .fold(text, |text, (secret, placeholder)| {
                if text.contains(secret) {
                    text.replace(secret, placeholder)
                } else {
                    text
                }
            })
    }
}

/// Without the byte order mark and the carriage returns that an editor may have added.
pub fn as_typed(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// One line of at most `max` characters, with nothing that a terminal would obey.
pub fn headline(text: &str, max: usize) -> String {
    let words = text
        .split(|c: char| c.is_whitespace() || is_active(c))
        .filter(|word| !word.is_empty());
    let mut characters = words
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = characters.by_ref().take(max).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The same lines, with nothing that a terminal would obey.
pub fn inert(text: &str) -> String {
    text.chars()
        .filter(|&c| matches!(c, '\n' | '\t') || !is_active(c))
        .collect()
}

/// At most about `max` bytes: the start and the end, with the size of the gap between them.
pub fn excerpt(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max / 2);
    let tail = text.ceil_char_boundary(text.len() - max / 2);
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}

/// A number with its noun, such as `1 check` or `2 criteria`.
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.strip_suffix("criterion")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(adjectives)) => format!("{count} {adjectives}criteria"),
        (_, None) => format!("{count} {noun}s"),
    }
}

/// Turns serde's list of every known name into the one that was probably meant.
pub fn suggest_nearest(message: &str) -> String {
    let found = ["unknown field `", "unknown variant `"]
        .iter()
        .find_map(|opening| message.split_once(opening));
    let Some((before, rest)) = found else {
        return message.to_owned();
    };
    let Some((unknown, expected)) = rest.split_once("`, expected") else {
        return message.to_owned();
    };
    let known: Vec<&str> = expected
        .lines()
        .next()
        .unwrap_or("")
        .split('`')
        .skip(1)
        .step_by(2)
        .collect();
    let padding = |is_padded: bool| if is_padded { " " } else { "" };
    let typed = [
        padding(unknown.starts_with(' ')),
        &headline(unknown, 60),
        padding(unknown.ends_with(' ')),
    ]
    .concat();
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    let Some(nearest) = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    else {
        return message.to_owned();
    };
    let place = before.lines().last().unwrap_or("");
    if message.contains("unknown field `") {
        format!("{place}unknown key `{typed}`; did you mean `{nearest}`?")
    } else {
        format!(
            "{place}unknown value `{typed}`; did you mean `{nearest}`? The choices are {}",
            known.join(", ")
        )
    }
}

/// Control characters, and the marks that reorder the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
