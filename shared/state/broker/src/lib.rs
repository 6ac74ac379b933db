//! Queues and events, on RabbitMQ or within one process.
//!
//! Invariant: a message whose publishing succeeded stays in its queue until a consumer acknowledges
//! it or moves it to the dead letters. It may be delivered more than once, so every consumer must
//! tolerate duplicates.

mod amqp;
mod broker;
mod consumer;
mod error;
mod local;
mod message;
mod settings;
mod transport;

pub use broker::Broker;
pub use consumer::{Consumer, Delivery};
pub use error::BrokerError;
pub use message::{DeadLetter, EVENTS_EXCHANGE, Message, Queue};
pub use settings::BrokerSettings;
