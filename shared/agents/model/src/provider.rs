//! One provider of models: its address, its key and its HTTP client.

use std::{sync::OnceLock, time::Duration};

use reqwest::{Client, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use triyoke_domain::is_loopback;
use url::Url;

use crate::{Protocol, ProviderSettings, SetupError, price_list::Vendor};

/// A provider that needs no settings.
pub(crate) struct BuiltIn {
    pub name: &'static str,
    protocol: Protocol,
    base_url: &'static str,
    /// A hosted one needs a key, which is in `<NAME>_API_KEY`.
    is_hosted: bool,
}

pub(crate) const BUILT_IN: [BuiltIn; 7] = [
    BuiltIn {
        name: "anthropic",
        protocol: Protocol::Anthropic,
        base_url: "https://api.anthropic.com",
        is_hosted: true,
    },
    BuiltIn {
        name: "openai",
        protocol: Protocol::Responses,
        base_url: "https://api.openai.com/v1",
        is_hosted: true,
    },
    BuiltIn {
        name: "openrouter",
        protocol: Protocol::Chat,
        base_url: "https://openrouter.ai/api/v1",
        is_hosted: true,
    },
    BuiltIn {
        name: "gemini",
        protocol: Protocol::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        is_hosted: true,
    },
    BuiltIn {
        name: "ollama",
        protocol: Protocol::Chat,
        base_url: "http://127.0.0.1:11434/v1",
        is_hosted: false,
    },
    BuiltIn {
        name: "vllm",
        protocol: Protocol::Chat,
        base_url: "http://127.0.0.1:8000/v1",
        is_hosted: false,
    },
    BuiltIn {
        name: "llamacpp",
        protocol: Protocol::Chat,
        base_url: "http://127.0.0.1:8080/v1",
        is_hosted: false,
    },
];

/// A shorter key is a placeholder such as `none`; masking it would damage ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug)]
pub(crate) struct Provider {
    pub name: String,
    pub key: Option<SecretString>,
    pub key_env: String,
    pub protocol: Protocol,
    pub self_hosted: bool,
    /// It may hold a password.
    base_url: SecretString,
    pub needs_key: bool,
    /// Built on first use, because loading the CA certificates is slow.
    client: OnceLock<Client>,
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

    /// Whose prices apply: the vendor at the base URL, or else the one that the provider is named
    /// after.
    pub fn vendor(&self) -> Option<&'static Vendor> {
        if self.self_hosted {
            return None;
        }
        self.base()
            .and_then(|url| Vendor::at(url.host_str()?))
            .or_else(|| Vendor::named(&self.name))
    }

    pub fn new(
        name: &str,
        given: ProviderSettings,
        env: &impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let built_in = BUILT_IN.iter().find(|entry| entry.name == name);
        let prefix = name.to_uppercase().replace('-', "_");
        let from_env = matches!(name, "anthropic" | "openai")
            .then(|| env(&format!("{prefix}_BASE_URL")))
            .flatten();
        let base_url = from_env
            .or(given.base_url)
            .or(built_in.map(|entry| entry.base_url.into()));
        let needs_key = given.key_env.is_some() || built_in.is_some_and(|entry| entry.is_hosted);
        let key_env = given.key_env.unwrap_or_else(|| format!("{prefix}_API_KEY"));
        Ok(Self {
            name: name.to_owned(),
            self_hosted: given
                .self_hosted
                .unwrap_or(built_in.is_some_and(|entry| !entry.is_hosted)),
            key: env(&key_env).map(Into::into),
            key_env,
            protocol: given
                .protocol
                .or(built_in.map(|entry| entry.protocol))
                .unwrap_or(Protocol::Chat),
            base_url: base_url
                .ok_or_else(|| SetupError::BaseUrl(name.into()))?
                .into(),
            needs_key,
            client: OnceLock::new(),
        })
    }

    /// The URL under which `models` and the protocol's route lie.
    pub fn base(&self) -> Option<Url> {
        let mut url = Url::parse(self.base_url.expose_secret()).ok()?;
        let mut path = url.path().trim_end_matches('/').to_owned();
        if self.protocol == Protocol::Anthropic && !path.ends_with("/v1") {
            path.push_str("/v1");
        }
        url.set_path(&path);
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    pub fn client(&self, base: &Url) -> Result<Client, SetupError> {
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
