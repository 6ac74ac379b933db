use bytesize::ByteSize;
use triyoke_domain::{IllegalChange, JobError, RunId};
use triyoke_store::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunsError {
    #[error("there is no run {0}; `triyoke list` shows the runs")]
    NotFound(RunId),
    #[error("there is no app `{0}`; `triyoke apps` shows the apps")]
    NoApp(String),
    #[error(transparent)]
    Refused(#[from] JobError),
    #[error(transparent)]
    Illegal(#[from] IllegalChange),
    #[error("this idempotency key already started run {0} with a different job; use a new key")]
    KeyReused(RunId),
    #[error(
        "the store is nearly full, so no new job is taken; delete finished runs or give it more space"
    )]
    NearlyFull,
    #[error(
        "the store is full, and {} of work did not fit; delete finished runs, or give it more space",
        ByteSize(*.bytes)
    )]
    NoRoom { bytes: u64 },
    #[error("the step now belongs to another worker, or its run has ended")]
    Fenced,
    #[error(
        "{what} has format version {found}, which is newer than this program reads; upgrade it"
    )]
    NewerFormat { what: String, found: u32 },
    #[error("{what} cannot be read: {problem}")]
    Unreadable { what: String, problem: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl RunsError {
    pub(crate) fn no_app(name: &str) -> Self {
        Self::NoApp(triyoke_domain::text::headline(name, 70))
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Store(error) => error.is_transient(),
            other => matches!(other, Self::NearlyFull | Self::NoRoom { .. }),
        }
    }
}
