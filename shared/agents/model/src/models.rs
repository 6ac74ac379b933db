//! From a model's name to its client.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use secrecy::ExposeSecret;

use crate::{
    Model, ModelInfo, ModelOverrides, ModelSettings, SetupError,
    catalog::Limits,
    provider::{BUILT_IN, Provider},
    stream::Timeouts,
};

/// Every provider that the operator allows. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Models {
    providers: BTreeMap<String, Arc<Provider>>,
    overrides: Arc<BTreeMap<String, ModelOverrides>>,
    /// What providers have said of their models, by `provider/name`.
    stated: Arc<Mutex<HashMap<String, Limits>>>,
    timeouts: Timeouts,
}

impl Models {
    /// `env` looks up an environment variable.
    pub fn new(
        settings: &ModelSettings,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let env = |name: &str| {
            env(name)
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let timeouts = Timeouts {
            idle: settings.idle_timeout,
            ping: settings.ping_timeout,
            overall: settings.deadline,
        };
        if [timeouts.idle, timeouts.ping, timeouts.overall].contains(&Duration::ZERO) {
            return Err(SetupError::Timeouts);
        }
        let mut providers = BTreeMap::new();
        for name in BUILT_IN
            .iter()
            .map(|entry| entry.name)
            .chain(settings.providers.keys().map(String::as_str))
        {
            let given = settings.providers.get(name).cloned().unwrap_or_default();
            providers.insert(name.to_owned(), Arc::new(Provider::new(name, given, &env)?));
        }
        // Settings files and variables do not keep the case of their keys.
        let overrides = settings
            .overrides
            .iter()
            .map(|(id, facts)| (id.to_lowercase(), facts.clone()))
            .collect();
        let models = Self {
            providers,
            overrides: Arc::new(overrides),
            stated: Arc::default(),
            timeouts,
        };
        for (id, facts) in &settings.overrides {
            models.describe(id)?;
            if facts.price.is_some_and(|price| !price.is_valid())
                || [facts.window, facts.max_output].contains(&Some(0))
            {
                return Err(SetupError::Overrides(id.clone()));
            }
        }
        Ok(models)
    }

    /// The client for `provider/name`. Nothing is sent.
    pub fn get(&self, id: &str) -> Result<Model, SetupError> {
        let info = self.describe(id)?;
        let provider = &self.providers[&info.provider];
        let variable = provider.key_env.clone();
        match &provider.key {
            None if provider.needs_key => {
                return Err(SetupError::MissingKey {
                    provider: info.provider,
                    variable,
                });
            }
            Some(key)
                if !key
                    .expose_secret()
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic()) =>
            {
                return Err(SetupError::BadKey(variable));
            }
            _ => {}
        }
        let base = provider
            .base()
            .ok_or_else(|| SetupError::BaseUrl(info.provider.clone()))?;
        Ok(Model::new(
            info,
            provider.clone(),
            provider.client(&base)?,
            base,
            self.timeouts,
        ))
    }

    /// As [`Models::get`], with the limits that the provider states. It is asked until it has
    /// answered once.
    pub async fn look_up(&self, id: &str) -> Result<Model, SetupError> {
        let model = self.get(id)?;
        if self.stated_limits(id).is_none()
            && let Some(limits) = model.ask_for_limits().await
        {
            self.stated
                .lock()
                .expect("no holder panics")
                .insert(id.to_owned(), limits);
        }
        self.get(id)
    }

    /// Price, window and limits. Needs no key.
    pub fn describe(&self, id: &str) -> Result<ModelInfo, SetupError> {
        let well_formed = id.len() <= 256 && id.bytes().all(|byte| byte.is_ascii_graphic());
        let (provider, name) = id
            .split_once('/')
            .filter(|(_, name)| well_formed && !name.is_empty())
            .ok_or_else(|| SetupError::Name(id.chars().take(80).collect()))?;
        let found = self
            .providers
            .get(provider)
            .ok_or_else(|| SetupError::UnknownProvider {
                name: provider.into(),
                known: self
                    .providers
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(", "),
            })?;
        let overrides = self
            .overrides
            .get(&id.to_lowercase())
            .cloned()
            .unwrap_or_default();
        Ok(ModelInfo::new(
            found,
            name,
            &overrides,
            self.stated_limits(id).unwrap_or_default(),
        ))
    }

    /// The keys and URL passwords, to be masked wherever text is stored or shown.
    pub fn secrets(&self) -> Vec<String> {
        self.providers
            .values()
            .flat_map(|provider| provider.secrets())
            .collect()
    }

    fn stated_limits(&self, id: &str) -> Option<Limits> {
        self.stated
            .lock()
            .expect("no holder panics")
            .get(id)
            .copied()
    }
}
