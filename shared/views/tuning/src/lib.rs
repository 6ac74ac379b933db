//! Measures the harness itself.
//!
//! Invariant: every rate comes with its denominator and its interval, and what was not judged is
//! never counted as a success. Nothing here calls a model or starts a run.

pub mod atif;
pub mod calibration;
pub mod comparison;
pub mod correction;
pub mod counts;
pub mod statistics;
