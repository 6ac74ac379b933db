//! Finds the round that a user names.

use triyoke_domain::{App, Round};
use triyoke_runs::RunDetail;

use crate::exit::{CommandError, Result};

/// The app of `round`, or else the one that is delivered, if there is one yet.
pub fn app_of<'a>(detail: &'a RunDetail, round: Option<&str>) -> Result<Option<&'a App>> {
    match round {
        Some(name) => detail
            .artifacts
            .app_named(name)
            .map(Some)
            .ok_or_else(|| no_round(detail, name)),
        None => Ok(detail.artifacts.head.as_ref()),
    }
}

pub fn round_of<'a>(detail: &'a RunDetail, name: &str) -> Result<&'a Round> {
    detail
        .artifacts
        .rounds
        .iter()
        .find(|round| round.name == name)
        .ok_or_else(|| no_round(detail, name))
}

fn no_round(detail: &RunDetail, name: &str) -> CommandError {
    let id = &detail.run.id;
    CommandError::refused(format!(
        "run {id} has no round `{name}`; `triyoke show {id}` lists its rounds"
    ))
}
