//! Read access to runs, through a server or on the store.

use std::ops::Deref;

use triyoke_client::{Client, RunService};
use triyoke_runs::Runs;

/// Where runs are read from.
#[derive(Clone)]
pub enum Reader {
    Server(Client),
    Store(Runs),
}

impl Deref for Reader {
    type Target = dyn RunService;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Server(client) => client,
            Self::Store(runs) => runs,
        }
    }
}
