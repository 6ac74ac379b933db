//! What can be done to runs, through a server or straight on the store.
//!
//! Invariant: both implementations of [`RunService`] give the same answers and the same errors,
//! because the server answers with the one on [`triyoke_runs::Runs`] and the types in [`wire`].

mod direct;
mod error;
mod http;
pub mod wire;

use async_trait::async_trait;
use bytes::Bytes;
pub use error::{ErrorKind, ServiceError};
use futures::stream::BoxStream;
pub use http::Client;
use triyoke_domain::{Event, RunId, SpecEdit, StepId};
use triyoke_runs::{
    AppDetail, AppView, Filter, NewCaps, Page, RunDetail, RunView, Submission, Submitted,
};
use wire::TranscriptPage;

pub type Result<T, E = ServiceError> = std::result::Result<T, E>;

/// A run's events with their positions, each once and in order.
pub type Events = BoxStream<'static, Result<(u64, Event)>>;

/// All that can be done to runs. Methods that change a run return it as it is afterwards.
#[async_trait]
pub trait RunService: Send + Sync {
    /// A server takes the tenant from the token, and only the key and the trace from the origin.
    async fn submit(&self, submission: Submission) -> Result<Submitted>;
    async fn list(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Page>;
    async fn view(&self, id: &RunId) -> Result<RunView>;
    async fn detail(&self, id: &RunId) -> Result<RunDetail>;
    /// Starts at position `from`, goes on through pauses, and ends after a final status.
    fn follow(&self, id: &RunId, from: u64) -> Events;
    async fn pause(&self, id: &RunId, reason: Option<&str>) -> Result<RunView>;
    async fn resume(&self, id: &RunId, caps: NewCaps) -> Result<RunView>;
    async fn cancel(&self, id: &RunId) -> Result<RunView>;
    /// Starts an ended run's delivery afresh.
    async fn deliver(&self, id: &RunId) -> Result<RunView>;
    async fn steer(&self, id: &RunId, message: &str) -> Result<RunView>;
    async fn approve(&self, id: &RunId, edit: &SpecEdit) -> Result<RunView>;
    async fn delete(&self, id: &RunId) -> Result<()>;
    /// The apps of one tenant, or of all that the caller sees.
    async fn apps(&self, tenant: Option<&str>) -> Result<Vec<AppView>>;
    /// With no `tenant`, the caller's own app.
    async fn app(&self, tenant: Option<&str>, name: &str) -> Result<AppDetail>;
    async fn delete_app(&self, tenant: Option<&str>, name: &str) -> Result<()>;
    async fn blob(&self, id: &RunId, hash: &str) -> Result<Bytes>;
    /// The delivered app, or a round's, with its history, as one bundle that `git clone` accepts.
    async fn bundle(&self, id: &RunId, round: Option<&str>) -> Result<Bytes>;
    /// At most `limit` entries from position `from` on, and never more than [`wire::MAX_ENTRIES`].
    async fn transcript(&self, step: &StepId, from: u64, limit: usize) -> Result<TranscriptPage>;
}
