//! How well the evaluator tells apps with known defects from their clean twins.

mod case;
mod set;
mod tally;

pub use case::{Case, CaseError, Defect, Files, Half, Version};
pub use set::{MAX_SET_BYTES, read_set, shipped_set};
pub use tally::{Calibration, Judged, Observation};
