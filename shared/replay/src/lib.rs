//! The replay crate.
