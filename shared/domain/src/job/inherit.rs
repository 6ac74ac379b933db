//! What a job that continues a run takes over from it.

use serde_json::json;

use super::{Deliver, Job, JobError, REPLAYED_MODEL, RoleOptions};
use crate::{Caps, RunId};

impl Job {
    /// Those of the inherited keys that some modes have no use for.
    pub(super) const INHERITED_KEYS: [&str; 6] = [
        "planner",
        "generator",
        "evaluator",
        "tests",
        "max_rounds",
        "ref",
    ];

    /// The run whose choices this job takes over.
    pub fn inherits_from(&self) -> Option<&RunId> {
        self.continues
            .as_ref()
            .filter(|_| self.inherit != Some(false))
    }

    /// This job with the models, caps, tests, labels, commands, delivery and surroundings of the
    /// `earlier` one, where it names none. `caps` are those that the earlier run ended with. The request itself is
    /// never inherited.
    pub fn inheriting(mut self, earlier: Job, caps: Caps) -> Result<Job, JobError> {
        let own = json!(self);
        let old = json!(earlier);
        if let Some(unused) = self
            .unused_keys()
            .into_iter()
            .find(|unused| own[unused.key] != old[unused.key])
        {
            return Err(unused.into());
        }
        if self.deliver.is_none() && self.mode.builds() {
            let remote = earlier.delivery_remote().map(str::to_owned);
            self.deliver = earlier
                .deliver
                .clone()
                .map(|deliver| Deliver { remote, ..deliver });
        }
        // A pull request that names no base is for the branch that the first run started from.
        self.git_ref = earlier.git_ref.clone();

        // A `model` of its own stands for all roles.
        let keeps_models = self.model.is_none() && earlier.model.as_deref() != Some(REPLAYED_MODEL);
        self.model = self
            .model
            .or(earlier.model.clone().filter(|_| keeps_models));
        self.planner
            .fill_from(earlier.planner.clone(), keeps_models);
        self.generator
            .fill_from(earlier.generator.clone(), keeps_models);
        self.evaluator
            .fill_from(earlier.evaluator.clone(), keeps_models);

        self.max_usd = self.max_usd.or(Some(caps.usd.dollars()));
        self.max_tokens = self.max_tokens.or(caps.tokens);
        self.max_time = self.max_time.or(caps.time);
        self.max_rounds = self.max_rounds.or(earlier.max_rounds);
        self.max_parallel = self.max_parallel.or(earlier.max_parallel);

        self.labels = earlier
            .labels
            .clone()
            .into_iter()
            .chain(self.labels)
            .collect();
        if self.mode.builds() {
            self.app = self.app.or(earlier.app.clone());
        }
        Ok(self.running_as(earlier))
    }

    /// This job, with what the app needs to run as it did for the `earlier` one.
    pub fn running_as(mut self, earlier: Job) -> Job {
        self.setup = self.setup.or(earlier.setup);
        self.start = self.start.or(earlier.start);
        self.url = self.url.or(earlier.url);
        if self.tests.is_empty() {
            self.tests = earlier.tests;
        }
        self.workdir = self.workdir.or(earlier.workdir);
        self.profile = self.profile.or(earlier.profile);
        self.env = earlier.env.into_iter().chain(self.env).collect();
        self.ai_features |= earlier.ai_features;
        self
    }
}

impl RoleOptions {
    fn fill_from(&mut self, earlier: RoleOptions, with_models: bool) {
        if with_models {
            self.model = self.model.take().or(earlier.model);
            self.fallback_model = self.fallback_model.take().or(earlier.fallback_model);
        }
        self.effort = self.effort.or(earlier.effort);
        self.mcp = self.mcp.take().or(earlier.mcp);
        if self.context == Default::default() {
            self.context = earlier.context;
        }
    }
}
