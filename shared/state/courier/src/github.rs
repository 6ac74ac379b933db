//! Pull requests and commit statuses, through GitHub's REST API.

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use triyoke_domain::{Job, JobError, text::headline};
use triyoke_git::{GitError, GitHubApi, Remotes};
use url::Url;

use crate::{CourierSettings, settings::repository_path};

/// One repository on the operator's GitHub server.
pub(crate) struct GitHub {
    api: GitHubApi,
    /// As it is named now, which a rename or a new owner changes.
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    name: String,
    owner: Owner,
    default_branch: String,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

#[derive(Deserialize)]
pub(crate) struct PullRequest {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    pub merge_commit_sha: Option<String>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    /// None for a fork that has been deleted.
    repo: Option<RepositoryId>,
}

#[derive(Deserialize)]
struct RepositoryId {
    id: u64,
}

/// The pull request that a delivery asks for.
pub(crate) struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: String,
    pub body: String,
}

/// The mark beside a delivered commit.
pub(crate) struct CommitStatus {
    pub context: &'static str,
    pub description: String,
    pub link: Option<String>,
}

impl GitHub {
    /// The owner and the name of the repository at `remote`. Only the configured server's login
    /// ever goes to its API.
    pub fn name_of<'a>(
        remote: &'a Url,
        settings: &CourierSettings,
        remotes: &Remotes,
    ) -> Result<[&'a str; 2], JobError> {
        let server = &settings.github_url;
        let needs = |what: String| Err(JobError(format!("deliver.pull_request needs {what}")));
        let path: Vec<&str> = repository_path(remote).split('/').collect();
        match path[..] {
            ["", owner, name] if remote.origin() == server.origin() => {
                if !remotes.has_login(remote) {
                    return needs(format!(
                        "git.credentials for {} that name this tenant",
                        remote.authority()
                    ));
                }
                Ok([owner, name])
            }
            _ => needs(format!(
                "a remote like {server}OWNER/NAME (courier.github_url)"
            )),
        }
    }

    pub async fn open(api: GitHubApi, [owner, name]: [&str; 2]) -> Result<Self, GitError> {
        let repository = api.get(api.url(&["repos", owner, name])).await?;
        Ok(Self { api, repository })
    }

    pub fn default_branch(&self) -> &str {
        &self.repository.default_branch
    }

    /// The branch that the job's pull request is for.
    pub async fn base(&self, job: &Job) -> Result<String, GitError> {
        if let Some(base) = job.deliver.as_ref().and_then(|it| it.base.clone()) {
            return Ok(base);
        }
        if let Some(name) = &job.git_ref {
            let name = name.trim_start_matches("refs/heads/");
            let branch = self.api.find::<Named>(self.url(&["branches", name]));
            if let Some(Named { name }) = branch.await? {
                return Ok(name);
            }
        }
        Ok(self.default_branch().to_owned())
    }

    /// The branch's open pull request, or else its latest.
    pub async fn pull_request(&self, branch: &str) -> Result<Option<PullRequest>, GitError> {
        let head = format!("{}:{branch}", self.repository.owner.login);
        let mut listing = self.url(&["pulls"]);
        let query = [("head", &*head), ("state", "all"), ("per_page", "100")];
        listing.query_pairs_mut().extend_pairs(query);
        let pulls: Vec<PullRequest> = self.api.get(listing).await?;
        // GitHub ignores a filter that it cannot read, and a fork's branch may have the same name.
        let is_ours = |pull: &PullRequest| {
            let source = pull.head.repo.as_ref().map(|it| it.id);
            pull.head.branch == branch && source == Some(self.repository.id)
        };
        let ours = pulls.into_iter().filter(is_ours);
        Ok(ours.max_by_key(|pull| (pull.is_open(), pull.number)))
    }

    pub async fn create(&self, request: NewPullRequest<'_>) -> Result<PullRequest, GitError> {
        let new = json!({
            "title": request.title,
            "body": request.body,
            "head": request.branch,
            "base": request.base,
        });
        self.api
            .send(Method::POST, self.url(&["pulls"]), &new)
            .await
    }

    pub async fn rewrite(&self, pull: &PullRequest, body: &str) -> Result<PullRequest, GitError> {
        let url = self.url(&["pulls", &pull.number.to_string()]);
        let change = json!({ "body": body });
        self.api.send(Method::PATCH, url, &change).await
    }

    pub async fn mark(&self, commit: &str, status: CommitStatus) -> Result<(), GitError> {
        let status = json!({
            "state": "success",
            "context": status.context,
            // GitHub takes 140 characters.
            "description": headline(&status.description, 130),
            "target_url": status.link,
        });
        let url = self.url(&["statuses", commit]);
        let sending = self.api.send::<IgnoredAny>(Method::POST, url, &status);
        sending.await.map(drop)
    }

    fn url(&self, path: &[&str]) -> Url {
        let Repository { owner, name, .. } = &self.repository;
        self.api
            .url(&[&["repos", &owner.login, name], path].concat())
    }
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    /// The branch that it is for now. A reviewer may have changed that.
    pub fn base(&self) -> &str {
        &self.base.branch
    }

    /// The ref that keeps its last commit, also once its branch is deleted.
    pub fn head_ref(&self) -> String {
        format!("refs/pull/{}/head", self.number)
    }

    pub fn url(&self) -> String {
        headline(&self.html_url, 500)
    }
}
