//! Key names and the events that a US keyboard sends for them.

use serde_json::{Value, json};

use crate::text::quote;

const SHIFT: u8 = 8;
const MAX_CHORD: usize = 8;
/// Name, virtual key code, and other names for the key.
const NAMED: [(&str, u32, &[&str]); 18] = [
    ("Enter", 13, &["return"]),
    ("Tab", 9, &[]),
    ("Escape", 27, &["esc"]),
    ("Backspace", 8, &[]),
    ("Delete", 46, &["del"]),
    ("Insert", 45, &[]),
    ("ArrowLeft", 37, &["left"]),
    ("ArrowUp", 38, &["up"]),
    ("ArrowRight", 39, &["right"]),
    ("ArrowDown", 40, &["down"]),
    ("Home", 36, &[]),
    ("End", 35, &[]),
    ("PageUp", 33, &[]),
    ("PageDown", 34, &[]),
    ("Shift", 16, &[]),
    ("Control", 17, &["ctrl", "controlormeta"]),
    ("Alt", 18, &["option"]),
    ("Meta", 91, &["cmd", "command"]),
];
/// Character, character with Shift, key position, and virtual key code.
const PUNCTUATION: [(char, char, &str, u32); 12] = [
    (' ', ' ', "Space", 32),
    (';', ':', "Semicolon", 186),
    ('=', '+', "Equal", 187),
    (',', '<', "Comma", 188),
    ('-', '_', "Minus", 189),
    ('.', '>', "Period", 190),
    ('/', '?', "Slash", 191),
    ('`', '~', "Backquote", 192),
    ('[', '{', "BracketLeft", 219),
    ('\\', '|', "Backslash", 220),
    (']', '}', "BracketRight", 221),
    ('\'', '"', "Quote", 222),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    name: String,
    position: String,
    number: u32,
    text: String,
}

/// The keys of a chord such as `Control+Shift+z`, in the order in which they go down.
pub fn chord(text: &str) -> Result<Vec<Key>, String> {
    let (names, plus) = match text.strip_suffix('+') {
        Some(rest) if rest.is_empty() || rest.ends_with('+') => (rest, Some(Key::typing('+'))),
        _ => (text, None),
    };
    let named = names
        .split('+')
        .filter(|name| !name.is_empty())
        .map(Key::named);
    let mut keys: Vec<Key> = named
        .chain(plus.map(Ok))
        .take(MAX_CHORD + 1)
        .collect::<Result<_, _>>()?;
    if keys.is_empty() || keys.len() > MAX_CHORD {
        return Err(format!(
            "`key` must name 1 to {MAX_CHORD} keys, such as \"Enter\" or \"Control+z\""
        ));
    }
    // People write Control+Z for the key that a page sees as "z"; only Shift makes it a capital.
    let held = mask(&keys);
    for key in keys
        .iter_mut()
        .filter(|key| held != 0 && key.position.starts_with("Key"))
    {
        key.name = if held & SHIFT == 0 {
            key.name.to_lowercase()
        } else {
            key.name.to_uppercase()
        };
        key.text.clone_from(&key.name);
    }
    Ok(keys)
}

pub fn modifiers(names: &[String]) -> Result<u8, String> {
    let keys = if names.is_empty() {
        Vec::new()
    } else {
        chord(&names.join("+"))?
    };
    if keys.iter().any(|key| key.modifier() == 0) {
        return Err("`modifiers` are Shift, Control, Alt and Meta".into());
    }
    Ok(mask(&keys))
}

/// The names of the modifiers in a mask.
pub fn modifier_names(mask: u8) -> Vec<&'static str> {
    let bits = [(2, "Control"), (1, "Alt"), (4, "Meta"), (SHIFT, "Shift")];
    let held = bits.into_iter().filter(|(bit, _)| mask & bit != 0);
    held.map(|(_, name)| name).collect()
}

