//! The branch that a run delivers to, and what others have committed there meanwhile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Commit, RunId};

/// Where on its remote a run's app goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    pub branch: String,
    /// The branch that it is meant for, if that is known. `HEAD` is the remote's default.
    pub base: Option<String>,
}

/// The app's last delivery, whose branch a later change goes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastDelivery {
    pub run: RunId,
    pub remote: String,
    /// None if that run used the branch that is named after it.
    pub target: Option<Target>,
    /// Its commit, if neither the remote nor this run's own code is known to hold that.
    pub unpushed: Option<Commit>,
}

/// What a look at the remote found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    pub target: Target,
    /// What the app lacks, in the order in which to take it in.
    pub incoming: Vec<Incoming>,
}

/// The newest commit of one of the remote's branches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incoming {
    /// The branch, as people know it.
    pub name: String,
    pub commit: Commit,
    /// It holds all of the app's work, so it takes the app's place with no merge.
    pub replaces: bool,
}

impl Fetched {
    /// Such as `triyoke/timer and main`.
    pub fn names(&self) -> String {
        let names: Vec<&str> = self.incoming.iter().map(|it| it.name.as_str()).collect();
        names.join(" and ")
    }
}
