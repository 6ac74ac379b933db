//! Clones from and pushes to repositories on other machines.

use std::{path::Path, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use secrecy::{ExposeSecret, SecretString};
use triyoke_domain::{
    DEFAULT_TENANT, is_given_to,
    text::{Mask, headline},
};
use triyoke_egress::{Client, Policy};
use url::Url;

use crate::{
    BUNDLE_REF, Credential, GitError, GitSettings, MAX_REPOSITORY_BYTES, Repository, bundle,
    command::Git,
    linked::{self, Gathered, Linked, Remote},
    redirect::HeaderLog,
    route::Route,
};

const SIZE_CHECK_EVERY: Duration = Duration::from_millis(100);
pub(crate) const MAX_REDIRECTS: usize = 5;
const TRANSPORT: [(&str, &str); 6] = [
    ("protocol.http.allow", "always"),
    ("protocol.https.allow", "always"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
    // Keeps what arrives in one pack, whose size is watched.
    ("fetch.unpackLimit", "1"),
    ("credential.helper", ""),
];
/// How GitHub rejects a push during an incident of its own.
const PASSING: [&str; 3] = ["(failure)", "commit_refs", "Internal Server Error"];
/// Git's words for a login that is missing, has expired or lacks a permission. The last are GitHub's, for a push that
/// changes a workflow.
const NO_ACCESS: [&str; 7] = [
    "could not read Username",
    "Authentication failed",
    "error: 401",
    "error: 403",
    "HTTP 401",
    "HTTP 403",
    "refusing to allow",
];
/// Git's words for failures that do not pass by themselves, what each means, and its kind.
const LASTING: [(&[&str], &str, Kind); 8] = [
    (
        &NO_ACCESS,
        "refused access; check the address, and git.credentials for its host and this tenant",
        GitError::Denied,
    ),
    (
        &["error: 30"],
        "has moved; give the address that it redirects to",
        GitError::Refused,
    ),
    (
        &[
            "couldn't find remote ref",
            "not our ref",
            "invalid refspec",
            "unadvertised object",
        ],
        "has no such branch, tag or commit",
        GitError::Refused,
    ),
    (
        &["[rejected]", "[remote rejected]", "HTTP 413"],
        "rejected the push",
        GitError::Refused,
    ),
    // GitHub hides a private repository from a token that may not read it.
    (
        &["not found"],
        "is not a git repository, or the login may not see it",
        GitError::Denied,
    ),
    (
        &["not valid: is this a git repository"],
        "is not a git repository",
        GitError::Refused,
    ),
    (
        &["certificate"],
        "has a certificate that is not trusted; set git.ca_file",
        GitError::Refused,
    ),
    (
        &["mismatched algorithms"],
        "does not use SHA-1 object names, the only kind supported",
        GitError::Refused,
    ),
];
const ALL_BRANCHES_AND_TAGS: [&str; 2] = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"];

type Kind = fn(String) -> GitError;

/// Git over HTTP and HTTPS. It connects only to addresses that the egress rules have passed. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Remotes {
    settings: Arc<GitSettings>,
    policy: Policy,
    tenant: String,
}

#[derive(Debug)]
pub struct Cloned {
    pub commit: String,
    /// The commit with all its history, its submodules and its Git LFS files.
    pub bundle: Bytes,
    /// What the bundle lacks, in words for the user.
    pub notices: Vec<String>,
}

/// Accepts only what [`Remotes`] can reach.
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
        if let Some((name, _)) = settings
            .credentials
            .iter()
            .find(|(_, login)| origin_of(login).is_none())
        {
            return Err(GitError::Refused(format!(
                "git.credentials.{name}.host must be a host, such as github.com"
            )));
        }
        Ok(Self {
            settings: Arc::new(settings.clone()),
            policy,
            tenant: DEFAULT_TENANT.into(),
        })
    }

    /// The same remotes with the credentials that `tenant` may use, in place of the default tenant's. The tokens are
    /// read anew, so that one which has been replaced takes effect with no restart.
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self {
            tenant: tenant.into(),
            settings: Arc::new(self.settings.with_current_tokens()),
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

    /// Fetches `git_ref`, or else the default branch.
    pub async fn clone_repo(&self, url: &str, git_ref: Option<&str>) -> Result<Cloned, GitError> {
        let url = remote_url(url)?;
        let wanted = git_ref.unwrap_or("HEAD");
        let missing = || {
            GitError::Refused(format!(
                "{url} has no branch, tag or commit `{}`",
                headline(wanted, 100)
            ))
        };
        if wanted.starts_with(['-', '+']) || wanted.contains([':', '*', '^', '~']) {
            return Err(missing());
        }
        let repository = Repository::empty()?;
        // A server resolves names and whole ids, so a short id has to be looked for among everything.
        let short_id =
            (4..40).contains(&wanted.len()) && wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (refspecs, name): (&[&str], _) = match short_id {
            true => (&ALL_BRANCHES_AND_TAGS, wanted),
            false => (&[wanted], "FETCH_HEAD"),
        };
        let source = Remote {
            remotes: self.clone(),
            url: self.fetch(&repository, &url, &[], refspecs).await?,
        };
        let commit = repository
            .place()
            .resolve(name)
            .await?
            .ok_or_else(missing)?;
        let Gathered { linked, notices } =
            linked::gather(repository.place(), &commit, source).await?;
        let bundle = bundle::write(
            repository.place(),
            &commit,
            &[BUNDLE_REF],
            linked.as_ref().map(Linked::tree),
        )
        .await?;
        Ok(Cloned {
            commit,
            bundle,
            notices,
        })
    }

    /// Never forces, so no commit on the remote is lost. Safe to repeat.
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
        self.talk(git, &url, self.credential(&url)).await
    }

    /// The token for the host of `url`, which also opens that host's API.
    pub fn token(&self, url: &Url) -> Option<&SecretString> {
        self.credential(url).map(|login| &login.token)
    }

    /// Each token, plain and as it is sent.
    pub fn secrets(&self) -> Vec<String> {
        let forms = |login: &Credential| [basic(login), login.token.expose_secret().to_owned()];
        self.settings
            .credentials
            .values()
            .flat_map(forms)
            .filter(|secret| !secret.is_empty())
            .collect()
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

    /// For requests that git does not make, under the same address rules, authorities and time limit.
    pub(crate) fn client(&self) -> Client {
        Client::new(self.policy.clone(), self.settings.timeout)
            .trusting(self.settings.ca_file.clone())
    }

    /// The `Authorization` header for the host of `url`.
    pub(crate) fn authorization(&self, url: &Url) -> Option<String> {
        self.credential(url)
            .map(|login| format!("Basic {}", basic(login)))
    }

    /// A login that names the tenant outranks one that is merely given to it.
    fn credential(&self, url: &Url) -> Option<&Credential> {
        let of_host = || {
            self.settings
                .credentials
                .values()
                .filter(|login| origin_of(login) == Some(url.origin()))
        };
        let own = of_host().find(|login| login.tenants.contains(&self.tenant));
        own.or_else(|| of_host().find(|login| is_given_to(&login.tenants, &self.tenant)))
    }

    /// Returns the address that answered. Git follows no redirect itself, since it would not check the new address.
    async fn fetch(
        &self,
        repository: &Repository,
        url: &Url,
        options: &[&str],
        refspecs: &[&str],
    ) -> Result<Url, GitError> {
        let (mut url, login) = (url.clone(), self.credential(url));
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
                fetched = self.talk(git, &url, login) => fetched,
                () = outgrown(repository.path()) => return Err(GitError::TooLarge),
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

    async fn talk(
        &self,
        git: Git<'_>,
        url: &Url,
        login: Option<&Credential>,
    ) -> Result<(), GitError> {
        let route = Route::to(url, &self.policy).await?;
        let mut git = route.hold(git).deadline(self.settings.timeout);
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
                &format!("Authorization: Basic {}", basic(login)),
            );
        }
        match git.bytes().await {
            Err(GitError::Failed { message, .. }) => {
                let message = Mask::of_any_length(self.secrets()).apply(message);
                Err(route
                    .incident()
                    .map_or_else(|| diagnose(url, &message), GitError::from))
            }
            other => other.map(drop),
        }
    }
}

