//! Which login goes to which address.

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use triyoke_domain::is_given_to;
use url::Url;

use crate::{Credential, GitError, GitHubApi, Remotes, remote_url};

/// A user name and a token, as they are sent.
pub(crate) struct Login {
    username: String,
    token: SecretString,
}

impl Remotes {
    /// Whether the tenant has a login for the host of `url`.
    pub fn has_login(&self, url: &Url) -> bool {
        self.credential(url).is_some()
    }

    /// The API of the GitHub server that has the repository at `url`, with that server's login.
    pub async fn github_api(&self, url: &Url) -> Result<GitHubApi, GitError> {
        let login = self.login(url).await?.ok_or_else(|| {
            GitError::Denied(format!(
                "the GitHub App of git.credentials is not installed on {url}"
            ))
        })?;
        Ok(GitHubApi {
            client: self.api_client.clone(),
            root: self.api_root(url),
            token: login.token,
        })
    }

    /// Each token, plain and as it is sent, and each key.
    pub fn secrets(&self) -> Vec<String> {
        let forms = |credential: &Credential| match &credential.app {
            Some(app) => vec![app.private_key.expose_secret().trim().to_owned()],
            None => credential.with(credential.token.clone()).secrets().into(),
        };
        let credentials = self.settings.credentials.values();
        credentials.flat_map(forms).collect()
    }

    /// The login for the repository at `url`. An app has none where it is not installed, and a
    /// public repository needs none.
    pub(crate) async fn login(&self, url: &Url) -> Result<Option<Login>, GitError> {
        let Some(credential) = self.credential(url) else {
            return Ok(None);
        };
        let Some(app) = &credential.app else {
            return Ok(Some(credential.with(credential.token.clone())));
        };
        let mut tokens = self.app_tokens.lock().await;
        if !tokens.get(url).is_some_and(|token| token.is_fresh()) {
            let made = app.token_for(url, self.api_client.clone(), self.api_root(url));
            let doing = "cannot log in as the GitHub App of git.credentials";
            let Some(made) = made.await.map_err(|error| error.within(doing))? else {
                return Ok(None);
            };
            tokens.insert(url.clone(), made);
        }
        Ok(Some(credential.with(tokens[url].token.clone())))
    }

    fn api_root(&self, url: &Url) -> Url {
        match &self.github {
            Some((server, root)) if server.origin() == url.origin() => root.clone(),
            _ => GitHubApi::usual_root(url),
        }
    }

    /// One that names the tenant outranks one that is merely given to it.
    fn credential(&self, url: &Url) -> Option<&Credential> {
        let of_host = || {
            self.settings
                .credentials
                .values()
                .filter(|login| login.origin() == Some(url.origin()))
        };
        let own = of_host().find(|login| login.tenants.contains(&self.tenant));
        own.or_else(|| of_host().find(|login| is_given_to(&login.tenants, &self.tenant)))
    }
}

impl Credential {
    /// Refuses the settings of `git.credentials.NAME` if they could log in nowhere.
    pub(crate) fn check(&self, name: &str) -> Result<(), GitError> {
        let refuse = |problem: &str| {
            Err(GitError::Refused(format!(
                "git.credentials.{name}{problem}"
            )))
        };
        if self.origin().is_none() {
            return refuse(".host must be a host, such as github.com");
        }
        match (&self.app, self.token.expose_secret().is_empty()) {
            (None, false) => Ok(()),
            (Some(app), true) => app
                .key()
                .map(drop)
                .or_else(|error| refuse(&format!(".{error}"))),
            _ => refuse(" needs either a token or an app"),
        }
    }

    fn origin(&self) -> Option<url::Origin> {
        let scheme = if self.host.contains("://") {
            ""
        } else {
            "https://"
        };
        remote_url(&format!("{scheme}{}", self.host))
            .ok()
            .filter(|url| url.path() == "/")
            .map(|url| url.origin())
    }

    fn with(&self, token: SecretString) -> Login {
        Login {
            username: self.username.clone(),
            token,
        }
    }
}

impl Login {
    /// The value of the `Authorization` header.
    pub fn authorization(&self) -> String {
        format!("Basic {}", self.encoded())
    }

    pub fn secrets(&self) -> [String; 2] {
        [self.encoded(), self.token.expose_secret().to_owned()]
    }

    fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.token.expose_secret()))
    }
}
