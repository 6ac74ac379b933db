//! Browser sessions. Cookies go to every port of a host, so the cookie is a secret of its own and
//! never the token.

use std::time::Duration;

use blake3::Hash;
use serde::{Deserialize, Serialize};
use triyoke_client::Result;
use triyoke_domain::Millis;
use triyoke_runs::{RunsError, now};
use triyoke_store::{Score, Write};

use super::{Tokens, hash_of, new_secret, put};

/// Index: the keys of sessions and passes, by when they expire.
const SESSIONS: &str = "sessions";
const CLEARED_AT_ONCE: usize = 100;

#[derive(Serialize, Deserialize)]
struct Session {
    token_hash: String,
    expires_at: Millis,
}

impl Tokens {
    /// Returns the cookie's value.
    pub(crate) async fn open_session(&self, token: Hash, ttl: Duration) -> Result<String> {
        let cookie = new_secret();
        let session = Session {
            token_hash: token.to_string(),
            expires_at: after(ttl),
        };
        self.keep_until(key(&cookie), &session, session.expires_at)
            .await?;
        Ok(cookie)
    }

    /// Stores a session or a pass, and clears away those that have expired.
    pub(super) async fn keep_until(
        &self,
        key: String,
        value: &impl Serialize,
        expires_at: Millis,
    ) -> Result<()> {
        let expired = self
            .store
            .due(SESSIONS, CLEARED_AT_ONCE)
            .await
            .map_err(RunsError::from)?;
        let mut writes: Vec<Write> = expired
            .into_iter()
            .flat_map(|(key, _)| removal(key))
            .collect();
        writes.push(put(key.clone(), value));
        let rest = expires_at.saturating_sub(now()).try_into().unwrap_or(0);
        writes.push(Write::Index {
            index: SESSIONS.to_owned(),
            member: key,
            score: Score::After(Duration::from_millis(rest)),
        });
        self.commit(&[], writes).await.map(drop)
    }

    /// The hash of the token that opened the session, while the session lasts.
    pub(crate) async fn session_token(&self, cookie: &str) -> Result<Option<Hash>> {
        let session = self
            .read::<Session>(&key(cookie))
            .await?
            .filter(|session| now() < session.expires_at);
        Ok(session.and_then(|session| session.token_hash.parse().ok()))
    }

    pub(crate) async fn close_session(&self, cookie: &str) -> Result<()> {
        if self.session_token(cookie).await?.is_some() {
            self.commit(&[], removal(key(cookie)).into()).await?;
        }
        Ok(())
    }
}

pub(super) fn after(ttl: Duration) -> Millis {
    now().saturating_add(ttl.as_millis().try_into().unwrap_or(Millis::MAX))
}

fn removal(key: String) -> [Write; 2] {
    [
        Write::Delete { key: key.clone() },
        Write::Unindex {
            index: SESSIONS.to_owned(),
            member: key,
        },
    ]
}

fn key(cookie: &str) -> String {
    format!("session/{}", hash_of(cookie))
}
