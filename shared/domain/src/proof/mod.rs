//! The rules by which a criterion passes, and no other code has any.
//!
//! A [`Check`] is made of [`Move`]s. [`objection`] says what is wrong with one before it runs, and a
//! [`Trial`] says how often it runs and what colour that gives. The ledger of a commit turns the
//! colours into a verdict.

mod book;
mod check;
mod ledger;
mod moves;
mod objection;
mod replay;
mod trial;
mod upgrade;

pub(crate) use book::Book;
pub use book::MAX_DEFECTS;
pub use check::{CARRIED_FILES, Check, CheckStep, ModelReply};
pub(crate) use ledger::Ledger;
pub use moves::{Move, openings, read_steps};
pub use objection::{MAX_CHECK_BYTES, objection};
pub use replay::{Colour, Replay, ReplayedStep, StepResult};
pub use trial::{Attempt, Trial};
pub use upgrade::{MAX_UPGRADES, Split, Upgrade, UpgradeCheck, Version};
