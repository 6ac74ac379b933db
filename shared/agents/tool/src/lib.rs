//! What all tools have in common: the schema of their arguments, and what a call returns.
//!
//! Invariant: a tool's schema comes from the type that its arguments are read into.

mod arguments;
mod returned;
mod schema;

pub use arguments::parse;
pub use returned::Returned;
pub use schema::{Schema, spec};
