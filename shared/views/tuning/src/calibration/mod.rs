//! How well the evaluator tells apps with known defects from their clean twins.

mod case;
mod hunt;
mod lot;
mod set;
mod tally;
mod twin_checks;

pub use case::{Case, CaseError, Defect, Files, Half, Version};
pub use hunt::{Hunt, Reported, Sought, Withheld, defect_checks};
pub use lot::{Lot, MAX_LOT};
pub use set::{MAX_SET_BYTES, read_set, shipped_set};
pub use tally::{Calibration, Judged, Observation};
pub use twin_checks::{TwinChecks, green_checks};
