//! What analysts submit.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use triyoke_domain::{Citation, Role, RunId, Variant};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Findings {
    pub findings: Vec<FindingInput>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FindingInput {
    /// What went wrong, and why.
    pub problem: String,
    pub turns: Vec<CitationInput>,
    /// What in the harness would have prevented it.
    pub remedy: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Causes {
    pub causes: Vec<CauseInput>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CauseInput {
    pub title: String,
    pub explanation: String,
    pub turns: Vec<CitationInput>,
    /// The change to try, and what it might make worse.
    pub change: String,
    #[schemars(description = format!("A partial job. Keys: {}.", Variant::KEYS.join(", ")))]
    pub variant: Option<Map<String, Value>>,
    #[serde(default)]
    pub add_to_prompts: BTreeMap<Role, String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CitationInput {
    #[schemars(with = "String")]
    run: RunId,
    step: String,
    turn: usize,
}

impl From<CitationInput> for Citation {
    fn from(CitationInput { run, step, turn }: CitationInput) -> Self {
        Self { run, step, turn }
    }
}
