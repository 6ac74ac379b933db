//! Opens a pull request through GitHub's REST API.

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use triyoke_domain::{JobError, RunId, text::headline};
use triyoke_git::Remotes;
use url::Url;

use crate::{
    CourierSettings,
    failure::Failure,
    http::{Http, Session, unreachable},
    settings::repository_path,
};

const MAX_ANSWER_BYTES: usize = 8 << 20;

/// One repository on the operator's GitHub server.
pub(crate) struct GitHub {
    api: Url,
    owner: String,
    name: String,
    token: SecretString,
}

pub(crate) struct Proposal<'a> {
    pub run: &'a RunId,
    pub branch: &'a str,
    pub base: Option<&'a str>,
    /// The job's `ref`, which is the base if it names a branch.
    pub started_from: Option<&'a str>,
    pub title: String,
    /// Names the run, by which a retry knows its own pull request.
    pub body: String,
}

impl GitHub {
    /// Only the configured server's token ever goes to its API.
    pub fn of(remote: &Url, settings: &CourierSettings, remotes: &Remotes) -> Result<Self, JobError> {
        let server = &settings.github_url;
        let needs = |what: String| JobError(format!("deliver.pull_request needs {what}"));
        let path: Vec<&str> = repository_path(remote).split('/').collect();
        let (&["", owner, name], true) = (&path[..], remote.origin() == server.origin()) else {
            return Err(needs(format!("a remote like {server}OWNER/NAME (courier.github_url)")));
        };
        let token =
            remotes.token(remote).ok_or_else(|| needs(format!("git.credentials for {}", remote.authority())))?;
        Ok(Self { api: settings.github_api(), owner: owner.into(), name: name.into(), token: token.clone() })
    }

    /// Returns the pull request's URL. One that is already open for the branch gets the new verdict.
    pub async fn propose(&self, http: &Http, proposal: &Proposal<'_>) -> Result<String, Failure> {
        let session = http.session().await?;
        let head = format!("{}:{}", self.owner, proposal.branch);
        let listing = self.request(&session, Method::GET, &["pulls"]).query(&[("head", &*head), ("state", "all")]);
        let earlier = ask(&session, listing).await?;
        let earlier = || earlier.as_array().into_iter().flatten();
        let is_ours = |pull: &&Value| pull["body"].as_str().is_some_and(|body| body.contains(proposal.run.as_str()));
        let pull = match (earlier().find(is_ours), earlier().find(|pull| pull["state"] == "open")) {
            (Some(ours), _) => ours.clone(),
            (None, Some(open)) => {
                let update = self.request(&session, Method::PATCH, &["pulls", &open["number"].to_string()]);
                ask(&session, update.json(&json!({ "body": proposal.body }))).await?
            }
            (None, None) => {
                let base = self.base(&session, proposal).await?;
                let new = json!({ "title": proposal.title, "body": proposal.body, "head": head, "base": base });
                ask(&session, self.request(&session, Method::POST, &["pulls"]).json(&new)).await?
            }
        };
        text(&pull, "html_url")
    }

    async fn base(&self, session: &Session, proposal: &Proposal<'_>) -> Result<String, Failure> {
        if let Some(base) = proposal.base {
            return Ok(base.into());
        }
        if let Some(name) = proposal.started_from.map(|name| name.trim_start_matches("refs/heads/")) {
            let answer = session.send(self.request(session, Method::GET, &["branches", name])).await?;
            if answer.status() != StatusCode::NOT_FOUND {
                return text(&read(answer).await?, "name");
            }
        }
        text(&ask(session, self.request(session, Method::GET, &[])).await?, "default_branch")
    }

    fn request(&self, session: &Session, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.api.clone();
        let segments = ["repos", &self.owner, &self.name].into_iter().chain(path.iter().copied());
        url.path_segments_mut().expect("an http(s) URL has a path").pop_if_empty().extend(segments);
        (session.client.request(method, url))
            .bearer_auth(self.token.expose_secret())
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28")
    }
}

async fn ask(session: &Session, request: RequestBuilder) -> Result<Value, Failure> {
    read(session.send(request).await?).await
}

async fn read(mut answer: Response) -> Result<Value, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(unreachable)?.filter(|_| bytes.len() < MAX_ANSWER_BYTES) {
        bytes.extend_from_slice(&chunk);
    }
    let (status, body) = (answer.status(), serde_json::from_slice::<Value>(&bytes));
    if status.is_success() {
        return body.map_err(|error| Failure::Transient(format!("GitHub's answer cannot be read: {error}")));
    }
    let body = body.unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten().map(Value::to_string);
    let said: Vec<String> = body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
    let said = said.join(" ");
    // A pull request that exists already is one that the next try finds.
    let passes = status.is_server_error()
        || status == StatusCode::TOO_MANY_REQUESTS
        || ["rate limit", "already exists"].iter().any(|phrase| said.contains(phrase));
    Err(Failure::new(passes, format!("GitHub answered {}: {}", status.as_u16(), headline(&said, 500))))
}

fn text(answer: &Value, field: &str) -> Result<String, Failure> {
    let missing = || Failure::Permanent(format!("GitHub's answer has no {field}; check courier.github_api_url"));
    answer[field].as_str().map(|value| headline(value, 500)).ok_or_else(missing)
}
