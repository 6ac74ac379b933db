//! Queues, messages and dead letters.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;

/// The topic exchange on which events leave.
pub const EVENTS_EXCHANGE: &str = "triyoke.events";

pub(crate) const QUEUE_HEADER: &str = "triyoke-dead-queue";
pub(crate) const REASON_HEADER: &str = "triyoke-dead-reason";
const MAX_REASON_BYTES: usize = 2000;

/// One of Triyoke's queues. It displays as its name in RabbitMQ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Jobs,
    /// The steps for the role of this name.
    Steps(String),
    Dead,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub body: Bytes,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<String>,
    /// The sender's account, as RabbitMQ validated it. It survives a stay among the dead letters.
    pub user_id: Option<String>,
    pub content_type: Option<String>,
    /// The headers whose values are text, such as `traceparent`.
    pub headers: BTreeMap<String, String>,
}

/// A message that a consumer could not use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetter {
    /// Where it came from; `None` if something other than Triyoke put it among the dead letters.
    pub queue: Option<Queue>,
    pub reason: String,
    pub message: Message,
}

impl Queue {
    pub fn steps(role: impl fmt::Display) -> Self {
        Self::Steps(role.to_string())
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let fixed = || {
            [Self::Jobs, Self::Dead]
                .into_iter()
                .find(|queue| queue.to_string() == name)
        };
        name.strip_prefix("triyoke.steps.")
            .map(Self::steps)
            .or_else(fixed)
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jobs => f.write_str("triyoke.jobs"),
            Self::Steps(role) => write!(f, "triyoke.steps.{role}"),
            Self::Dead => f.write_str("triyoke.dead"),
        }
    }
}

impl Message {
    /// A message whose body is JSON.
    pub fn json(body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            content_type: Some("application/json".into()),
            ..Self::default()
        }
    }
}

impl DeadLetter {
    pub(crate) fn wrap(mut message: Message, queue: &Queue, reason: &str) -> Message {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        message.headers.extend([
            (QUEUE_HEADER.into(), queue.to_string()),
            (REASON_HEADER.into(), reason.into()),
        ]);
        message
    }

    pub(crate) fn unwrap(mut message: Message) -> Self {
        let queue = message
            .headers
            .remove(QUEUE_HEADER)
            .and_then(|name| Queue::named(&name));
        Self {
            queue,
            reason: message.headers.remove(REASON_HEADER).unwrap_or_default(),
            message,
        }
    }
}
