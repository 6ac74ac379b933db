//! Opens a pull request through GitHub's REST API.

use http::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use triyoke_domain::{
    JobError, RunId,
    text::{Mask, headline},
};
use triyoke_egress::{Call, Client};
use triyoke_git::Remotes;
use url::Url;

use crate::{CourierSettings, error::SendError, settings::repository_path};

const MAX_ANSWER_BYTES: usize = 8 << 20;

type Answer = (StatusCode, Vec<u8>);

/// One repository on the operator's GitHub server.
pub(crate) struct GitHub {
    api: Url,
    owner: String,
    name: String,
    token: SecretString,
}

/// The pull request that a delivery asks for.
pub(crate) struct NewPullRequest<'a> {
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
    /// The repository at `remote`. Only the configured server's token ever goes to its API.
    pub fn of(
        remote: &Url,
        settings: &CourierSettings,
        remotes: &Remotes,
    ) -> Result<Self, JobError> {
        let server = &settings.github_url;
        let needs = |what: String| JobError(format!("deliver.pull_request needs {what}"));
        let path: Vec<&str> = repository_path(remote).split('/').collect();
        let (owner, name) = match path[..] {
            ["", owner, name] if remote.origin() == server.origin() => (owner, name),
            _ => {
                return Err(needs(format!(
                    "a remote like {server}OWNER/NAME (courier.github_url)"
                )));
            }
        };
        let token = remotes.token(remote).ok_or_else(|| {
            needs(format!(
                "git.credentials for {} that name this tenant",
                remote.authority()
            ))
        })?;
        Ok(Self {
            api: settings.github_api(),
            owner: owner.into(),
            name: name.into(),
            token: token.clone(),
        })
    }

    /// Returns the pull request's URL. One that is already open for the branch gets the new
    /// verdict.
    pub async fn open_pull_request(
        &self,
        client: &Client,
        request: &NewPullRequest<'_>,
    ) -> Result<String, SendError> {
        let head = format!("{}:{}", self.owner, request.branch);
        let mut listing = self.url(&["pulls"]);
        listing
            .query_pairs_mut()
            .extend_pairs([("head", &*head), ("state", "all")]);
        let earlier = read(self.send(client, Method::GET, listing, None).await?)?;
        let earlier = || earlier.as_array().into_iter().flatten();
        let is_ours = |pull: &&Value| {
            pull["body"]
                .as_str()
                .is_some_and(|body| body.contains(request.run.as_str()))
        };
        let (method, url, body) = match (
            earlier().find(is_ours),
            earlier().find(|pull| pull["state"] == "open"),
        ) {
            (Some(ours), _) => return text(ours, "html_url"),
            (None, Some(open)) => (
                Method::PATCH,
                self.url(&["pulls", &open["number"].to_string()]),
                json!({ "body": request.body }),
            ),
            (None, None) => {
                let base = self.base(client, request).await?;
                let new = json!({
                    "title": request.title,
                    "body": request.body,
                    "head": head,
                    "base": base,
                });
                (Method::POST, self.url(&["pulls"]), new)
            }
        };
        text(
            &read(self.send(client, method, url, Some(body)).await?)?,
            "html_url",
        )
    }

    async fn base(
        &self,
        client: &Client,
        request: &NewPullRequest<'_>,
    ) -> Result<String, SendError> {
        if let Some(base) = request.base {
            return Ok(base.into());
        }
        if let Some(name) = request
            .started_from
            .map(|name| name.trim_start_matches("refs/heads/"))
        {
            let (status, body) = self
                .send(client, Method::GET, self.url(&["branches", name]), None)
                .await?;
            if status != StatusCode::NOT_FOUND {
                return text(&read((status, body))?, "name");
            }
        }
        text(
            &read(self.send(client, Method::GET, self.url(&[]), None).await?)?,
            "default_branch",
        )
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.api.clone();
        let segments = ["repos", &self.owner, &self.name]
            .into_iter()
            .chain(path.iter().copied());
        url.path_segments_mut()
            .expect("an http(s) URL has a path")
            .pop_if_empty()
            .extend(segments);
        url
    }

    async fn send(
        &self,
        client: &Client,
        method: Method,
        url: Url,
        body: Option<Value>,
    ) -> Result<Answer, SendError> {
        let authorization = format!("Bearer {}", self.token.expose_secret());
        let headers = &[
            ("accept", "application/vnd.github+json"),
            ("authorization", &authorization),
            ("content-type", "application/json"),
            ("x-github-api-version", "2022-11-28"),
        ];
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let call = Call {
            method,
            url: &url,
            headers,
            body,
            max_answer_bytes: MAX_ANSWER_BYTES,
        };
        let (status, answer) = client.send(call).await?;
        // The process does not know a token that was replaced after it started, so it cannot mask
        // that one.
        let mask = Mask::new([self.token.expose_secret().to_owned()]);
        Ok((
            status,
            mask.apply(String::from_utf8_lossy(&answer).into_owned())
                .into_bytes(),
        ))
    }
}

fn read((status, bytes): Answer) -> Result<Value, SendError> {
    let body = serde_json::from_slice::<Value>(&bytes);
    if status.is_success() {
        return body.map_err(|error| {
            SendError::Transient(format!("GitHub's answer cannot be read: {error}"))
        });
    }
    let body = body.unwrap_or_default();
    let details = body["errors"]
        .as_array()
        .into_iter()
        .flatten()
        .map(Value::to_string);
    let said: Vec<String> = body["message"]
        .as_str()
        .map(str::to_owned)
        .into_iter()
        .chain(details)
        .collect();
    let said = said.join(" ");
    // The operator can renew a token or widen its permissions. One that may not see the repository
    // is told 404.
    let is_denied = matches!(
        status,
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND
    );
    // A pull request that exists already is one that the next attempt finds.
    let is_transient = status.is_server_error()
        || is_denied
        || status == StatusCode::TOO_MANY_REQUESTS
        || ["rate limit", "already exists"]
            .iter()
            .any(|phrase| said.contains(phrase));
    Err(SendError::new(
        is_transient,
        format!(
            "GitHub answered {}: {}",
            status.as_u16(),
            headline(&said, 500)
        ),
    ))
}

fn text(answer: &Value, field: &str) -> Result<String, SendError> {
    let missing = || {
        SendError::Permanent(format!(
            "GitHub's answer has no {field}; check courier.github_api_url"
        ))
    };
    answer[field]
        .as_str()
        .map(|value| headline(value, 500))
        .ok_or_else(missing)
}
