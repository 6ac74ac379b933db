//! HTTP authentication: the name and the password that a desktop browser would ask for.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use crate::{
    json::string,
    state::{Command, State},
};

const MAX_ANSWERED: usize = 100;

pub struct Login {
    origin: String,
    name: String,
    password: String,
    /// The newest requests that got it. One that asks again was refused.
    answered: VecDeque<String>,
}

impl Login {
    /// Takes the login out of `url`, since a page that has one in its address cannot `fetch`.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = Self {
            origin: url.origin().ascii_serialization(),
            name: decoded(url.username()),
            password: decoded(url.password().unwrap_or_default()),
            answered: VecDeque::new(),
        };
        url.set_username("").and(url.set_password(None)).ok()?;
        (!login.name.is_empty() || !login.password.is_empty()).then_some(login)
    }

    fn answer(&mut self, event: &Value) -> Option<Value> {
        let id = string(&event["requestId"]).to_owned();
        if event["authChallenge"]["origin"] != self.origin.as_str() || self.answered.contains(&id) {
            return None;
        }
        self.answered.push_front(id);
        self.answered.truncate(MAX_ANSWERED);
        Some(json!({
            "response": "ProvideCredentials",
            "username": self.name,
            "password": self.password,
        }))
    }
}

impl State {
    /// Answers a server that asks for a login.
    pub fn authenticate(&mut self, session: &str, event: &Value) -> Command {
        let answer = self
            .context_of(session)
            .and_then(|context| self.network_of(&context).login.as_mut()?.answer(event))
            .unwrap_or_else(|| json!({"response": "CancelAuth"}));
        let params = json!({"requestId": event["requestId"], "authChallengeResponse": answer});
        (session.into(), "Fetch.continueWithAuth", params)
    }
}