/// The parameters of the key events that press `keys` in order, and of those that release them.
pub fn strokes(keys: &[Key]) -> (Vec<Value>, Vec<Value>) {
    let down = (0..keys.len()).map(|at| keys[at].event(true, mask(&keys[..=at])));
    let up = (0..keys.len())
        .rev()
        .map(|at| keys[at].event(false, mask(&keys[..at])));
    (down.collect(), up.collect())
}

fn mask(keys: &[Key]) -> u8 {
    keys.iter().fold(0, |mask, key| mask | key.modifier())
}

impl Key {
    /// Such as `Enter`, `Space` or `z`.
    pub fn name(&self) -> &str {
        if self.name == " " {
            "Space"
        } else {
            &self.name
        }
    }

    /// The key that types `character`.
    pub fn typing(character: char) -> Self {
        let upper = character.to_ascii_uppercase();
        let (position, number) = match character {
            '\n' => {
                return Self {
                    name: "Enter".into(),
                    position: "Enter".into(),
                    number: 13,
                    text: "\r".into(),
                };
            }
            'a'..='z' | 'A'..='Z' => (format!("Key{upper}"), upper as u32),
            '0'..='9' => (format!("Digit{character}"), character as u32),
            _ => PUNCTUATION
                .iter()
                .find(|(plain, shifted, ..)| [plain, shifted].contains(&&character))
                .map_or((String::new(), 0), |(.., position, number)| {
                    (position.to_string(), *number)
                }),
        };
        Self {
            name: character.into(),
            position,
            number,
            text: character.into(),
        }
    }

    /// The parameters of the event that lets it go.
    pub fn release(&self) -> Value {
        self.event(false, 0)
    }

    pub fn moves_focus(&self) -> bool {
        self.name == "Tab"
    }

    fn named(given: &str) -> Result<Self, String> {
        let lower = given.trim().to_lowercase();
        let short = lower
            .strip_prefix("key")
            .or(lower.strip_prefix("digit"))
            .unwrap_or(given.trim());
        if let Ok(character) = given.parse().or(short.parse()) {
            return Ok(Self::typing(character));
        }
        let silent = |name: String, position, number| Self {
            name,
            position,
            number,
            text: String::new(),
        };
        if let Some(n @ 1..=12) = lower.strip_prefix('f').and_then(|n| n.parse::<u32>().ok()) {
            return Ok(silent(format!("F{n}"), format!("F{n}"), 111 + n));
        }
        match NAMED.iter().find(|(name, _, others)| {
            name.eq_ignore_ascii_case(&lower) || others.contains(&&*lower)
        }) {
            Some(("Enter", ..)) => Ok(Self::typing('\n')),
            Some((name, number @ (16..=18 | 91), _)) => {
                Ok(silent(name.to_string(), format!("{name}Left"), *number))
            }
            Some((name, number, _)) => Ok(silent(name.to_string(), name.to_string(), *number)),
            None if lower == "space" => Ok(Self::typing(' ')),
            None => Err(format!(
                "does not know the key {}; use one character, Space, F1 to F12, {}",
                quote(given, 40),
                NAMED.map(|(name, ..)| name).join(", ")
            )),
        }
    }

    fn modifier(&self) -> u8 {
        ["Alt", "Control", "Meta", "Shift"]
            .iter()
            .position(|name| *name == self.name)
            .map_or(0, |bit| 1 << bit)
    }

    fn event(&self, down: bool, modifiers: u8) -> Value {
        let text = if down && modifiers & !SHIFT == 0 {
            self.text.as_str()
        } else {
            ""
        };
        let kind = match (down, text) {
            (false, _) => "keyUp",
            (true, "") => "rawKeyDown",
            (true, _) => "keyDown",
        };
        json!({
            "type": kind,
            "key": self.name,
            "code": self.position,
            "windowsVirtualKeyCode": self.number,
            "text": text,
            "modifiers": modifiers,
        })
    }
}
