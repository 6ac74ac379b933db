//! Passes, each of which opens one preview and nothing else. A pass ends with the token that asked
//! for it.

use std::time::Duration;

use blake3::Hash;
use serde::{Deserialize, Serialize};
use triyoke_client::Result;
use triyoke_domain::{Millis, Run, RunId};
use triyoke_runs::now;

use super::{Tokens, hash_of, new_secret, sessions::after};

#[derive(Serialize, Deserialize)]
pub(crate) struct Pass {
    run: RunId,
    pub tenant: String,
    token_hash: String,
    /// The app's first page.
    pub path: String,
    pub link_expires_at: Millis,
    /// For a browser that has followed the link.
    pub expires_at: Millis,
    /// Only the cookie holds it, so a link in a proxy's log is of no use once it has expired.
    cookie_secret: String,
}

impl Pass {
    pub fn new(run: &Run, token: Hash, path: String, link_ttl: Duration, ttl: Duration) -> Self {
        Self {
            run: run.id.clone(),
            tenant: run.origin.tenant.clone(),
            token_hash: token.to_string(),
            path,
            link_expires_at: after(link_ttl.min(ttl)),
            expires_at: after(ttl),
            cookie_secret: new_secret(),
        }
    }

    pub fn cookie(&self, link_secret: &str) -> String {
        format!("{link_secret}.{}", self.cookie_secret)
    }
}

impl Tokens {
    /// Returns the secret for its link.
    pub(crate) async fn issue_pass(&self, pass: &Pass) -> Result<String> {
        let secret = new_secret();
        self.keep_until(key(&secret), pass, pass.expires_at).await?;
        Ok(secret)
    }

    pub(crate) async fn pass_of_link(&self, secret: &str, run: &RunId) -> Result<Option<Pass>> {
        let pass = self.valid_pass(secret, run).await?;
        Ok(pass.filter(|pass| now() < pass.link_expires_at))
    }

    pub(crate) async fn pass_of_cookie(&self, cookie: &str, run: &RunId) -> Result<Option<Pass>> {
        let (secret, _) = cookie.split_once('.').unwrap_or_default();
        let pass = self.valid_pass(secret, run).await?;
        // Hashes are compared in constant time.
        Ok(pass.filter(|pass| hash_of(&pass.cookie(secret)) == hash_of(cookie)))
    }

    async fn valid_pass(&self, secret: &str, run: &RunId) -> Result<Option<Pass>> {
        let pass = self.read::<Pass>(&key(secret)).await?;
        let pass = pass.filter(|pass| pass.run == *run && now() < pass.expires_at);
        let Some(token) = pass.as_ref().and_then(|it| it.token_hash.parse().ok()) else {
            return Ok(None);
        };
        Ok(self.grant(token).await?.and(pass))
    }
}

fn key(secret: &str) -> String {
    format!("pass/{}", hash_of(secret))
}
