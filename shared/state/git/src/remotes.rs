//! Fetches from and pushes to repositories on other machines.

use std::{collections::HashMap, fmt, path::Path, sync::Arc, time::Duration};

use tokio::sync::Mutex;
use triyoke_domain::{DEFAULT_TENANT, text::Mask};
use triyoke_egress::{Client, Policy};
use url::Url;

use crate::{
    GitError, GitSettings, Repository,
    command::Git,
    diagnose::diagnose,
    github_app::InstallationToken,
    limits::{MAX_REDIRECTS, MAX_REPOSITORY_BYTES},
    login::Login,
    redirect::HeaderLog,
    route::Route,
};

const SIZE_CHECK_EVERY: Duration = Duration::from_millis(100);

const TRANSPORT: [(&str, &str); 6] = [
    ("protocol.http.allow", "always"),
    ("protocol.https.allow", "always"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
    // Keeps what arrives in one pack, whose size is watched.
    ("fetch.unpackLimit", "1"),
    ("credential.helper", ""),
];

pub(crate) const ALL_BRANCHES_AND_TAGS: [&str; 2] =
    ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"];

/// Git over HTTP and HTTPS. It connects only to addresses that the egress rules have passed. Cheap
/// to clone.
#[derive(Clone)]
pub struct Remotes {
    pub(crate) settings: Arc<GitSettings>,
    policy: Policy,
    pub(crate) tenant: String,
    /// A GitHub server whose API is not at the usual address, and that address.
    pub(crate) github: Option<(Url, Url)>,
    pub(crate) api_client: Client,
    /// A GitHub App's tokens, by the address that each was made for.
    pub(crate) app_tokens: Arc<Mutex<HashMap<Url, InstallationToken>>>,
}

/// Parses the address of a repository. It accepts only what [`Remotes`] can reach.
pub fn remote_url(text: &str) -> Result<Url, GitError> {
    let refuse = |why: &str| Err(GitError::Refused(format!("the repository's address {why}")));
    match Url::parse(text) {
        Ok(url) if !matches!(url.scheme(), "http" | "https") => {
            refuse("must start with https:// or http://")
        }
        Ok(url) if url.username() != "" || url.password().is_some() => {
            refuse("must not hold credentials; set git.credentials for its host")
        }
        Ok(url) if url.query().is_some() || url.fragment().is_some() => {
            refuse("must not hold `?` or `#`")
        }
        // Curl reads these specially in a pinned name, and would then resolve the name itself.
        Ok(url)
            if url
                .domain()
                .is_some_and(|name| name.starts_with('-') || name.ends_with('.')) =>
        {
            refuse("must have a host that neither starts with `-` nor ends with `.`")
        }
        Ok(url) => Ok(url),
        Err(_) => {
            refuse("must be a URL such as https://github.com/OWNER/NAME; SSH is not supported")
        }
    }
}

impl Remotes {
    pub fn new(settings: &GitSettings, policy: Policy) -> Result<Self, GitError> {
        for (name, credential) in &settings.credentials {
            credential.check(name)?;
        }
        Ok(Self {
            settings: Arc::new(settings.clone()),
            api_client: Client::new(policy.clone(), settings.timeout)
                .trusting(settings.ca_file.clone()),
            policy,
            tenant: DEFAULT_TENANT.into(),
            github: None,
            app_tokens: Arc::default(),
        })
    }

    /// Says where the API of a GitHub `server` is, and how long any may take to answer.
    pub fn with_github(self, server: Url, api: Url, timeout: Duration) -> Self {
        Self {
            github: Some((server, api)),
            api_client: Client::new(self.policy.clone(), timeout)
                .trusting(self.settings.ca_file.clone()),
            ..self
        }
    }

    /// The same remotes with the credentials that `tenant` may use, in place of the default
    /// tenant's. The tokens are read anew, so that one which has been replaced takes effect with no
    /// restart. An app's are made anew, with the permissions that it has now.
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self {
            tenant: tenant.into(),
            settings: Arc::new(self.settings.with_current_tokens()),
            app_tokens: Arc::default(),
            ..self.clone()
        }
    }

    /// The tenants that logins name.
    pub fn tenants(&self) -> impl Iterator<Item = &String> {
        self.settings
            .credentials
            .values()
            .flat_map(|login| &login.tenants)
    }

    /// Pushes `commit` to `branch`. Never forces, so no commit on the remote is lost. Safe to
    /// repeat.
    pub async fn push(
        &self,
        repository: &Repository,
        commit: &str,
        url: &str,
        branch: &str,
    ) -> Result<(), GitError> {
        let url = remote_url(url)?;
        tokio::try_join!(
            repository.require(commit),
            repository.require_branch(branch)
        )?;
        let git = repository.place().git(&[
            "push",
            "--quiet",
            url.as_str(),
            &format!("{commit}:refs/heads/{branch}"),
        ]);
        let login = self.login(&url).await?;
        self.run_against(git, &url, login.as_ref()).await
    }

    /// Fetches one commit, and returns the address that had it.
    pub(crate) async fn fetch_commit(
        &self,
        repository: &Repository,
        url: &Url,
        commit: &str,
    ) -> Result<Url, GitError> {
        let url = match self.fetch(repository, url, &["--depth=1"], &[commit]).await {
            // An older server gives out only whole branches and tags.
            Err(GitError::Refused(_)) => {
                self.fetch(repository, url, &[], &ALL_BRANCHES_AND_TAGS)
                    .await?
            }
            fetched => fetched?,
        };
        match repository.place().resolve(commit).await? {
            Some(_) => Ok(url),
            None => Err(GitError::Refused(format!(
                "{url} has no commit {commit}; push it there"
            ))),
        }
    }

    /// A client for requests that git does not make, under the same address rules, authorities and
    /// time limit.
    pub(crate) fn client(&self) -> Client {
        Client::new(self.policy.clone(), self.settings.timeout)
            .trusting(self.settings.ca_file.clone())
    }

    /// Fetches, and returns the address that answered. Git follows no redirect itself, since it
    /// would not check the new address.
    pub(crate) async fn fetch(
        &self,
        repository: &Repository,
        url: &Url,
        options: &[&str],
        refspecs: &[&str],
    ) -> Result<Url, GitError> {
        let login = self.login(url).await?;
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let args = [
                &["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"],
                options,
                &[url.as_str()],
                refspecs,
            ]
            .concat();
            let log = HeaderLog::inside(repository);
            let git = repository.place().git(&args);
            // A login is for one address alone, and must reach no log.
            let git = if login.is_none() {
                log.attach(git)
            } else {
                git
            };
            let fetched = tokio::select! {
                fetched = self.run_against(git, &url, login.as_ref()) => fetched,
                () = until_too_large(repository.path()) => return Err(GitError::TooLarge),
            };
            match (fetched, log.take_redirect(&url).await) {
                (Err(_), Some(moved)) => url = remote_url(&moved)?,
                (fetched, _) => return fetched.map(|()| url),
            }
        }
        Err(GitError::Refused(format!(
            "the repository's address redirects more than {MAX_REDIRECTS} times"
        )))
    }

    async fn run_against(
        &self,
        git: Git<'_>,
        url: &Url,
        login: Option<&Login>,
    ) -> Result<(), GitError> {
        let route = Route::to(url, &self.policy).await?;
        let mut git = route.apply_to(git).deadline(self.settings.timeout);
        for (key, value) in TRANSPORT {
            git = git.config(key, value);
        }
        if let Some(file) = &self.settings.ca_file {
            git = git.config(
                "http.sslCAInfo",
                &std::path::absolute(file)?.to_string_lossy(),
            );
        }
        if let Some(login) = login {
            git = git.config(
                "http.extraHeader",
                &format!("Authorization: {}", login.authorization()),
            );
        }
        match git.bytes().await {
            Err(GitError::Failed { message, .. }) => {
                let sent = login.into_iter().flat_map(Login::secrets);
                let message = Mask::of_any_length(sent.chain(self.secrets())).apply(message);
                Err(route
                    .incident()
                    .map_or_else(|| diagnose(url, &message), GitError::from))
            }
            other => other.map(drop),
        }
    }
}

impl fmt::Debug for Remotes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remotes")
            .field("settings", &self.settings)
            .field("tenant", &self.tenant)
            .finish_non_exhaustive()
    }
}

/// Returns once the packs that are arriving, with the log of their headers, pass the limit.
async fn until_too_large(repository: &Path) {
    let size = || {
        let folders = [repository.to_owned(), repository.join("objects/pack")];
        let files = folders
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        files
            .filter_map(|file| file.metadata().ok())
            .map(|facts| facts.len())
            .sum::<u64>()
    };
    while size() <= MAX_REPOSITORY_BYTES as u64 {
        tokio::time::sleep(SIZE_CHECK_EVERY).await;
    }
}
