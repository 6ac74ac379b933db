//! Tasks × variants × repeats, all scored by one grader.

mod experiment;
mod mean;
mod page;
mod results;
mod trial;

pub use experiment::{Experiment, Grader, Plan, Task, VariantEntry};
pub use mean::Mean;
pub use results::{Comparison, Regression, Summary};
pub use trial::{Outcome, Trial, is_void};
