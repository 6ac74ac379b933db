//! Small interventions that make an agent finish better. Each only appends to the conversation.

mod budget;
mod checklist;

pub(crate) use budget::budget_warning;
pub use checklist::Checklist;
