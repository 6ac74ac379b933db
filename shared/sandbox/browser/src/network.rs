//! Makes a user's requests fail or wait.

use serde_json::{Value, json};
use triyoke_action::{Effect, NetworkFault};

use crate::{
    action_error::ActionError,
    json::string,
    login::Login,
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
    pub login: Option<Login>,
}

impl Network {
    /// What a tab needs to be under it.
    pub fn commands(&self) -> Option<(&'static str, Value)> {
        (self.fault.is_some() || self.login.is_some()).then(|| self.interception())
    }

    /// The command that has requests paused for `route`.
    pub fn interception(&self) -> (&'static str, Value) {
        (
            "Fetch.enable",
            json!({"handleAuthRequests": self.login.is_some()}),
        )
    }
}

impl State {
    /// The browser context of a tab or a worker.
    pub fn context_of(&self, session: &str) -> Option<String> {
        let tabs = self.tabs.iter().map(|it| (&it.session, &it.context));
        let workers = self.workers.iter().map(|it| (&it.session, &it.context));
        let found = tabs.chain(workers).find(|(its, _)| *its == session);
        found.map(|(_, context)| context.clone())
    }

    /// Decides what becomes of a request that Chromium has paused.
    pub fn route(&mut self, session: &str, event: &Value) -> Option<Command> {
        let id = &event["requestId"];
        let command = |method, params| (session.to_owned(), method, params);
        let go_on = command("Fetch.continueRequest", json!({"requestId": id}));
        let Some(context) = self.context_of(session) else {
            return Some(go_on);
        };
        let Some(fault) = self.network_of(&context).fault.clone() else {
            return Some(go_on);
        };
        let request = &event["request"];
        let url = string(&request["url"]);
        let mut network_id = string(&event["networkId"]).to_owned();
        let mut from_script = ["XHR", "Fetch"].contains(&string(&event["resourceType"]));
        let mut tab = self.tabs.iter().position(|tab| tab.session == session);
        // All that a service worker passes on looks like a script's request, so the page's own counts.
        if tab.is_none() {
            let tabs = self.tabs.iter().enumerate();
            let mut own = tabs.filter(|(_, tab)| tab.context == context);
            if let Some((at, asked)) =
                own.find_map(|(at, it)| Some((at, it.traffic.asking_for(url)?)))
            {
                tab = Some(at);
                (network_id, from_script) = asked;
            }
        }
        if !fault.hits(string(&request["method"]), url, from_script) {
            return Some(go_on);
        }
        if let Some(at) = tab {
            let is_held = fault.effect == Effect::Wait;
            self.tabs[at].traffic.note_staged(&network_id, is_held);
        }
        let network = self.network_of(&context);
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
    /// Puts the user's tabs and workers under `fault`, or under none. Requests that waited go on.
    pub async fn set_network(&self, fault: Option<NetworkFault>) -> Result<(), ActionError> {
        let waiting = {
            let state = &mut *self.connection.state();
            state.network.fault = fault;
            for tab in state
                .tabs
                .iter_mut()
                .filter(|it| it.context == state.context)
            {
                tab.traffic.await_held();
            }
            std::mem::take(&mut state.network.waiting)
        };
        for (session, method, params) in waiting {
            self.connection.tell(&session, method, params);
        }
        self.intercept().await
    }

    /// Has Chromium pause the user's requests, if their network needs that.
    pub async fn intercept(&self) -> Result<(), ActionError> {
        let Some((method, params)) = self.connection.state().network.commands() else {
            return Ok(());
        };
        self.update_workers().await;
        self.call_own_tabs(method, params).await
    }
}
