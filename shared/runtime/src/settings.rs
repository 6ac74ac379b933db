//! The operator's settings: a file, then the environment. Flags are applied by the caller.

mod numbers;
mod variables;

use std::{
    collections::HashMap,
    env,
    net::SocketAddr,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use config::{Config, File, FileFormat};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use triyoke_broker::BrokerSettings;
use triyoke_courier::CourierSettings;
use triyoke_domain::{DEFAULT_TENANT, Policy, text::suggest_nearest};
use triyoke_egress::EgressSettings;
use triyoke_engine::SandboxSettings;
use triyoke_git::{GitSettings, Reread};
use triyoke_model::ModelSettings;
use triyoke_runs::LeaseSettings;
use triyoke_step::AgentSettings;
use triyoke_store::StoreSettings;

use self::variables::refuse_unread;
use crate::SetupError;

/// Variables with names of their own, and the settings that they set.
const SHORT_NAMES: [(&str, &str); 3] = [
    ("TRIYOKE_REDIS_URL", "store.redis_url"),
    ("TRIYOKE_AMQP_URL", "broker.amqp_url"),
    ("TRIYOKE_TOKEN", "server.token"),
];

/// Settings that a variable gives with commas between the items. `*` stands for any name.
const LISTS: [&str; 12] = [
    "agent.mcp.*.roles",
    "agent.mcp.*.tenants",
    "agent.mcp.*.tools",
    "courier.tenants.*.remotes",
    "egress.allow_hosts",
    "git.credentials.*.tenants",
    "policy.allowed_models",
    "sandbox.kubernetes.image_pull_secrets",
    "sandbox.packages",
    "sandbox.profiles.*.allow_hosts",
    "sandbox.profiles.*.packages",
    "sandbox.profiles.*.tenants",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub agent: AgentSettings,
    pub broker: BrokerSettings,
    pub courier: CourierSettings,
    pub egress: EgressSettings,
    pub git: GitSettings,
    pub lease: LeaseSettings,
    pub models: ModelSettings,
    pub policy: Policy,
    pub sandbox: SandboxSettings,
    pub store: StoreSettings,
    pub worker: WorkerSettings,
    /// Read by [`Settings::server`], so that workers need not link the server.
    server: HashMap<String, config::Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSettings {
    /// Steps that a worker holds at once. Most need a sandbox.
    pub slots: NonZeroUsize,
    /// How long a stopping worker lets its steps reach their next checkpoint.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// How often to look for sandboxes whose step has gone.
    #[serde(with = "humantime_serde")]
    pub collect_every: Duration,
    /// Shown in events and logs. The host's name and the process id by default.
    pub name: Option<String>,
    /// Where to serve `/healthz`, `/readyz` and `/metrics`, such as `0.0.0.0:9464`. No port is
    /// opened by default.
    pub listen: Option<SocketAddr>,
}

impl Settings {
    /// Reads `file`, else `TRIYOKE_CONFIG`, else `triyoke.toml` in the home folder if it is there.
    /// The current folder is never searched, since it may be someone else's repository.
    pub fn load(file: Option<&Path>) -> Result<Self, SetupError> {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::read(
            file,
            &variables.filter(|(_, value)| !value.is_empty()).collect(),
        )
    }

    pub fn read(
        file: Option<&Path>,
        variables: &HashMap<String, String>,
    ) -> Result<Self, SetupError> {
        let home = variables.get("TRIYOKE_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(Path::new(variables.get("HOME")?).join(".triyoke")));
        let named = file
            .or(variables.get("TRIYOKE_CONFIG").map(Path::new))
            .map(|path| {
                let is_toml = path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
                if is_toml {
                    File::from(path).format(FileFormat::Toml)
                } else {
                    File::from(path)
                }
            });
        let usual = || Some(File::from(home.as_ref()?.join("triyoke.toml")).required(false));

        let mut builder =
            Config::builder().add_source(named.or_else(usual).into_iter().collect::<Vec<_>>());
        for (key, value) in variables
            .iter()
            .filter_map(|(name, text)| setting_of(name, text))
        {
            builder = builder.set_override(key, value).map_err(explain)?;
        }
        for (variable, key) in SHORT_NAMES {
            builder = builder
                .set_override_option(key, variables.get(variable).cloned())
                .map_err(explain)?;
        }
        let config = builder.build().map_err(explain)?;
        refuse_unread(variables, &config.cache)?;
        let mut settings: Self = config.clone().try_deserialize().map_err(explain)?;
        numbers::refuse_changed::<Self>(&config)?;
        settings.store.path = settings
            .store
            .path
            .or(home.map(|home| home.join("triyoke.db")));
        settings.check()?;
        if !settings.git.credentials.is_empty() {
            let file = file.map(Path::to_owned);
            let variables = variables.clone();
            let reread = move || Some(Self::read(file.as_deref(), &variables).ok()?.git);
            settings.git.reread = Some(Reread(Arc::new(reread)));
        }
        // As for the tenants that the courier finds in its own settings.
        let of_servers = settings.agent.mcp.values().map(|server| &server.tenants);
        let of_profiles = settings.sandbox.profiles.values().map(|it| &it.tenants);
        let mut tenants = of_servers.chain(of_profiles).flatten();
        settings.courier.require_user_id |= tenants.any(|name| name != DEFAULT_TENANT);
        Ok(settings)
    }

    /// What a sandbox with the profile `name`, or with none, is like and may reach.
    pub fn for_profile(
        &self,
        name: Option<&str>,
    ) -> Result<(SandboxSettings, EgressSettings), SetupError> {
        let mut egress = self.egress.clone();
        let Some(name) = name else {
            return Ok((self.sandbox.clone(), egress));
        };
        let profile = self.sandbox.profiles.get(name);
        let profile = profile
            .ok_or_else(|| SetupError(format!("sandbox.profiles has no profile {name:?}")))?;
        egress.allow_hosts.extend_from_slice(&profile.allow_hosts);
        Ok((self.sandbox.with_profile(profile), egress))
    }

    /// The `[server]` section.
    pub fn server<T: DeserializeOwned>(&self) -> Result<T, SetupError> {
        config::Value::from(self.server.clone())
            .try_deserialize()
            .map_err(explain)
    }

    /// The passwords of the store and the broker, and the server's token.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let urls = [&self.store.redis_url, &self.broker.amqp_url]
            .into_iter()
            .flatten();
        let passwords = urls.filter_map(|url| {
            Some(
                url::Url::parse(url.expose_secret())
                    .ok()?
                    .password()?
                    .to_owned(),
            )
        });
        let bucket_key = self
            .store
            .blobs
            .iter()
            .filter_map(|blobs| blobs.secret_access_key.as_ref());
        let token = self.server.get("token").map(ToString::to_string);
        passwords
            .chain(bucket_key.map(|key| key.expose_secret().to_owned()))
            .chain(token)
            .collect()
    }

    fn check(&self) -> Result<(), SetupError> {
        let LeaseSettings {
            ttl, renew_every, ..
        } = self.lease;
        if renew_every.is_zero() || renew_every * 2 > ttl {
            return Err(SetupError(format!(
                "lease.renew_every ({renew_every:?}) must be above 0 and at most half of lease.ttl ({ttl:?})"
            )));
        }
        let policy = &self.policy;
        let caps = [
            Some(policy.default_max_usd),
            policy.max_usd,
            policy.daily_usd,
        ];
        let mut caps = caps
            .into_iter()
            .chain(policy.tenants.values().map(|tenant| tenant.daily_usd))
            .flatten();
        if !caps.all(|usd| usd > 0.0 && usd <= 1e9) {
            return Err(SetupError(
                "every amount of dollars under policy must be above 0".to_owned(),
            ));
        }
        if self.worker.collect_every.is_zero() {
            return Err(SetupError(
                "worker.collect_every must be above 0".to_owned(),
            ));
        }
        self.sandbox.check().map_err(SetupError::of)
    }
}

impl Default for WorkerSettings {
    fn default() -> Self {
        Self {
            slots: const { NonZeroUsize::new(5).unwrap() },
            grace: Duration::from_secs(20),
            collect_every: Duration::from_secs(20),
            name: None,
            listen: None,
        }
    }
}

/// The key and the value that a variable sets. Kubernetes sets some, such as `TRIYOKE_SERVER_PORT`,
/// that are not ours.
fn setting_of(variable: &str, text: &str) -> Option<(String, config::Value)> {
    let name = variable
        .strip_prefix("TRIYOKE_")
        .filter(|name| name.contains("__"))?;
    if let Some((table, as_written)) = name.split_once("__ENV__")
        && (table == "SANDBOX" || table.starts_with("SANDBOX__PROFILES__"))
    {
        let table = table.to_lowercase().replace("__", ".");
        return Some((format!("{table}.env.{as_written}"), text.into()));
    }
    let key = name.to_lowercase().replace("__", ".");
    let is_key = |pattern: &&str| match pattern.split_once('*') {
        Some((before, after)) => key.starts_with(before) && key.ends_with(after),
        None => key == *pattern,
    };
    let value = if LISTS.iter().any(is_key) {
        Vec::from_iter(text.split(',').map(str::trim)).into()
    } else {
        text.into()
    };
    Some((key, value))
}

/// A parser quotes the line at fault, which may hold a password, so quoted lines are left out.
fn explain(error: config::ConfigError) -> SetupError {
    let message = error.to_string();
    let lines: Vec<&str> = message
        .lines()
        .filter(|line| !line.contains(" |"))
        .collect();
    SetupError(format!(
        "in the settings: {}",
        suggest_nearest(&lines.join(" "))
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_set_lists_under_any_name_and_keep_the_case_of_a_sandboxs_variables() {
        let variables = [
            (
                "TRIYOKE_COURIER__TENANTS__SHOP__REMOTES",
                "https://git.test/a, https://git.test/b",
            ),
            ("TRIYOKE_EGRESS__ALLOW_HOSTS", "mirror.test"),
            (
                "TRIYOKE_SANDBOX__ENV__PIP_INDEX_URL",
                "https://mirror.test/a,b",
            ),
            ("TRIYOKE_SANDBOX__PROFILES__OLD__ENV__Node_Env", "test"),
            ("TRIYOKE_SANDBOX__PROFILES__OLD__TENANTS", "shop, default"),
            ("TRIYOKE_WORKER__SLOTS", "8"),
            ("TRIYOKE_SERVER_PORT", "tcp://10.0.0.1:8080"),
        ];
        let read = Settings::read(
            None,
            &variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        )
        .unwrap();
        assert_eq!(
            read.courier.tenants["shop"].remotes,
            ["https://git.test/a", "https://git.test/b"]
        );
        assert_eq!(read.sandbox.env["PIP_INDEX_URL"], "https://mirror.test/a,b");
        let profile = &read.sandbox.profiles["old"];
        assert_eq!(profile.env["Node_Env"], "test");
        assert_eq!(profile.tenants, ["shop", "default"]);
        assert_eq!(
            (read.egress.allow_hosts, read.worker.slots.get()),
            (vec!["mirror.test".to_owned()], 8)
        );
    }

    #[test]
    fn a_server_given_to_a_tenant_shuts_out_nameless_senders() {
        let variables = [("TRIYOKE_AGENT__MCP__DOCS__TENANTS", "shop, default")];
        let read = Settings::read(
            None,
            &variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        )
        .unwrap();
        assert!(read.courier.require_user_id);
    }
}
