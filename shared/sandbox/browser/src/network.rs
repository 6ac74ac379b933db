//! Makes a user's requests fail or wait.

use serde_json::{Value, json};
use triyoke_action::{Effect, NetworkFault};

use crate::{
    action_error::ActionError,
    json::string,
    page::Page,
    state::{Command, State},
};

const MAX_WAITING: usize = 1000;

/// One user's network.
#[derive(Default)]
pub struct Network {
    fault: Option<NetworkFault>,
    /// For each request that waits, the command that lets it go on.
    waiting: Vec<Command>,
}

impl Network {
    /// What a new tab needs to be under it.
    pub fn commands(&self) -> Option<(&'static str, Value)> {
        self.fault.is_some().then(|| ("Fetch.enable", json!({})))
    }
}

impl State {
    /// Decides what becomes of a request that Chromium has paused.
    pub fn route(&mut self, session: &str, event: &Value) -> Option<Command> {
        let id = &event["requestId"];
        let command = |method, params| (session.to_owned(), method, params);
        let go_on = command("Fetch.continueRequest", json!({"requestId": id}));
        let Some(tab) = self.tabs.iter_mut().find(|tab| tab.session == session) else {
            return Some(go_on);
        };
        let bystander = self
            .bystanders
            .iter_mut()
            .find(|it| it.context == tab.context);
        let network = bystander.map_or(&mut self.network, |user| &mut user.network);
        let request = &event["request"];
        let from_script = ["XHR", "Fetch"].contains(&string(&event["resourceType"]));
        let hits = |it: &&NetworkFault| {
            it.hits(
                string(&request["method"]),
                string(&request["url"]),
                from_script,
            )
        };
        let Some(fault) = network.fault.as_ref().filter(hits) else {
            return Some(go_on);
        };
        tab.traffic
            .note_staged(string(&event["networkId"]), fault.effect == Effect::Wait);
        match fault.effect {
            Effect::Wait if network.waiting.len() < MAX_WAITING => {
                network.waiting.push(go_on);
                None
            }
            Effect::Wait | Effect::Fail => Some(command(
                "Fetch.failRequest",
                json!({"requestId": id, "errorReason": "ConnectionFailed"}),
            )),
            Effect::Status(status) => {
                let answer = json!({"requestId": id, "responseCode": status, "body": ""});
                Some(command("Fetch.fulfillRequest", answer))
            }
        }
    }
}

impl Page {
    /// Puts the user's tabs under `fault`, or under none. Requests that waited go on.
    pub async fn set_network(&self, fault: Option<NetworkFault>) -> Result<(), ActionError> {
        let network = Network {
            fault,
            waiting: Vec::new(),
        };
        let interception = network.commands();
        let before = std::mem::replace(&mut self.connection.state().network, network);
        for tab in &mut self.connection.state().tabs {
            tab.traffic.await_held();
        }
        for (session, method, params) in before.waiting {
            self.connection.tell(&session, method, params);
        }
        match interception {
            Some((method, params)) => self.call_own_tabs(method, params).await,
            None => Ok(()),
        }
    }
}
