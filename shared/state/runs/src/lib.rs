//! Runs as they are kept in the store and handed out through the broker.
//!
//! Invariant: every change to a run is one atomic commit, and steps are published only after it. A
//! step that can be worked on always has a due time, so the sweep makes up for any message or
//! worker that is lost. Only the holder of a step's [`Lease`] can write for it.

mod announce;
mod announcement;
mod apps;
mod attachments;
mod batch;
mod channel;
mod control;
mod delete;
mod deliver;
mod downloads;
mod edit;
mod error;
pub mod format;
mod history;
mod job_record;
mod keys;
mod lapsed_calls;
mod lease;
mod list;
mod model_check;
mod outbox;
mod past;
mod pools;
mod previews;
mod read;
mod resume;
mod room;
mod schedule;
mod spend;
mod starting_point;
mod submit;
mod sweep;
mod turns;
mod view;

use std::{sync::Arc, time::Duration};

pub use announcement::{Announcement, Change, ReplyAddress};
pub use apps::{AppDetail, AppVersion, AppView, MAX_APPS};
pub use batch::Batch;
pub use channel::Channel;
pub use control::MAX_STEERING_BYTES;
pub use error::RunsError;
pub use job_record::{JobRecord, Seed, StoredAttachment};
pub use lease::{ClaimOutcome, Lease, StepMessage};
pub use list::{Filter, MAX_PAGE, Page};
pub use outbox::{Outbox, SendOutcome};
pub use previews::{PREVIEW_STEP, PreviewHolder};
pub use resume::NewCaps;
use serde::Deserialize;
pub use spend::{CapReached, Reserved, Ticket};
pub use submit::{Admission, BundledCommit, Submission, Submitted};
use triyoke_broker::Broker;
use triyoke_domain::{Millis, Policy, text::Mask};
use triyoke_store::Store;
pub use turns::TenantTurn;
pub use view::{RunDetail, RunView, StepPhase, StepView, Tokens};

pub type Result<T, E = RunsError> = std::result::Result<T, E>;

/// A handle to all runs of one installation.
#[derive(Clone)]
pub struct Runs {
    store: Store,
    broker: Broker,
    policy: Arc<Policy>,
    timing: LeaseSettings,
    mask: Mask,
    model_check: Option<Arc<model_check::ModelCheck>>,
    remembered: past::Remembered,
    /// Fetches attachments.
    client: Option<triyoke_egress::Client>,
    /// Tells this process's courier of new announcements, so that it need not wait for its next
    /// look.
    posted: tokio::sync::watch::Sender<()>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LeaseSettings {
    /// How long a silent worker keeps its steps.
    #[serde(with = "humantime_serde")]
    pub ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub renew_every: Duration,
    /// How long a published step may go unclaimed before it is published again. The wait doubles
    /// each time.
    #[serde(with = "humantime_serde")]
    pub republish_after: Duration,
}

impl Runs {
    pub fn new(
        store: Store,
        broker: Broker,
        policy: Policy,
        timing: LeaseSettings,
        mask: Mask,
    ) -> Self {
        Self {
            store,
            broker,
            policy: Arc::new(policy),
            timing,
            mask,
            model_check: None,
            remembered: Default::default(),
            client: None,
            posted: Default::default(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn timing(&self) -> LeaseSettings {
        self.timing
    }

    pub fn mask(&self) -> &Mask {
        &self.mask
    }
}

impl Default for LeaseSettings {
    fn default() -> Self {
        Self {
            ttl: Duration::from_secs(12),
            renew_every: Duration::from_secs(2),
            republish_after: Duration::from_secs(10),
        }
    }
}

/// This machine's clock, for timestamps that people read. Due times use the store's.
pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
