//! Fetches submodules, and downloads large files by Git LFS's batch API, under the rules of any
//! clone.

use std::collections::HashMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, Response, StatusCode, header::LOCATION};
use serde::Deserialize;
use serde_json::json;
use triyoke_domain::text::headline;
use triyoke_egress::{Call, Client};
use url::Url;

use super::{
    address,
    listing::{LargeFile, Submodule},
    paths::shown,
    source::Source,
};
use crate::{GitError, Remotes, Repository, bundle, limits::MAX_REDIRECTS};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// The most that GitHub takes in one request.
const FILES_IN_A_BATCH: usize = 100;
const DOWNLOADS_AT_ONCE: usize = 8;
const MAX_BATCH_ANSWER_BYTES: usize = 8 << 20;

/// A repository at the address that it was fetched from.
pub(crate) struct Remote {
    pub remotes: Remotes,
    pub url: Url,
}

/// One Git LFS server.
struct Server {
    client: Client,
    endpoint: Url,
    /// The value of the `Authorization` header for the endpoint's host.
    login: Option<String>,
}

#[derive(Deserialize)]
struct Batch {
    objects: Vec<Offer>,
}

#[derive(Deserialize)]
struct Offer {
    oid: String,
    actions: Option<Actions>,
}

#[derive(Deserialize)]
struct Actions {
    download: Option<Download>,
}

#[derive(Deserialize)]
struct Download {
    href: String,
    header: Option<HashMap<String, String>>,
}

impl Source for Remote {
    async fn submodule(&self, submodule: &Submodule) -> Result<Option<(Self, Bytes)>, GitError> {
        let Some(written) = &submodule.url else {
            return Ok(None);
        };
        let url = address::resolve(&self.url, written)?;
        let repository = Repository::empty()?;
        let url = self
            .remotes
            .fetch_commit(&repository, &url, &submodule.commit)
            .await?;
        let bundle = bundle::write_without_history(repository.place(), &submodule.commit).await?;
        Ok(Some((
            Self {
                remotes: self.remotes.clone(),
                url,
            },
            bundle,
        )))
    }

    async fn large_files(
        &self,
        files: &[LargeFile],
        named_server: Option<&str>,
    ) -> Result<Vec<Bytes>, GitError> {
        let endpoint = address::batch_endpoint(&self.url, named_server)?;
        let login = self.remotes.login(&endpoint).await?;
        let server = Server {
            client: self.remotes.client(),
            login: login.map(|it| it.authorization()),
            endpoint,
        };
        let mut contents = Vec::new();
        for batch in files.chunks(FILES_IN_A_BATCH) {
            let offered = server.ask_for(batch).await?;
            let downloads: Vec<_> = batch
                .iter()
                .map(|it| server.download(it, offered.get(&it.pointer.oid)))
                .collect();
            contents.extend(
                stream::iter(downloads)
                    .buffered(DOWNLOADS_AT_ONCE)
                    .try_collect::<Vec<_>>()
                    .await?,
            );
        }
        Ok(contents)
    }
}

impl Server {
    /// Where to download each file that the server has, by its `oid`.
    async fn ask_for(&self, files: &[LargeFile]) -> Result<HashMap<String, Download>, GitError> {
        let objects: Vec<_> = files
            .iter()
            .map(|it| json!({"oid": it.pointer.oid, "size": it.pointer.size}))
            .collect();
        let body = json!({"operation": "download", "transfers": ["basic"], "objects": objects})
            .to_string();
        let mut headers = vec![("accept", MEDIA_TYPE), ("content-type", MEDIA_TYPE)];
        headers.extend(self.login.as_deref().map(|login| ("authorization", login)));
        let url = &self.endpoint;
        let call = Call {
            method: Method::POST,
            url,
            headers: &headers,
            body,
            max_answer_bytes: MAX_BATCH_ANSWER_BYTES,
        };
        let answer = body_of(url, self.client.ask(call).await?)?;
        let foreign = |_| {
            GitError::Refused(format!(
                "{} does not answer like a Git LFS server",
                host_of(url)
            ))
        };
        let batch: Batch = serde_json::from_slice(&answer).map_err(foreign)?;
        Ok(batch
            .objects
            .into_iter()
            .filter_map(|offer| Some((offer.oid, offer.actions?.download?)))
            .collect())
    }

    /// The server's headers go only to the host that it gave them for, and the login only to the
    /// server's own.
    async fn download(
        &self,
        file: &LargeFile,
        offer: Option<&Download>,
    ) -> Result<Bytes, GitError> {
        let refuse = |problem: &str| {
            GitError::Refused(format!(
                "{} {problem} for {}",
                host_of(&self.endpoint),
                shown(&file.path)
            ))
        };
        let offer = offer.ok_or_else(|| refuse("has no content"))?;
        let offered_url = Url::parse(&offer.href).map_err(|_| refuse("gave no usable address"))?;
        let mut url = offered_url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let given = offer
                .header
                .iter()
                .flatten()
                .filter(|_| url.origin() == offered_url.origin());
            let mut headers: Vec<(&str, &str)> =
                given.map(|(name, value)| (&**name, &**value)).collect();
            let has_login = headers
                .iter()
                .any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
            if !has_login && url.origin() == self.endpoint.origin() {
                headers.extend(self.login.as_deref().map(|login| ("authorization", login)));
            }
            let max_answer_bytes = file.pointer.size as usize + 1;
            let call = Call {
                method: Method::GET,
                url: &url,
                headers: &headers,
                body: String::new(),
                max_answer_bytes,
            };
            let answer = self.client.ask(call).await?;
            let location = answer
                .headers()
                .get(LOCATION)
                .filter(|_| answer.status().is_redirection());
            if let Some(moved) =
                location.and_then(|location| url.join(location.to_str().ok()?).ok())
            {
                url = moved;
                continue;
            }
            let content = body_of(&url, answer)?;
            return if file.pointer.stands_for(&content) {
                Ok(content.into())
            } else {
                Err(refuse("sent other content"))
            };
        }
        Err(refuse("redirects too often"))
    }
}

fn body_of(url: &Url, answer: Response<Vec<u8>>) -> Result<Vec<u8>, GitError> {
    let status = answer.status();
    let answered = format!("{} answered {}", host_of(url), status.as_u16());
    match status {
        _ if status.is_success() => Ok(answer.into_body()),
        _ if status.is_server_error() => Err(GitError::Unavailable(answered)),
        StatusCode::TOO_MANY_REQUESTS => Err(GitError::Unavailable(answered)),
        _ => Err(GitError::Refused(format!(
            "{answered}; check its Git LFS quota, and git.credentials for that host"
        ))),
    }
}

/// The rest of a download's address is often a secret.
fn host_of(url: &Url) -> String {
    headline(&triyoke_domain::shown_host(url.as_str()), 200)
}