fn origin_of(login: &Credential) -> Option<url::Origin> {
    let scheme = if login.host.contains("://") {
        ""
    } else {
        "https://"
    };
    remote_url(&format!("{scheme}{}", login.host))
        .ok()
        .filter(|url| url.path() == "/")
        .map(|url| url.origin())
}

fn basic(login: &Credential) -> String {
    BASE64_STANDARD.encode(format!(
        "{}:{}",
        login.username,
        login.token.expose_secret()
    ))
}

/// Git has one exit status for every failure, so its words have to tell a lasting one from an outage.
fn diagnose(url: &Url, message: &str) -> GitError {
    let words = message.replace(url.as_str(), "");
    let shows = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    let advice = LASTING
        .iter()
        .find(|(signs, ..)| shows(signs) && !shows(&PASSING));
    let Some((_, advice, kind)) = advice else {
        return GitError::Unavailable(format!("cannot reach {url}: {message}"));
    };
    kind(format!("{url} {advice} ({message})"))
}

/// Returns once the packs that are arriving, with the log of their headers, pass the limit.
async fn outgrown(repository: &Path) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_incident_is_an_outage_whatever_the_repository_is_called() {
        let url: Url = "https://git.test/acme/certificates".parse().unwrap();
        let messages = [
            "unable to access 'https://git.test/acme/certificates/': The requested URL returned error: 502",
            "[remote rejected] (Internal Server Error)",
            "[remote rejected] (protected branch hook declined)",
        ];
        assert_eq!(
            messages.map(|message| diagnose(&url, message).is_transient()),
            [true, true, false]
        );
    }
}
