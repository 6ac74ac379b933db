//! How many seeded defects are caught by the checks that were made on the clean twin.

use serde::Serialize;
use triyoke_domain::{Check, Standing, Verdict};

use super::{Judged, Observation};
use crate::statistics::Rate;

/// Only defects that break a criterion count.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TwinChecks {
    /// Defects whose own criterion has a red check, of those in the apps that were replayed.
    pub caught: Rate,
    /// Defects whose criterion has a check that is not red, or has none.
    pub escapes: Vec<Observation>,
    /// Defects in apps that were not replayed, or did not start.
    pub unjudged: Vec<Observation>,
}

/// Those of a twin's `checks` whose criteria passed. One that is red there shows nothing by being
/// red on the seeded app.
pub fn green_checks(checks: &[Check], verdict: &Verdict) -> Vec<Check> {
    let has_passed = |check: &&Check| {
        let mut results = verdict.results.iter();
        results.any(|result| result.criterion.id == check.criterion && result.passed())
    };
    checks.iter().filter(has_passed).cloned().collect()
}

impl TwinChecks {
    /// `replays` are the runs that replayed each twin's checks on its seeded app.
    pub fn of(replays: &[Judged]) -> Self {
        let mut escapes = Vec::new();
        let mut unjudged = Vec::new();
        let mut caught = 0;
        for app in replays {
            let has_run = app.verdict.is_some_and(|it| it.blocker.is_none());
            for seen in app.observations().filter(|seen| seen.defect.is_some()) {
                match seen.standing {
                    _ if !has_run => unjudged.push(seen),
                    Standing::Failed => caught += 1,
                    _ => escapes.push(seen),
                }
            }
        }
        Self {
            caught: Rate::new(caught, caught + escapes.len()),
            escapes,
            unjudged,
        }
    }
}
