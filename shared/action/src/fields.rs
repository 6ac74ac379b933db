//! Reads the fields of one action, accepting any spelling of a value whose meaning is plain.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::{
    action::{Point, Target, reference_number},
    text::quote,
};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 1000;

/// Remembers which keys were asked for, so that a stray key is refused with the list of the right
/// ones.
pub struct Fields<'a> {
    object: &'a Map<String, Value>,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn new(object: &'a Map<String, Value>) -> Self {
        Self {
            object,
            known: Vec::new(),
        }
    }

    pub fn value(&mut self, key: &'static str) -> Option<&'a Value> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.object.get(key)
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>, String> {
        self.value(key).map(|value| text(key, value)).transpose()
    }

    pub fn required(&mut self, key: &'static str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| format!("`{key}` is missing"))
    }

    /// One string or a list of them.
    pub fn texts(&mut self, key: &'static str) -> Result<Vec<String>, String> {
        match self.value(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) if items.len() > 100 => {
                Err(format!("`{key}` takes at most 100 items"))
            }
            Some(Value::Array(items)) => items.iter().map(|item| text(key, item)).collect(),
            Some(one) => Ok(vec![text(key, one)?]),
        }
    }

    pub fn flag(&mut self, key: &'static str) -> Result<Option<bool>, String> {
        let read = |value: &Value| value.as_bool().or_else(|| value.as_str()?.parse().ok());
        self.value(key)
            .map(|value| read(value).ok_or_else(|| format!("`{key}` must be true or false")))
            .transpose()
    }

    pub fn is_set(&mut self, key: &'static str) -> Result<bool, String> {
        Ok(self.flag(key)? == Some(true))
    }

    pub fn number(&mut self, key: &'static str) -> Result<Option<f64>, String> {
        self.value(key)
            .map(|value| number(value).ok_or_else(|| format!("`{key}` must be a number")))
            .transpose()
    }

    pub fn whole(
        &mut self,
        key: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, String> {
        match self.number(key)? {
            Some(n) if n < 0.0 || n.fract() != 0.0 || !range.contains(&(n as u64)) => Err(format!(
                "`{key}` must be a whole number from {} to {}",
                range.start(),
                range.end()
            )),
            found => Ok(found.map(|n| n as u64)),
        }
    }

    pub fn index(&mut self, key: &'static str) -> Result<Option<usize>, String> {
        Ok(self.whole(key, 0..=1_000_000)?.map(|n| n as usize))
    }

    /// Latitude and longitude.
    pub fn place(&mut self) -> Result<Option<(f64, f64)>, String> {
        match (self.number("latitude")?, self.number("longitude")?) {
            (None, None) => Ok(None),
            (Some(north @ -90.0..=90.0), Some(east @ -180.0..=180.0)) => Ok(Some((north, east))),
            _ => Err("`latitude` (-90 to 90) and `longitude` (-180 to 180) go together".into()),
        }
    }

    /// The target in these fields, for an action in which `text` has no other meaning.
    pub fn target(&mut self) -> Result<Option<Target>, String> {
        let text = self.label("text")?;
        self.target_with(text)
    }

    pub fn required_target(&mut self) -> Result<Target, String> {
        self.target()?
            .ok_or_else(|| "needs a target: `ref`, `role` + `name`, `text`, or `x` + `y`".into())
    }

    pub fn target_with(&mut self, text: Option<String>) -> Result<Option<Target>, String> {
        let reference = self
            .value("ref")
            .map(|value| reference_number(value).ok_or("`ref` must look like \"e12\""));
        let point = match (self.number("x")?, self.number("y")?) {
            (Some(x), Some(y)) => Some(Point { x, y }),
            (None, None) => None,
            _ => return Err("`x` and `y` go together".into()),
        };
        let target = Target {
            reference: reference.transpose()?,
            role: self.label("role")?.map(|role| role.to_lowercase()),
            name: self.label("name")?,
            within: self.label("within")?,
            nth: self.index("nth")?,
            text,
            point,
        };
        if !target.names_element() && (target.within.is_some() || target.nth.is_some()) {
            return Err(
                "`within` and `nth` narrow a `role`, `name` or `text`; give one of those".into(),
            );
        }
        Ok((target != Target::default()).then_some(target))
    }

    /// Text to look for on the page.
    pub fn label(&mut self, key: &'static str) -> Result<Option<String>, String> {
        match self.text(key)? {
            Some(label) if label.len() > MAX_NAME_BYTES => {
                Err(format!("`{key}` is over {MAX_NAME_BYTES} bytes"))
            }
            label => Ok(label.filter(|label| !label.trim().is_empty())),
        }
    }

    pub fn finish(&self) -> Result<(), String> {
        let Some(stray) = self
            .object
            .keys()
            .find(|key| *key != "do" && !self.known.contains(&key.as_str()))
        else {
            return Ok(());
        };
        let known = if self.known.is_empty() {
            "none".into()
        } else {
            self.known.join(", ")
        };
        Err(format!(
            "has no field {}; its fields are: {known}",
            quote(stray, 40)
        ))
    }
}

pub fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|n| n.abs() < 1e9)
}

fn text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => Err(format!("`{key}` is over 1 MiB")),
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("`{key}` must be a string")),
    }
}
