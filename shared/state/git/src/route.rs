//! Holds git to the addresses that the egress rules allow.

use std::{net::SocketAddr, path::Path};

use triyoke_egress::{Gateway, Incident, Policy};
use url::Url;

use crate::{
    GitError,
    command::{Git, Place},
};

/// A git before 2.37 ignores it.
const PIN: &str = "http.curloptResolve";

/// The way to one URL.
pub(crate) enum Route {
    /// Git connects by itself: to the URL's address, or to those that its name is pinned to.
    Direct { pin: Option<String> },
    /// It costs a port, so it is only for a git that cannot pin, and for an upstream proxy, which
    /// git would give the name in place of the checked address.
    Through(Gateway),
}

impl Route {
    pub async fn to(url: &Url, policy: &Policy) -> Result<Self, GitError> {
        if let Some(addresses) = policy.direct_addresses(url).await? {
            let Some(name) = url.domain() else {
                return Ok(Self::Direct { pin: None });
            };
            if can_pin().await? {
                return Ok(Self::Direct {
                    pin: Some(pin(name, &addresses)),
                });
            }
        }
        Ok(Self::Through(Gateway::open(policy).await?))
    }

    /// Makes `git` take this route and no other. With redirects off, git also ignores a remote's
    /// word that its objects are elsewhere.
    pub fn apply_to<'a>(&self, git: Git<'a>) -> Git<'a> {
        let git = git.config("http.followRedirects", "false");
        match self {
            Self::Direct { pin: None } => git,
            Self::Direct { pin: Some(pin) } => git.config(PIN, pin),
            Self::Through(gateway) => git
                .config("http.proxy", gateway.url())
                .config("http.proxyAuthMethod", "basic"),
        }
    }

    pub fn incident(&self) -> Option<Incident> {
        match self {
            Self::Direct { .. } => None,
            Self::Through(gateway) => gateway.incident(),
        }
    }
}

async fn can_pin() -> Result<bool, GitError> {
    let known = Place::Ours(Path::new("/"))
        .git(&["help", "--config"])
        .text()
        .await?;
    Ok(known.lines().any(|key| key == PIN))
}

/// The setting that pins `name` to `addresses`. `addresses` is never empty, and all have the URL's
/// port.
fn pin(name: &str, addresses: &[SocketAddr]) -> String {
    let written = addresses.iter().map(|address| match address {
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    });
    format!(
        "{name}:{}:{}",
        addresses[0].port(),
        written.collect::<Vec<_>>().join(",")
    )
}

#[cfg(test)]
mod tests {
    use triyoke_testbed::{GitServer, Worktree};

    use super::*;

    #[test]
    fn a_pin_lists_addresses_of_both_families() {
        let addresses = ["11.0.0.1:443", "[2600::1]:443"].map(|text| text.parse().unwrap());
        assert_eq!(
            pin("git.test", &addresses),
            "git.test:443:11.0.0.1,[2600::1]"
        );
    }

    #[tokio::test]
    async fn git_obeys_a_pin_exactly_if_it_is_taken_to() {
        let server = GitServer::start().await;
        let source = Worktree::init();
        source.commit(&[("a", "1")]);
        // A label of more than 63 bytes fails in the resolver, before any query is sent.
        let name = format!("{}.test", "x".repeat(64));
        let url = server.host("open.git", &source).replace("127.0.0.1", &name);
        let route = Route::Direct {
            pin: Some(pin(&name, &[server.http.host.parse().unwrap()])),
        };
        let listing = Place::Ours(source.path())
            .git(&["ls-remote", &url])
            .config("protocol.http.allow", "always");
        let listed = route.apply_to(listing).text().await;
        assert_eq!(listed.is_ok(), can_pin().await.unwrap(), "{listed:?}");
    }
}
