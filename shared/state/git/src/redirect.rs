//! Finds out where a remote sent git, which git says only in its trace of HTTP headers.

use std::path::PathBuf;

use tokio::{fs, io::AsyncReadExt};
use url::Url;

use crate::{Repository, command::Git};

/// What git adds to a repository's URL for its first request.
const FIRST_REQUEST: &str = "/info/refs?service=git-upload-pack";
/// Room for the headers of the answer to that.
const MAX_READ_BYTES: u64 = 1 << 20;

pub(crate) struct HeaderLog(PathBuf);

impl HeaderLog {
    pub fn inside(repository: &Repository) -> Self {
        Self(repository.path().join("headers.log"))
    }

    pub fn attach<'a>(&self, git: Git<'a>) -> Git<'a> {
        git.env("GIT_TRACE_CURL", &self.0)
            .env("GIT_TRACE_CURL_NO_DATA", "1")
            .env("GIT_TRACE_BARE", "1")
    }

    /// The repository's new address, if a fetch from `url` was redirected. It empties the log.
    pub async fn take_redirect(self, url: &Url) -> Option<String> {
        let mut log = Vec::new();
        fs::File::open(&self.0)
            .await
            .ok()?
            .take(MAX_READ_BYTES)
            .read_to_end(&mut log)
            .await
            .ok()?;
        fs::remove_file(&self.0).await.ok()?;
        redirect(url, &String::from_utf8_lossy(&log))
    }
}

fn redirect(url: &Url, log: &str) -> Option<String> {
    let mut headers = log
        .lines()
        .filter_map(|line| line.strip_prefix("<= Recv header: ")?.split_once(':'));
    let (_, location) = headers.find(|(name, _)| name.eq_ignore_ascii_case("location"))?;
    let asked = Url::parse(&format!(
        "{}{FIRST_REQUEST}",
        url.as_str().trim_end_matches('/')
    ))
    .ok()?;
    asked
        .join(location.trim())
        .ok()?
        .as_str()
        .strip_suffix(FIRST_REQUEST)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_counts_only_if_it_leads_to_a_repository() {
        let url = Url::parse("https://git.test/old").unwrap();
        let after =
            |location: &str| redirect(&url, &format!("<= Recv header: Location: {location}\n"));
        assert_eq!(
            after(&format!("/new.git{FIRST_REQUEST}")).as_deref(),
            Some("https://git.test/new.git")
        );
        assert_eq!(after("https://git.test/sign-in"), None);
    }
}
