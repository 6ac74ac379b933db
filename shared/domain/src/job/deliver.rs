//! Where a job wants its news and its app sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobError, limits::require};
use crate::shown_host;

const MAX_URL_BYTES: usize = 2048;
const MAX_BRANCH_BYTES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Deliver {
    /// The URL to push to, which the operator must allow. By default, `repo`.
    pub remote: Option<String>,
    /// By default the branch of the app's last delivery, or else `triyoke/` and the run's id.
    pub branch: Option<String>,
    /// Also opens a GitHub pull request, whose body is the verdict.
    pub pull_request: bool,
    /// The branch that the pull request is for. By default `ref` if that is a branch, or else the remote's default.
    pub base: Option<String>,
}

impl Job {
    /// The URL that `deliver` pushes to.
    pub fn delivery_remote(&self) -> Option<&str> {
        self.deliver
            .as_ref()?
            .remote
            .as_deref()
            .or(self.repo.as_deref())
    }

    /// The job as views and files show it. A webhook's address is often its only secret, so its
    /// host stands for it, as a variable's name does for its value.
    pub fn shown(self) -> Self {
        let without_query = |url: String| {
            if has_query(&url) {
                shown_host(&url)
            } else {
                url
            }
        };
        Self {
            webhook: self.webhook.as_deref().map(shown_host),
            env: self.shown_env(),
            repo: self.repo.map(without_query),
            ..self
        }
    }

    pub fn check_destinations(&self) -> Result<(), JobError> {
        let advice =
            "repo must not hold `?`; set git.credentials for its host, and name a branch with ref";
        require(!self.repo.as_deref().is_some_and(has_query), advice)?;
        self.webhook
            .iter()
            .try_for_each(|url| check_url("webhook", url))?;
        let Some(deliver) = &self.deliver else {
            return Ok(());
        };
        require(
            self.mode.builds(),
            format!(
                "deliver does not fit mode {}, which builds nothing",
                self.mode
            ),
        )?;
        check_url("deliver.remote", self.delivery_remote().unwrap_or(""))?;
        require(
            deliver.base.is_none() || deliver.pull_request,
            "deliver.base needs deliver.pull_request",
        )?;
        let has_history = self.repo.is_some() || self.continues.is_some();
        let advice = "deliver.pull_request needs repo or continues, since a new app shares no history with any branch";
        require(has_history || !deliver.pull_request, advice)?;
        for (key, name) in [
            ("deliver.branch", &deliver.branch),
            ("deliver.base", &deliver.base),
        ] {
            require(
                name.as_deref().is_none_or(is_branch),
                format!("{key} cannot name a git branch"),
            )?;
        }
        Ok(())
    }
}

/// Refuses all but an http(s) URL with no login. It never quotes the URL, which may be a secret in
/// itself.
pub(super) fn check_url(key: &str, text: &str) -> Result<(), JobError> {
    require(
        text.len() <= MAX_URL_BYTES,
        format!("{key} is longer than {MAX_URL_BYTES} bytes"),
    )?;
    let url = url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| JobError(format!("{key} must be an http(s) URL")))?;
    require(
        url.username().is_empty() && url.password().is_none(),
        format!("{key} must not hold credentials"),
    )
}

/// Whether the address has a query. No clone takes one, and it is likely to be a token.
fn has_query(repo: &str) -> bool {
    url::Url::parse(repo).is_ok_and(|url| url.has_host() && url.query().is_some())
}

/// Git's rules for the name of a branch, checked before anything is spent.
fn is_branch(name: &str) -> bool {
    let sound = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.len() <= MAX_BRANCH_BYTES
        && name.split('/').all(sound)
        && !(name.starts_with('-')
            || name.ends_with('.')
            || name.contains("..")
            || name.contains("@{"))
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
}
