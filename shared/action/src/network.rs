//! What a `network` action does to the requests of a user's pages.

use crate::{fields::Fields, text::quote};

#[derive(Debug, Clone, PartialEq)]
pub struct NetworkFault {
    pub effect: Effect,
    /// A part of the addresses that it hits. Without one, it hits all that scripts and forms send.
    pub url: Option<String>,
    /// In capitals.
    pub method: Option<String>,
}

/// Under each of these, the request does not reach the app.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Fail,
    /// It is answered with this status.
    Status(u16),
    /// It waits until the next `network` action.
    Wait,
}

impl NetworkFault {
    /// Whether it hits a request. One that is `from_script` came from `fetch` or `XMLHttpRequest`.
    pub fn hits(&self, method: &str, url: &str, from_script: bool) -> bool {
        let is_meant = match &self.url {
            Some(part) => url.contains(part),
            None => from_script || method != "GET",
        };
        // Nothing can be done on a page while its successor is awaited.
        let can_take_effect = from_script || self.effect != Effect::Wait;
        is_meant && can_take_effect && self.method.as_ref().is_none_or(|it| it == method)
    }

    pub(crate) fn read(fields: &mut Fields) -> Result<Option<Self>, String> {
        let requests = fields.label("requests")?.map(|it| it.to_lowercase());
        let status = fields.whole("status", 400..=599)?;
        let url = fields.label("url")?;
        let method = fields.label("method")?.map(|it| it.to_uppercase());
        if method
            .as_ref()
            .is_some_and(|it| !it.bytes().all(|b| b.is_ascii_uppercase()))
        {
            return Err("`method` must be a word such as POST".into());
        }
        let effect =
            match (requests.as_deref(), status) {
                (Some("ok"), None) => return Ok(None),
                (Some("fail") | None, Some(status)) => Effect::Status(status as u16),
                (Some("fail"), None) => Effect::Fail,
                (Some("wait"), None) => Effect::Wait,
                _ => return Err(
                    r#"needs `requests`: "fail" (with a `status`, if you like), "wait" or "ok""#
                        .into(),
                ),
            };
        Ok(Some(Self {
            effect,
            url,
            method,
        }))
    }

    pub(crate) fn words(&self) -> String {
        let method = self.method.iter().map(|it| format!("{it} "));
        let url = self.url.iter().map(|it| format!(" to {}", quote(it, 200)));
        let effect = match self.effect {
            Effect::Fail => "fail".to_owned(),
            Effect::Status(status) => format!("fail with status {status}"),
            Effect::Wait => "wait".to_owned(),
        };
        format!(
            "Make the page's {}requests{} {effect}",
            method.collect::<String>(),
            url.collect::<String>()
        )
    }
}
