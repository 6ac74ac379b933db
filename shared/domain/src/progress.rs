//! What a run has produced so far.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{App, Cause, Check, Contract, Criterion, Direction, Retired, Spec, Target, Verdict};

/// The artifacts that a run has produced so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// The app that the run started from, if it brought one.
    pub base: Option<App>,
    /// The repository's own instructions for agents, as they were at the start.
    pub guidance: Option<String>,
    pub spec: Option<Spec>,
    /// The criteria of the app's earlier runs that are still in force, and those that this one has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Retired>,
    /// Frozen contracts, by sprint.
    pub contracts: BTreeMap<String, Contract>,
    pub rounds: Vec<Round>,
    /// The app that is delivered.
    pub head: Option<App>,
    /// The branch that it goes to, once the run has looked at its remote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// What sprints have built on branches of their own that is not in `head`, by sprint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unmerged: BTreeMap<String, App>,
    pub checks: Vec<Check>,
    /// What mode `analyze` found, gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub name: String,
    pub app: App,
    /// The generator's account of its build.
    pub summary: String,
    pub direction: Option<Direction>,
    pub verdict: Verdict,
}

impl Progress {
    /// The criteria of its own spec and contracts.
    pub fn own_criteria(&self) -> impl Iterator<Item = &Criterion> {
        self.spec.iter().flat_map(|spec| {
            let contracts = spec
                .sprints
                .iter()
                .filter_map(|it| self.contracts.get(&it.id));
            spec.criteria
                .iter()
                .chain(contracts.flat_map(|it| &it.criteria))
        })
    }

    /// All criteria that are in force, oldest first.
    pub fn criteria(&self) -> Vec<&Criterion> {
        let is_new = |own: &&Criterion| self.inherited.iter().all(|old| old.id != own.id);
        self.inherited
            .iter()
            .chain(self.own_criteria().filter(is_new))
            .collect()
    }

    /// What later changes must keep: those criteria, and the defects that are mended.
    pub fn promises(&self) -> Vec<Criterion> {
        let defects = self.verdict().into_iter().flat_map(|it| &it.defects);
        let mended = defects.filter(|it| it.passed()).map(|it| &it.criterion);
        self.criteria().into_iter().chain(mended).cloned().collect()
    }

    /// The app of a round, or of a sprint that is not merged.
    pub fn app_named(&self, name: &str) -> Option<&App> {
        self.rounds
            .iter()
            .find(|round| round.name == name)
            .map(|round| &round.app)
            .or(self.unmerged.get(name))
    }

    /// The latest verdict on the app that is delivered.
    pub fn verdict(&self) -> Option<&Verdict> {
        let head = self.head.as_ref()?;
        self.rounds
            .iter()
            .map(|round| &round.verdict)
            .rfind(|verdict| verdict.commit == head.commit.id)
    }
}
