//! From a model's name to its client.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use reqwest::{Client, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use triyoke_domain::is_loopback;
use url::Url;

use crate::{
    Model, ModelInfo, ModelOverrides, ModelSettings, Protocol, ProviderSettings, catalog::Limits,
    price_list::Vendor, stream::Timeouts,
};

/// Name, protocol, base URL, and whether it is hosted. A hosted one needs a key, which is in `<NAME>_API_KEY`.
const BUILT_IN: [(&str, Protocol, &str, bool); 7] = [
    (
        "anthropic",
        Protocol::Anthropic,
        "https://api.anthropic.com",
        true,
    ),
    (
        "openai",
        Protocol::Responses,
        "https://api.openai.com/v1",
        true,
    ),
    (
        "openrouter",
        Protocol::Chat,
        "https://openrouter.ai/api/v1",
        true,
    ),
    (
        "gemini",
        Protocol::Chat,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        true,
    ),
    ("ollama", Protocol::Chat, "http://127.0.0.1:11434/v1", false),
    ("vllm", Protocol::Chat, "http://127.0.0.1:8000/v1", false),
    (
        "llamacpp",
        Protocol::Chat,
        "http://127.0.0.1:8080/v1",
        false,
    ),
];

/// A shorter key is a placeholder such as `none`; masking it would damage ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Every provider that the operator allows. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Models {
    providers: BTreeMap<String, Arc<Provider>>,
    overrides: Arc<BTreeMap<String, ModelOverrides>>,
    /// What providers have said of their models, by `provider/name`.
    stated: Arc<Mutex<HashMap<String, Limits>>>,
    timeouts: Timeouts,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "{0:?} does not name a model; write it as PROVIDER/NAME, such as anthropic/claude-opus-5-5"
    )]
    Name(String),
    #[error(
        "unknown provider {name:?}; use one of {known}, or add it under `providers` in the model settings"
    )]
    UnknownProvider { name: String, known: String },
    #[error("no API key for {provider}; set {variable}")]
    MissingKey { provider: String, variable: String },
    #[error("{0} holds a space or a character that no API key has; set it to the key alone")]
    BadKey(String),
    #[error(
        "provider {0} has no usable base URL; set its base_url, or its BASE_URL variable, to an http(s) URL"
    )]
    BaseUrl(String),
    #[error(
        "the overrides for {0} are out of range; prices must not be negative, nor factors below 1, nor sizes 0"
    )]
    Overrides(String),
    #[error("the model settings idle_timeout, ping_timeout and deadline must each be above zero")]
    Timeouts,
    #[error("cannot set up HTTPS; check the system's CA certificates and proxy variables: {0}")]
    Http(reqwest::Error),
}

#[derive(Debug)]
pub(crate) struct Provider {
    pub name: String,
    pub key: Option<SecretString>,
    pub key_env: String,
    pub protocol: Protocol,
    pub self_hosted: bool,
    /// It may hold a password.
    base_url: SecretString,
    needs_key: bool,
    /// Built on first use, because loading the CA certificates is slow.
    client: OnceLock<Client>,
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
            .map(|entry| entry.0)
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

    /// As [`Models::get`], with the limits that the provider states. It is asked until it has answered once.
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

impl Provider {
    pub fn secrets(&self) -> Vec<String> {
        let key = self.key.as_ref().map(|key| key.expose_secret().to_owned());
        let password = self
            .base()
            .and_then(|url| url.password().map(str::to_owned));
        key.into_iter()
            .chain(password)
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .collect()
    }

    /// Whose prices apply: the vendor at the base URL, or else the one that the provider is named after.
    pub fn vendor(&self) -> Option<&'static Vendor> {
        if self.self_hosted {
            return None;
        }
        self.base()
            .and_then(|url| Vendor::at(url.host_str()?))
            .or_else(|| Vendor::named(&self.name))
    }

    fn new(
        name: &str,
        given: ProviderSettings,
        env: &impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let built_in = BUILT_IN.iter().find(|entry| entry.0 == name);
        let prefix = name.to_uppercase().replace('-', "_");
        let from_env = matches!(name, "anthropic" | "openai")
            .then(|| env(&format!("{prefix}_BASE_URL")))
            .flatten();
        let base_url = from_env
            .or(given.base_url)
            .or(built_in.map(|entry| entry.2.into()));
        let needs_key = given.key_env.is_some() || built_in.is_some_and(|entry| entry.3);
        let key_env = given.key_env.unwrap_or_else(|| format!("{prefix}_API_KEY"));
        Ok(Self {
            name: name.to_owned(),
            self_hosted: given
                .self_hosted
                .unwrap_or(built_in.is_some_and(|entry| !entry.3)),
            key: env(&key_env).map(Into::into),
            key_env,
            protocol: given
                .protocol
                .or(built_in.map(|entry| entry.1))
                .unwrap_or(Protocol::Chat),
            base_url: base_url
                .ok_or_else(|| SetupError::BaseUrl(name.into()))?
                .into(),
            needs_key,
            client: OnceLock::new(),
        })
    }

    /// The URL under which `models` and the protocol's route lie.
    fn base(&self) -> Option<Url> {
        let mut url = Url::parse(self.base_url.expose_secret()).ok()?;
        let mut path = url.path().trim_end_matches('/').to_owned();
        if self.protocol == Protocol::Anthropic && !path.ends_with("/v1") {
            path.push_str("/v1");
        }
        url.set_path(&path);
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    fn client(&self, base: &Url) -> Result<Client, SetupError> {
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        // A redirect would carry `x-api-key` to another host.
        let mut builder = Client::builder()
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(30))
            .user_agent(concat!("triyoke/", env!("CARGO_PKG_VERSION")));
        if is_loopback(base) {
            builder = builder.no_proxy();
            if base.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
        }
        let client = builder.build().map_err(SetupError::Http)?;
        Ok(self.client.get_or_init(|| client).clone())
    }
}
