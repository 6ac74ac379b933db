//! What an `expect` asserts.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::{Target, fields::Fields, parse::duration};

/// Everything that is given must hold at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Expectation {
    pub target: Option<Target>,
    pub traits: Traits,
    pub count: Option<usize>,
    pub absent: bool,
    /// Texts that are read in this order: among the target's matches, or else on the page.
    pub order: Vec<String>,
    pub url: Option<String>,
    /// The page needs no scrolling sideways.
    pub fits: bool,
    pub download: Option<Download>,
    pub js: Option<String>,
    pub patience: Duration,
}

/// What an expected element must be like.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Traits {
    pub text: Option<String>,
    pub value: Option<String>,
    pub checked: Option<bool>,
    pub disabled: Option<bool>,
    pub focused: Option<bool>,
    /// Of its text, as a CSS colour.
    pub color: Option<String>,
    /// What is painted behind its text, as a CSS colour.
    pub background: Option<String>,
}

/// What the newest download must be like.
#[derive(Debug, Clone, PartialEq)]
pub struct Download {
    /// A part of its name. Empty if any will do.
    pub name: String,
    /// A part of its contents.
    pub text: Option<String>,
}

impl Expectation {
    pub(crate) fn read(fields: &mut Fields) -> Result<Self, String> {
        let download = download(fields)?;
        // Beside a ref, role or name, `text` is what that element must say. Alone, it finds the
        // element.
        let describes = ["ref", "role", "name"]
            .into_iter()
            .any(|key| fields.value(key).is_some());
        let text = fields.label("text")?.filter(|_| download.is_none());
        let (finds, says) = if describes {
            (None, text)
        } else {
            (text, None)
        };
        let target = fields.target_with(finds)?;
        if target.as_ref().is_some_and(|target| target.point.is_some()) {
            return Err("takes no `x` and `y`; name the element".into());
        }
        if fields.flag("fits")? == Some(false) {
            return Err("`fits` can only be true".into());
        }
        let expectation = Self {
            target,
            traits: Traits {
                text: says,
                value: fields.text("value")?,
                checked: fields.flag("checked")?,
                disabled: fields.flag("disabled")?,
                focused: fields.flag("focused")?,
                color: fields.label("color")?,
                background: fields.label("background")?,
            },
            count: fields.index("count")?,
            absent: fields.is_set("absent")? || fields.flag("visible")? == Some(false),
            order: fields.texts("order")?,
            url: fields.label("url")?,
            fits: fields.is_set("fits")?,
            download,
            js: fields.text("js")?,
            patience: duration(fields, 3000)?,
        };
        expectation.check().map(|()| expectation)
    }

    fn check(&self) -> Result<(), String> {
        if self.order.len() == 1 || self.order.iter().any(|text| text.trim().is_empty()) {
            return Err("`order` must list two or more texts".into());
        }
        let is_about_element =
            self.traits != Traits::default() || self.count.is_some() || self.absent;
        let is_about_page = !self.order.is_empty()
            || self.url.is_some()
            || self.fits
            || self.download.is_some()
            || self.js.is_some();
        if self.target.is_none() && (is_about_element || !is_about_page) {
            let others = "`order`, `url`, `fits`, `download` or `js`";
            return Err(format!(
                "needs `text`, `role` + `name` or `ref`; or, with no other condition, {others}"
            ));
        }
        Ok(())
    }
}

fn download(fields: &mut Fields) -> Result<Option<Download>, String> {
    let name = match fields.value("download") {
        None => return Ok(None),
        Some(Value::Bool(true)) => String::new(),
        Some(_) => fields.required("download")?,
    };
    let text = fields.text("text")?.or(fields.text("content")?);
    Ok(Some(Download { name, text }))
}
