//! The settings, and the service that a command acts on.

use std::{env, ops::Deref, path::Path};

use serde::Serialize;
use triyoke_broker::Broker;
use triyoke_client::{Client, RunService};
use triyoke_domain::{RunId, text::Mask};
use triyoke_runs::Runs;
use triyoke_runtime::{Node, Queues, Settings};
use triyoke_server::ServerSettings;
use triyoke_store::Store;

use crate::{
    exit::{Exit, Result},
    memo::Memo,
    reader::Reader,
    terminal,
};

#[derive(Clone)]
pub struct Context {
    pub settings: Settings,
    /// `TRIYOKE_URL`.
    pub url: Option<String>,
    pub json: bool,
}

/// Where changes to runs go.
pub enum Service {
    Server(Client),
    Store(Box<Node>),
}

impl Context {
    pub fn load(config: Option<&Path>, json: bool) -> Result<Self> {
        let url = env::var("TRIYOKE_URL")
            .ok()
            .filter(|url| !url.trim().is_empty());
        let settings = Settings::load(config)?;
        settings.server::<ServerSettings>()?;
        Ok(Self {
            settings,
            url,
            json,
        })
    }

    /// Whether other processes work on the runs.
    pub fn has_workers(&self) -> bool {
        self.url.is_some() || self.settings.broker.amqp_url.is_some()
    }

    /// Whether the settings lead to any runs but those in this machine's own store.
    pub fn is_shared(&self) -> bool {
        self.has_workers() || self.settings.store.redis_url.is_some()
    }

    /// The same settings without the server, Redis and RabbitMQ.
    pub fn on_this_machine(mut self) -> Self {
        let store = &mut self.settings.store;
        if store.redis_url.take().is_some() {
            store.sentinel = None;
            store.blobs = None;
        }
        self.url = None;
        self.settings.broker.amqp_url = None;
        self
    }

    /// The context in which to look for a run. One that a command kept out of the configured
    /// service is found on this machine all the same.
    pub fn for_run(self, id: &RunId) -> Result<Self> {
        let kept_local =
            self.is_shared() && Memo::load(&self.settings, id)?.is_some_and(|memo| memo.kept_local);
        Ok(if kept_local {
            self.on_this_machine()
        } else {
            self
        })
    }

    /// A reader, for commands that change nothing. It needs no broker, engine or key.
    pub async fn reader(&self) -> Result<Reader> {
        if let Some(client) = self.client()? {
            return Ok(Reader::Server(client));
        }
        let Settings {
            store,
            policy,
            lease,
            ..
        } = &self.settings;
        Ok(Reader::Store(Runs::new(
            Store::open(store).await?,
            Broker::local(),
            policy.clone(),
            *lease,
            Mask::default(),
        )))
    }

    pub async fn service(&self) -> Result<Service> {
        if let Some(client) = self.client()? {
            return Ok(Service::Server(client));
        }
        let queues = if self.has_workers() {
            Queues::Broker
        } else {
            Queues::BySweep
        };
        Ok(Service::Store(Box::new(
            Node::connect(self.settings.clone(), queues).await?,
        )))
    }

    pub fn client(&self) -> Result<Option<Client>> {
        let token = self.settings.server::<ServerSettings>()?.token;
        Ok(self
            .url
            .as_ref()
            .map(|url| Client::new(url.trim(), token.as_ref()))
            .transpose()?)
    }

    /// Prints a command's result, as `value` for programs or as `text` for people.
    pub fn answer(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result {
        if self.json {
            terminal::say_json(value)
        } else {
            terminal::say(text())
        }
        .map(|()| Exit::Success)
    }
}

impl Deref for Service {
    type Target = dyn RunService;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Server(client) => client,
            Self::Store(node) => node.runs(),
        }
    }
}
