//! The egress crate.
