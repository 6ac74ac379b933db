//! Logs in as a GitHub App, whose key buys a token that lasts an hour.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use triyoke_egress::Client;
use url::Url;

use crate::{GitError, GitHubApi};

/// A token must outlast the clone or push that it is used for.
const RENEW_BEFORE: SignedDuration = SignedDuration::from_mins(15);

/// The settings of `[git.credentials.NAME.app]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHubApp {
    /// Its client id or its app id.
    pub id: String,
    /// The text of the PEM file that GitHub gives out.
    pub private_key: SecretString,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct InstallationToken {
    pub token: SecretString,
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

impl GitHubApp {
    /// A token for the repository at `url`. None if the app is not installed there.
    pub(crate) async fn token_for(
        &self,
        url: &Url,
        client: Client,
        root: Url,
    ) -> Result<Option<InstallationToken>, GitError> {
        let mut path = url.path_segments().into_iter().flatten();
        let (Some(owner), Some(name)) = (path.next(), path.next()) else {
            return Ok(None);
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        let api = GitHubApi {
            client,
            root,
            token: self.signed_claim(Timestamp::now())?,
        };
        let lookup = api.url(&["repos", owner, name, "installation"]);
        let Some(Installation { id }) = api.find(lookup).await? else {
            return Ok(None);
        };
        let tokens = api.url(&["app", "installations", &id.to_string(), "access_tokens"]);
        api.send(Method::POST, tokens, &json!({})).await.map(Some)
    }

    pub(crate) fn key(&self) -> Result<RsaKeyPair, GitError> {
        let pem = self.private_key.expose_secret().as_bytes();
        let key = match PrivateKeyDer::from_pem_slice(pem) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let advice = "app.private_key must be the text of the app's PEM file, with its line breaks";
        key.ok_or_else(|| GitError::Refused(advice.into()))
    }

    /// A JSON Web Token. GitHub allows it ten minutes, and its clock may differ from ours.
    fn signed_claim(&self, now: Timestamp) -> Result<SecretString, GitError> {
        let now = now.as_second();
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id, "iat": now - 60, "exp": now + 480}),
        ];
        let claim = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let key = self.key()?;
        let mut signature = vec![0; key.public_modulus_len()];
        let random = SystemRandom::new();
        key.sign(&RSA_PKCS1_SHA256, &random, claim.as_bytes(), &mut signature)
            .map_err(|_| GitError::Refused("app.private_key cannot sign".into()))?;
        Ok(format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

impl InstallationToken {
    pub fn is_fresh(&self) -> bool {
        self.expires_at.duration_since(Timestamp::now()) > RENEW_BEFORE
    }
}
