use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use triyoke_client::{ErrorKind, ServiceError};
use url::Url;

use crate::PreviewSettings;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The address that `triyoke serve` binds.
    pub listen: SocketAddr,
    /// An operator's token (`TRIYOKE_TOKEN`). It is never stored, so changing it revokes the old
    /// one.
    pub token: Option<SecretString>,
    /// Where browsers reach the server, if that is through a proxy.
    pub public_url: Option<Url>,
    /// How long a browser stays logged in.
    #[serde(with = "humantime_serde")]
    pub session_ttl: Duration,
    /// How long a client may take to send a request's head, to send its body, or to take more of an
    /// answer.
    #[serde(with = "humantime_serde")]
    pub read_timeout: Duration,
    /// How long the server may take to begin an answer.
    #[serde(with = "humantime_serde")]
    pub request_timeout: Duration,
    /// The longest silence on an event stream, and how soon one notices that its token was revoked.
    #[serde(with = "humantime_serde")]
    pub keep_alive: Duration,
    /// How long requests may go on after the server is told to stop.
    #[serde(with = "humantime_serde")]
    pub shutdown_grace: Duration,
    /// Further connections wait until one closes.
    pub max_connections: u16,
    pub previews: PreviewSettings,
}

impl ServerSettings {
    /// The address to give to people.
    pub fn url(&self, mut bound: SocketAddr) -> Url {
        if bound.ip().is_unspecified() {
            bound.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let mut own = Url::parse(&format!("http://localhost:{}", bound.port()))
            .expect("any port makes a URL");
        own.set_ip_host(bound.ip()).expect("an http URL has a host");
        self.public_url.clone().unwrap_or(own)
    }

    /// A variable that is set but empty is no token.
    pub(crate) fn token(&self) -> Option<&str> {
        self.token
            .as_ref()
            .map(|token| token.expose_secret().trim())
            .filter(|token| !token.is_empty())
    }

    pub(crate) fn check(&self) -> Result<(), ServiceError> {
        let refuse = |problem: &str| Err(ErrorKind::Refused.because(problem));
        let times = [
            self.session_ttl,
            self.read_timeout,
            self.request_timeout,
            self.keep_alive,
        ];
        if times.iter().any(Duration::is_zero) || self.max_connections == 0 {
            return refuse(
                "server.session_ttl, read_timeout, request_timeout, keep_alive and max_connections must be above 0",
            );
        }
        if self
            .token()
            .is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return refuse("TRIYOKE_TOKEN must be ASCII letters, digits and marks, with no spaces");
        }
        if self.token().is_some_and(|token| token.len() < 16) {
            return refuse(
                "TRIYOKE_TOKEN is short enough to guess; use 16 random characters or more",
            );
        }
        self.previews
            .check(self.public_url.as_ref())
            .or_else(refuse)
    }
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            token: None,
            public_url: None,
            session_ttl: Duration::from_secs(30 * 86_400),
            read_timeout: Duration::from_secs(20),
            request_timeout: Duration::from_secs(60),
            keep_alive: Duration::from_secs(15),
            shutdown_grace: Duration::from_secs(10),
            max_connections: 4096,
            previews: PreviewSettings::default(),
        }
    }
}
