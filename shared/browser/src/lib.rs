//! The browser crate.
