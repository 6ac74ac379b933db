//! The runs crate.
