//! The ways by which news of a run leaves.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The push to the job's git remote.
    Delivery,
    Events,
    Replies,
    Webhook,
}

impl Channel {
    /// All channels. A delivery comes first, since its outcome is news for the others.
    pub const ALL: [Self; 4] = [Self::Delivery, Self::Events, Self::Replies, Self::Webhook];
}

/// Part of the store's keys, and the `step` of a courier's notices.
impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Delivery => "delivery",
            Self::Events => "events",
            Self::Replies => "replies",
            Self::Webhook => "webhook",
        })
    }
}
