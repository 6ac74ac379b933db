//! Tokens, of which the store keeps only a hash.

mod passes;
mod sessions;

use blake3::Hash;
pub(crate) use passes::Pass;
use secrecy::SecretString;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use triyoke_client::{ErrorKind, Result};
use triyoke_domain::{DEFAULT_TENANT, text::headline};
use triyoke_runs::{RunsError, format, now};
use triyoke_store::{Committed, Range, Require, Score, Store, Version, Write};

/// Index: the hashes of all tokens, by age.
const TOKENS: &str = "tokens";
/// Record: present once any token has been made, so that revoking them all does not bring on a new
/// first one.
const ISSUED: &str = "tokens-issued";
const ID_CHARS: usize = 12;

/// The tokens of one installation.
#[derive(Clone)]
pub struct Tokens {
    store: Store,
    /// The hash of the token in the settings.
    operator: Option<Hash>,
}

/// What a token allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// Owns the runs that the token submits.
    pub tenant: String,
    /// Reaches every tenant's runs, and the metrics.
    pub operator: bool,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// Names the token in lists and logs. It is no secret.
    pub id: String,
    /// What the token is for, in its maker's words.
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    /// RFC 3339.
    pub created_at: String,
}

#[derive(Clone, Debug)]
pub struct IssuedToken {
    pub token: Token,
    /// Nobody can show it again.
    pub secret: SecretString,
}

impl Grant {
    pub fn operator() -> Self {
        Self {
            operator: true,
            ..Self::tenant(DEFAULT_TENANT)
        }
    }

    pub fn tenant(name: &str) -> Self {
        Self {
            tenant: name.to_owned(),
            operator: false,
            read_only: false,
        }
    }

    pub fn read_only(self) -> Self {
        Self {
            read_only: true,
            ..self
        }
    }
}

impl Tokens {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            operator: None,
        }
    }

    pub async fn create(&self, name: &str, grant: Grant) -> Result<IssuedToken> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
        if !(1..=64).contains(&grant.tenant.len()) || !grant.tenant.bytes().all(plain) {
            return Err(
                ErrorKind::Refused.because("a tenant's name is 1 to 64 letters, digits or -_.@")
            );
        }
        let (issued, writes) = issue(name, grant);
        self.commit(&[], writes).await?;
        Ok(issued)
    }

    /// Oldest first. The token in the settings is not among them.
    pub async fn list(&self) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        for hash in self.hashes().await? {
            tokens.extend(self.read(&key(&hash)).await?);
        }
        Ok(tokens)
    }

    /// Every replica refuses the token from its next request on, and so do the browsers that logged
    /// in with it.
    pub async fn revoke(&self, id: &str) -> Result<()> {
        let hash = self
            .hashes()
            .await?
            .into_iter()
            .find(|hash| hash.get(..ID_CHARS) == Some(id));
        // The text is not repeated, in case it is the secret itself.
        let hash = hash.ok_or_else(|| {
            ErrorKind::NotFound.because("no token has this id; list the tokens to see theirs")
        })?;
        let writes = vec![
            Write::Delete { key: key(&hash) },
            Write::Unindex {
                index: TOKENS.to_owned(),
                member: hash,
            },
        ];
        self.commit(&[], writes).await.map(drop)
    }

    pub(crate) fn with_operator(self, secret: Option<&str>) -> Self {
        Self {
            operator: secret.map(hash_of),
            ..self
        }
    }

    /// Makes an installation's first token. Of replicas that start together, one gets it.
    pub(crate) async fn create_first(&self) -> Result<Option<IssuedToken>> {
        let (issued, writes) = issue("first start", Grant::operator());
        Ok(self
            .commit(
                &[Require::Absent {
                    key: ISSUED.to_owned(),
                }],
                writes,
            )
            .await?
            .then_some(issued))
    }

    pub(crate) async fn grant(&self, hash: Hash) -> Result<Option<Grant>> {
        if self.operator == Some(hash) {
            return Ok(Some(Grant::operator()));
        }
        Ok(self
            .read::<Token>(&key(&hash.to_hex()))
            .await?
            .map(|token| token.grant))
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let record = self.store.get(key).await.map_err(RunsError::from)?;
        Ok(record
            .map(|record| format::decode("a token", &record.value))
            .transpose()?)
    }

    async fn commit(&self, requires: &[Require], writes: Vec<Write>) -> Result<bool> {
        Ok(self
            .store
            .commit(requires, writes)
            .await
            .map_err(RunsError::from)?
            == Committed::Yes)
    }

    async fn hashes(&self) -> Result<Vec<String>> {
        let members = self
            .store
            .range(TOKENS, Range::default())
            .await
            .map_err(RunsError::from)?;
        Ok(members.into_iter().map(|(hash, _)| hash).collect())
    }
}

/// Secrets are 256 random bits, so a fast hash protects them as well as a slow one.
pub(crate) fn hash_of(secret: &str) -> Hash {
    blake3::hash(secret.as_bytes())
}

fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

fn put(key: String, value: &impl Serialize) -> Write {
    Write::Put {
        key,
        version: Version::new(),
        value: format::encode(value),
    }
}

fn issue(name: &str, grant: Grant) -> (IssuedToken, Vec<Write>) {
    let secret = format!("tyk_{}", new_secret());
    let hash = hash_of(&secret).to_string();
    let created_at = format!("{:.0}", jiff::Timestamp::now());
    let token = Token {
        id: hash[..ID_CHARS].to_owned(),
        name: headline(name, 100),
        grant,
        created_at,
    };
    let writes = vec![
        put(key(&hash), &token),
        put(ISSUED.to_owned(), &true),
        Write::Index {
            index: TOKENS.to_owned(),
            member: hash,
            score: Score::At(now()),
        },
    ];
    (
        IssuedToken {
            token,
            secret: secret.into(),
        },
        writes,
    )
}

fn key(hash: &str) -> String {
    format!("token/{hash}")
}
