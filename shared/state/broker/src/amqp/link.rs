//! One connection, replaced whenever it fails or falls silent.

use std::{sync::Arc, time::Duration};

use lapin::{
    Channel, Connection, ConnectionProperties, ErrorKind,
    protocol::constants::REPLY_SUCCESS,
    tcp::OwnedTLSConfig,
    uri::{AMQPScheme, AMQPUri},
};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use crate::{BrokerError, BrokerSettings, transport::Result};

const ACCESS_REFUSED: u16 = 403;
const PRECONDITION_FAILED: u16 = 406;
const NOT_ALLOWED: u16 = 530;

pub struct Link {
    name: &'static str,
    uri: AMQPUri,
    ca: Option<String>,
    timeout: Duration,
    current: Mutex<Option<Arc<Connection>>>,
}

/// A channel, which closes when its last clone is dropped.
#[derive(Clone)]
pub struct SharedChannel {
    pub raw: Channel,
    connection: Arc<Connection>,
    timeout: Duration,
    clones: Arc<()>,
}

impl Link {
    pub fn new(name: &'static str, settings: &BrokerSettings) -> Result<Self> {
        let wrong = |problem: String| BrokerError::Settings(problem);
        let url = settings
            .amqp_url
            .as_ref()
            .ok_or_else(|| wrong("broker.amqp_url is not set".into()))?;
        // The parser's own message is left out, as it may quote part of the URL.
        let mut uri: AMQPUri = url.expose_secret().trim().parse().map_err(|_| {
            wrong(
                "broker.amqp_url must look like amqp://user:password@host[:port][/vhost] or amqps://..., \
                 with special characters in the password percent-encoded"
                    .into(),
            )
        })?;
        uri.query
            .heartbeat
            .get_or_insert(settings.heartbeat.as_secs().clamp(1, u16::MAX.into()) as u16);
        let ca = match &settings.ca_file {
            Some(_) if uri.scheme != AMQPScheme::AMQPS => {
                return Err(wrong("broker.ca_file needs amqps://".into()));
            }
            Some(path) => Some(std::fs::read_to_string(path).map_err(|error| {
                wrong(format!(
                    "cannot read broker.ca_file {}: {error}",
                    path.display()
                ))
            })?),
            None => None,
        };
        Ok(Self {
            name,
            uri,
            ca,
            timeout: settings.timeout,
            current: Mutex::default(),
        })
    }

    pub fn account(&self) -> &str {
        &self.uri.authority.userinfo.username
    }

    pub async fn open_channel(&self) -> Result<SharedChannel> {
        let connection = within(self.timeout, self.connection()).await?;
        let raw = answer(&connection, self.timeout, connection.create_channel()).await?;
        Ok(SharedChannel {
            raw,
            connection,
            timeout: self.timeout,
            clones: Arc::default(),
        })
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(connection) if connection.status().connected() => Ok(connection.clone()),
            _ => Ok(current.insert(Arc::new(self.connect().await?)).clone()),
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let properties = ConnectionProperties::default().with_connection_name(self.name.into());
        let tls = OwnedTLSConfig {
            cert_chain: self.ca.clone(),
            ..OwnedTLSConfig::default()
        };
        let runtime = lapin::runtime::default_runtime()?;
        let address = format!("{}:{}", self.uri.authority.host, self.uri.authority.port);
        Connection::connect_uri_with_config(self.uri.clone(), properties, tls, runtime)
            .await
            .map_err(|error| match error.into() {
                BrokerError::Unavailable(cause) if cause.contains("certificate") => {
                    BrokerError::Settings(format!(
                        "cannot trust RabbitMQ at {address}: {cause}; check broker.ca_file"
                    ))
                }
                BrokerError::Unavailable(cause) => {
                    BrokerError::Unavailable(format!("{address}: {cause}"))
                }
                other => other,
            })
    }
}

impl SharedChannel {
    pub fn is_open(&self) -> bool {
        self.raw.status().connected() && self.connection.status().connected()
    }

    /// Whether there are other clones. Each unsettled message has one.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.clones) > 1
    }

    /// Awaits an operation on the channel, and gives the connection up if RabbitMQ stays silent.
    pub async fn answer<T>(&self, operation: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        answer(&self.connection, self.timeout, operation).await
    }
}

async fn answer<T>(
    connection: &Arc<Connection>,
    timeout: Duration,
    operation: impl Future<Output = lapin::Result<T>>,
) -> Result<T> {
    // A new connection would be blocked as well, and the message sent twice.
    let alarm = || BrokerError::Unavailable("a memory or disk alarm blocks publishing".into());
    if connection.status().blocked() {
        return Err(alarm());
    }
    match within(timeout, async { Ok(operation.await) }).await {
        Ok(outcome) => Ok(outcome?),
        Err(_) if connection.status().blocked() => Err(alarm()),
        Err(silence) => {
            let connection = connection.clone();
            tokio::spawn(async move {
                tokio::time::timeout(timeout, connection.close(REPLY_SUCCESS, "silent".into()))
                    .await
            });
            Err(silence)
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| BrokerError::Unavailable(format!("no answer in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(silent)?
}

impl From<lapin::Error> for BrokerError {
    fn from(error: lapin::Error) -> Self {
        match error.kind() {
            ErrorKind::ProtocolError(refusal)
                if [ACCESS_REFUSED, NOT_ALLOWED].contains(&refusal.get_id()) =>
            {
                Self::Settings(format!(
                    "RabbitMQ refused access: {}; check the user, password and virtual host in broker.amqp_url",
                    refusal.get_message()
                ))
            }
            ErrorKind::ProtocolError(refusal) if refusal.get_id() == PRECONDITION_FAILED => {
                Self::Refused(refusal.get_message().to_string())
            }
            ErrorKind::SerialisationError(cause) => Self::Refused(cause.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
