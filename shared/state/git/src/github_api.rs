//! Calls to GitHub's REST API: its redirects, its rate limits and its errors.

use std::time::Duration;

use http::{HeaderMap, Method, Response, StatusCode, header::LOCATION};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use triyoke_domain::text::{Mask, headline};
use triyoke_egress::{Call, Client};
use url::Url;

use crate::{GitError, limits::MAX_REDIRECTS};

const MAX_ANSWER_BYTES: usize = 8 << 20;
/// What GitHub asks for when it names no time.
const USUAL_REST: Duration = Duration::from_secs(60);
/// Its limits are counted by the hour.
const LONGEST_REST: Duration = Duration::from_secs(3600);

/// One server's API, with one login.
pub struct GitHubApi {
    pub(crate) client: Client,
    pub(crate) root: Url,
    pub(crate) token: SecretString,
}

impl GitHubApi {
    /// `https://api.github.com`, or `/api/v3` on any other server.
    pub fn usual_root(server: &Url) -> Url {
        let usual = match server.origin().ascii_serialization().as_str() {
            "https://github.com" => "https://api.github.com",
            _ => "/api/v3",
        };
        server.join(usual).expect("an http(s) URL is a base")
    }

    pub fn url(&self, path: &[&str]) -> Url {
        let mut url = self.root.clone();
        url.path_segments_mut()
            .expect("an http(s) URL has a path")
            .pop_if_empty()
            .extend(path);
        url
    }

    /// None if GitHub knows no such thing, or hides it from this login.
    pub async fn find<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>, GitError> {
        match self.follow(Method::GET, url, "").await? {
            answer if answer.status() == StatusCode::NOT_FOUND => Ok(None),
            answer => read(&answer).map(Some),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, GitError> {
        read(&self.follow(Method::GET, url, "").await?)
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: &Value,
    ) -> Result<T, GitError> {
        read(&self.follow(method, url, &body.to_string()).await?)
    }

    /// A repository that was renamed or handed over answers at a new address. The login goes to no
    /// other server.
    async fn follow(
        &self,
        method: Method,
        mut url: Url,
        body: &str,
    ) -> Result<Response<String>, GitError> {
        let authorization = format!("Bearer {}", self.token.expose_secret());
        let headers = &[
            ("accept", "application/vnd.github+json"),
            ("authorization", &authorization),
            ("content-type", "application/json"),
            ("x-github-api-version", "2022-11-28"),
        ];
        // The process's own mask knows no token that was made or replaced after it started.
        let mask = Mask::new([self.token.expose_secret().to_owned()]);
        for _ in 0..=MAX_REDIRECTS {
            let call = Call {
                method: method.clone(),
                url: &url,
                headers,
                body: body.to_owned(),
                max_answer_bytes: MAX_ANSWER_BYTES,
            };
            let answer = self.client.ask(call).await?;
            if !answer.status().is_redirection() {
                return Ok(answer.map(|body| mask.apply(String::from_utf8_lossy(&body).into())));
            }
            let moved =
                header(answer.headers(), LOCATION.as_str()).and_then(|it| url.join(it).ok());
            url = moved
                .filter(|moved| moved.origin() == self.root.origin())
                .ok_or_else(|| {
                    let advice = "GitHub redirects to another server; check courier.github_api_url";
                    GitError::Refused(advice.into())
                })?;
        }
        Err(GitError::Refused(format!(
            "GitHub redirects more than {MAX_REDIRECTS} times"
        )))
    }
}

fn read<T: DeserializeOwned>(answer: &Response<String>) -> Result<T, GitError> {
    let status = answer.status();
    if status.is_success() {
        // The parser's own words would quote the answer, which may hold a new token.
        return serde_json::from_str(answer.body()).map_err(|_| {
            let advice = "GitHub's answer cannot be read; check courier.github_api_url";
            GitError::Unavailable(advice.into())
        });
    }
    let body: Value = serde_json::from_str(answer.body()).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let message = body["message"].as_str().map(str::to_owned);
    let said: Vec<String> = message
        .into_iter()
        .chain(details.map(Value::to_string))
        .collect();
    let said = said.join(" ");
    let reason = format!(
        "GitHub answered {}: {}",
        status.as_u16(),
        headline(&said, 500)
    );
    let now = jiff::Timestamp::now().as_second();
    if let Some(rest) = rest_asked_for(status, answer.headers(), &said, now) {
        return Err(GitError::Limited { reason, rest });
    }
    Err(match status.as_u16() {
        // A token that may not see the repository is told 404.
        401 | 403 | 404 => GitError::Denied(reason),
        500.. => GitError::Unavailable(reason),
        // The next attempt finds the pull request that exists already.
        _ if said.contains("already exists") => GitError::Unavailable(reason),
        _ => GitError::Refused(reason),
    })
}

/// How long GitHub wants no further request. `now` is in seconds since 1970.
fn rest_asked_for(
    status: StatusCode,
    headers: &HeaderMap,
    said: &str,
    now: i64,
) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<i64>().ok();
    let until_reset = number("x-ratelimit-reset")
        .filter(|_| number("x-ratelimit-remaining") == Some(0))
        .map(|reset| reset.saturating_sub(now));
    let is_limited = status == StatusCode::TOO_MANY_REQUESTS || said.contains("rate limit");
    match number("retry-after").or(until_reset) {
        Some(seconds) => Some(Duration::from_secs(seconds.max(1) as u64).min(LONGEST_REST)),
        None => is_limited.then_some(USUAL_REST),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rest_is_as_long_as_github_says_within_bounds() {
        let rest = |status: u16, fields: &[(&'static str, &str)], said| {
            let field =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let headers = fields.iter().map(field).collect();
            let status = StatusCode::from_u16(status).unwrap();
            rest_asked_for(status, &headers, said, 1000).map(|it| it.as_secs())
        };
        let left = |count, reset| {
            [
                ("x-ratelimit-remaining", count),
                ("x-ratelimit-reset", reset),
            ]
        };
        assert_eq!(rest(403, &[("retry-after", "30")], ""), Some(30));
        assert_eq!(rest(429, &[("retry-after", "999999")], ""), Some(3600));
        assert_eq!(rest(403, &left("0", "1900"), ""), Some(900));
        assert_eq!(rest(403, &left("0", "900"), ""), Some(1));
        assert_eq!(rest(403, &[], "a secondary rate limit"), Some(60));
        assert_eq!(rest(403, &left("12", "1900"), "Not accessible"), None);
    }
}
