//! Small interventions that make an agent finish better. Each only appends to the conversation.

mod budget;
mod checklist;
mod loops;

pub(crate) use budget::budget_warning;
pub use checklist::Checklist;
pub(crate) use loops::LoopWatch;
