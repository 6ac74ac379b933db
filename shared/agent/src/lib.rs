//! The agent crate.
