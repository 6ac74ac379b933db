//! The operator's settings for the courier, and what they allow each tenant.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use triyoke_domain::JobError;
use triyoke_git::{GitHubApi, remote_url};
use url::Url;

const GITHUB: &str = "https://github.com/";
const MIN_KEY_BYTES: usize = 24;

/// The operator's `[courier]` settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CourierSettings {
    /// Refuses jobs on the queue that have no `user_id` even while the settings name no tenant.
    /// They would belong to the tenant `default`.
    pub require_user_id: bool,
    /// What each tenant's jobs may send out. A tenant that is not here can have no `webhook` and no
    /// `deliver`.
    pub tenants: BTreeMap<String, TenantSettings>,
    /// Jobs may choose only branches that start with this, so that none can push to `main`.
    pub branch_prefix: String,
    /// The GitHub server on which pull requests are opened.
    pub github_url: Url,
    /// Its API. By default `https://api.github.com`, or `/api/v3` on any other server.
    pub github_api_url: Option<Url>,
    /// Where people reach the dashboard. With it, a pull request and its commit's status link to the run.
    pub dashboard_url: Option<Url>,
    /// How long a webhook's receiver, or GitHub, may take to answer.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// The wait after a first failure. It doubles each time, up to an hour.
    #[serde(with = "humantime_serde")]
    pub retry_after: Duration,
    /// How long after a change its webhook or delivery is still retried.
    #[serde(with = "humantime_serde")]
    pub retry_for: Duration,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantSettings {
    /// `whsec_` and at least 24 bytes in base64. To rotate it, give the old and the new with a
    /// space between.
    pub webhook_secret: Option<SecretString>,
    /// The repositories that jobs may push to: a URL, or one that ends in `/*` for all below it.
    pub remotes: Vec<String>,
}

/// Names the setting and the remedy, and never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl CourierSettings {
    /// The webhook secrets, for masking.
    pub fn secrets(&self) -> Vec<String> {
        self.tenants
            .values()
            .flat_map(TenantSettings::secrets)
            .map(str::to_owned)
            .collect()
    }

    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let wrong = |problem: String| Err(SettingsError(problem));
        for (name, tenant) in &self.tenants {
            if tenant.secrets().any(|secret| decode(secret).is_none()) {
                return wrong(format!(
                    "courier.tenants.{name}.webhook_secret must be `whsec_` and at least {MIN_KEY_BYTES} bytes in \
                     base64; make one with `echo whsec_$(openssl rand -base64 32)`"
                ));
            }
            if let Some(error) = tenant
                .remotes
                .iter()
                .find_map(|pattern| remote_url(pattern).err())
            {
                return wrong(format!("courier.tenants.{name}.remotes: {error}"));
            }
        }
        if [&self.github_url]
            .into_iter()
            .chain(&self.github_api_url)
            .chain(&self.dashboard_url)
            .any(|url| remote_url(url.as_str()).is_err())
        {
            return wrong(
                "courier.github_url, github_api_url and dashboard_url must be plain http(s) URLs"
                    .into(),
            );
        }
        if self.timeout.is_zero() || self.retry_after.is_zero() {
            return wrong("courier.timeout and courier.retry_after must be above 0".into());
        }
        Ok(())
    }

    pub(crate) fn signing_keys(&self, tenant: &str) -> Result<Vec<Vec<u8>>, JobError> {
        let secrets = self
            .tenants
            .get(tenant)
            .into_iter()
            .flat_map(TenantSettings::secrets);
        let missing = || {
            format!(
                "webhook needs a secret; the operator sets courier.tenants.{tenant}.webhook_secret"
            )
        };
        let keys: Vec<_> = secrets.filter_map(decode).collect();
        if keys.is_empty() {
            Err(JobError(missing()))
        } else {
            Ok(keys)
        }
    }

    pub(crate) fn allows_remote(&self, tenant: &str, remote: &Url) -> bool {
        let patterns = self
            .tenants
            .get(tenant)
            .into_iter()
            .flat_map(|tenant| &tenant.remotes);
        patterns
            .filter_map(|pattern| remote_url(pattern).ok())
            .any(|pattern| covers(&pattern, remote))
    }

    pub(crate) fn github_api(&self) -> Url {
        let usual = || GitHubApi::usual_root(&self.github_url);
        self.github_api_url.clone().unwrap_or_else(usual)
    }
}

impl TenantSettings {
    fn secrets(&self) -> impl Iterator<Item = &str> {
        self.webhook_secret
            .iter()
            .flat_map(|secrets| secrets.expose_secret().split_whitespace())
    }
}

impl Default for CourierSettings {
    fn default() -> Self {
        Self {
            require_user_id: false,
            tenants: BTreeMap::new(),
            branch_prefix: "triyoke/".into(),
            github_url: GITHUB.parse().expect("a URL"),
            github_api_url: None,
            dashboard_url: None,
            timeout: Duration::from_secs(15),
            retry_after: Duration::from_secs(5),
            retry_for: Duration::from_secs(72 * 3600),
        }
    }
}

/// A repository's path, however its URL ends.
pub(crate) fn repository_path(url: &Url) -> &str {
    let path = url.path().trim_end_matches('/');
    path.strip_suffix(".git").unwrap_or(path)
}

fn covers(pattern: &Url, remote: &Url) -> bool {
    let allowed = repository_path(pattern);
    let path = repository_path(remote);
    // A server may read escapes and path parameters as a way up and out of the prefix.
    let is_below =
        |folder: &str| folder.ends_with('/') && path.strip_prefix(folder).is_some_and(is_plain);
    pattern.origin() == remote.origin()
        && allowed.strip_suffix('*').map_or(allowed == path, is_below)
}

fn is_plain(path: &str) -> bool {
    !path.contains(['%', ';'])
}

fn decode(secret: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(secret.strip_prefix("whsec_")?)
        .ok()
        .filter(|key| key.len() >= MIN_KEY_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_or_misspelt_secret_is_refused_without_being_shown() {
        for secret in [
            "whsec_c2hvcnQ=",
            "a-passphrase-that-is-long-but-has-no-prefix",
        ] {
            let tenant = TenantSettings {
                webhook_secret: Some(secret.into()),
                remotes: Vec::new(),
            };
            let settings = CourierSettings {
                tenants: [("shop".into(), tenant)].into(),
                ..Default::default()
            };
            let shown = format!("{} {settings:?}", settings.check().unwrap_err());
            assert!(
                shown.contains("courier.tenants.shop.webhook_secret") && !shown.contains(secret)
            );
        }
    }

    #[test]
    fn another_github_server_never_falls_back_to_the_public_api() {
        assert_eq!(
            CourierSettings::default().github_api().as_str(),
            "https://api.github.com/"
        );
        let own = CourierSettings {
            github_url: "https://git.test".parse().unwrap(),
            ..Default::default()
        };
        assert_eq!(own.github_api().as_str(), "https://git.test/api/v3");
    }

    #[test]
    fn one_allowed_repository_covers_its_spellings_and_nothing_else() {
        let pattern = Url::parse("https://git.test/acme/app").unwrap();
        let covered = |url: &str| covers(&pattern, &Url::parse(url).unwrap());
        assert!(
            [
                "https://git.test/acme/app.git",
                "https://GIT.test:443/acme/app/"
            ]
            .into_iter()
            .all(covered)
        );
        let others = [
            "https://git.test/acme/app2",
            "http://git.test/acme/app",
            "https://git.test.other/acme/app",
        ];
        assert!(!others.into_iter().any(covered));
    }
}
