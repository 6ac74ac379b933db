use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::Instant;
use triyoke_connection::Backend;
use triyoke_extensions::Extensions;
use triyoke_model::Models;
use triyoke_runs::Runs;
use triyoke_store::Shelf;

use crate::{profile::Profile, settings::AgentSettings};

/// What all steps in one process share.
pub struct Services {
    pub runs: Runs,
    pub models: Models,
    /// Starts the sandboxes that have no profile, and lists and removes those of any.
    pub backend: Arc<dyn Backend>,
    pub egress: triyoke_egress::Policy,
    pub profiles: BTreeMap<String, Profile>,
    pub settings: AgentSettings,
    /// The operator's replacements for built-in prompts.
    pub prompts: BTreeMap<String, String>,
    pub extensions: Extensions,
    pub installation: String,
    /// Where set-ups are kept, unless none are.
    pub setups: Option<Shelf>,
    /// When each provider that has asked the fleet for a rest may be called again.
    pub resting: Mutex<HashMap<String, Instant>>,
}

impl Services {
    /// Notes that `provider` must not be called for a while. It never shortens a rest.
    pub fn note_rest(&self, provider: &str, rest: Duration) {
        let until = Instant::now() + rest;
        let mut resting = self.resting.lock().expect("no holder panics");
        resting
            .entry(provider.to_owned())
            .and_modify(|known| *known = until.max(*known))
            .or_insert(until);
    }

    pub(crate) fn rest_left(&self, provider: &str) -> Duration {
        let resting = self.resting.lock().expect("no holder panics");
        resting.get(provider).map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }
}
