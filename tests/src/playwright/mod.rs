//! Runs the same checks under Triyoke and, exported, under Playwright's own runner.

mod calibration;
mod project;
mod results;

pub use calibration::{calibration_project, proofs};
pub use project::Project;
pub use results::{Ending, Results, disagreements};
