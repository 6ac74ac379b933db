//! The connections to RabbitMQ, which publishers and consumers share.

use std::{sync::Arc, time::Duration};

use super::{link::Link, publisher::Publisher};
use crate::{BrokerSettings, transport::Result};

#[derive(Clone)]
pub struct Amqp {
    pub(super) publisher: Arc<Publisher>,
    pub(super) consuming: Arc<Link>,
    pub(super) prefetch: u16,
    /// How long a consumer may get nothing before it subscribes afresh.
    pub(super) max_idle: Duration,
}

impl Amqp {
    pub async fn open(settings: &BrokerSettings) -> Result<Self> {
        let publisher = Arc::new(Publisher::new(settings)?);
        publisher.declare_public_names().await?;
        let consuming = Arc::new(Link::new("triyoke consuming", settings)?);
        let max_idle = settings.heartbeat.max(Duration::from_secs(1));
        Ok(Self {
            publisher,
            consuming,
            prefetch: settings.prefetch.get(),
            max_idle,
        })
    }
}
