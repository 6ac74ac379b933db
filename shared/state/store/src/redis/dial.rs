//! Finding the primary, connecting to it, and judging whether it is safe to use.

use std::time::Duration;

use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, InfoDict,
    IntoConnectionInfo, RedisError, TlsCertificates, aio::MultiplexedConnection,
    io::tcp::TcpSettings,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{StoreError, StoreSettings, backend::Result};

pub struct Dialer {
    server: ConnectionInfo,
    sentinels: Vec<ConnectionInfo>,
    primary_name: String,
    timeout: Duration,
}

impl Dialer {
    pub fn new(url: &SecretString, settings: &StoreSettings) -> Result<Self> {
        let read = |path: &std::path::PathBuf| {
            let unreadable =
                |error| format!("cannot read store.ca_file {}: {error}", path.display());
            std::fs::read(path).map_err(|error| StoreError::Settings(unreadable(error)))
        };
        let ca = settings.ca_file.as_ref().map(read).transpose()?;
        let sentinel_urls = settings
            .sentinel
            .iter()
            .flat_map(|sentinel| sentinel.urls.expose_secret().split(','));
        Ok(Self {
            server: parse("store.redis_url", url.expose_secret(), &ca)?,
            sentinels: sentinel_urls
                .map(|url| parse("store.sentinel.urls", url, &ca))
                .collect::<Result<_>>()?,
            primary_name: settings
                .sentinel
                .as_ref()
                .map(|sentinel| sentinel.primary.clone())
                .unwrap_or_default(),
            timeout: settings.timeout,
        })
    }

    /// The longest that `dial` can take.
    pub fn patience(&self) -> Duration {
        self.timeout * (2 * self.sentinels.len().max(1) as u32)
    }

    pub async fn dial(&self) -> Result<MultiplexedConnection> {
        let Some((last, others)) = self.sentinels.split_last() else {
            return self.connect_to_primary(self.server.clone()).await;
        };
        for sentinel in others {
            if let Ok(connection) = self.dial_through(sentinel).await {
                return Ok(connection);
            }
        }
        self.dial_through(last).await
    }

    async fn dial_through(&self, sentinel: &ConnectionInfo) -> Result<MultiplexedConnection> {
        let name = &self.primary_name;
        let mut question = redis::cmd("SENTINEL");
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(name);
        let (_, answer) = self
            .ask::<Option<(String, u16)>>(sentinel.clone(), &question)
            .await?;
        let unknown = || {
            StoreError::Settings(format!(
                "Sentinel knows no {name:?}; check store.sentinel.primary"
            ))
        };
        let (host, port) = answer.ok_or_else(unknown)?;
        let address = match self.server.addr().clone() {
            ConnectionAddr::TcpTls {
                insecure,
                tls_params,
                ..
            } => ConnectionAddr::TcpTls {
                host,
                port,
                insecure,
                tls_params,
            },
            _ => ConnectionAddr::Tcp(host, port),
        };
        self.connect_to_primary(self.server.clone().set_addr(address))
            .await
    }

    async fn connect_to_primary(&self, server: ConnectionInfo) -> Result<MultiplexedConnection> {
        let (connection, info) = self.ask(server, &redis::cmd("INFO")).await?;
        check_server(&info)?;
        Ok(connection)
    }

    async fn ask<T: redis::FromRedisValue>(
        &self,
        server: ConnectionInfo,
        question: &redis::Cmd,
    ) -> Result<(MultiplexedConnection, T)> {
        let address = server.addr().to_string();
        // Deadlines are set for each operation instead.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let exchange = async {
            let mut connection = Client::open(server)?
                .get_multiplexed_async_connection_with_config(&config)
                .await?;
            let answer = question.query_async(&mut connection).await?;
            Ok((connection, answer))
        };
        within(self.timeout, exchange)
            .await
            .map_err(|error| match error {
                StoreError::Unavailable(cause) => {
                    StoreError::Unavailable(format!("Redis at {address}: {cause}"))
                }
                other => other,
            })
    }
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| StoreError::Unavailable(format!("no answer in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(silent)?
}

fn parse(setting: &str, url: &str, ca: &Option<Vec<u8>>) -> Result<ConnectionInfo> {
    // The parser's own message is left out, as it may quote the URL.
    let server = url.trim().into_connection_info().map_err(|_| {
        StoreError::Settings(format!(
            "{setting} must look like redis://[user:password@]host[:port][/db] or rediss://..., \
             with special characters in the password percent-encoded"
        ))
    })?;
    let server = server.set_tcp_settings(TcpSettings::default().set_nodelay(true));
    if ca.is_none() {
        return Ok(server);
    }
    let client = Client::build_with_tls(
        server,
        TlsCertificates {
            client_tls: None,
            root_cert: ca.clone(),
        },
    )
    .map_err(|error| {
        StoreError::Settings(format!("cannot use store.ca_file with {setting}: {error}"))
    })?;
    Ok(client.get_connection_info().clone())
}

fn check_server(info: &InfoDict) -> Result<()> {
    if let Some(policy) = info
        .get::<String>("maxmemory_policy")
        .filter(|policy| policy != "noeviction")
    {
        let problem =
            format!("Redis may evict runs under maxmemory-policy {policy}; set it to noeviction");
        return Err(StoreError::Settings(problem));
    }
    if info.get("cluster_enabled") == Some(1) {
        return Err(StoreError::Settings(
            "Redis Cluster is not supported; use one primary, or Sentinel".into(),
        ));
    }
    if info
        .get::<String>("role")
        .is_some_and(|role| role != "master")
    {
        return Err(StoreError::Unavailable(
            "Redis is a replica, not the primary".into(),
        ));
    }
    Ok(())
}

impl From<RedisError> for StoreError {
    fn from(error: RedisError) -> Self {
        // A pipeline wraps the server's errors, and the first of them is the cause.
        let first = error
            .clone()
            .into_server_errors()
            .and_then(|errors| errors.first().cloned());
        let error = first.map_or(error, |(_, cause)| cause.into());
        let text = error.to_string();
        let login = || {
            Self::Settings("Redis refused the login; check the user and password in its URL".into())
        };
        match error.code() {
            Some("OOM") => Self::Full,
            Some("OUTOFRANGE") => Self::OutOfRange(error.detail().unwrap_or_default().into()),
            Some("LOADING" | "BUSY" | "READONLY" | "MASTERDOWN" | "NOREPLICAS" | "MISCONF") => {
                Self::Unavailable(text)
            }
            Some("NOAUTH" | "WRONGPASS") => login(),
            Some("NOPERM") => Self::Settings(format!("the Redis user lacks a permission: {text}")),
            _ if error.kind() == ErrorKind::AuthenticationFailed => login(),
            None if text.contains("certificate") => {
                Self::Settings(format!("cannot trust Redis: {text}; check store.ca_file"))
            }
            _ if error.is_io_error()
                || error.is_unrecoverable_error()
                || text.contains("max number of clients") =>
            {
                Self::Unavailable(text)
            }
            _ => Self::Failed(text),
        }
    }
}
