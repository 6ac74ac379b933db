//! The calibration apps, and checks for them that need no model.

use std::{fs, path::Path};

use serde_json::Value;
use triyoke_domain::{Check, CheckStep, Launch};
use triyoke_tuning::calibration::{Case, Version};

use super::Project;

pub async fn calibration_project(case: &Case, version: Version, port: u16) -> Project {
    let launch = Launch {
        setup: None,
        start: Some(format!("PORT={port} bash init.sh")),
        url: Some(format!("http://localhost:{port}")),
    };
    Project::new(case.files(version), launch).await
}

/// One check for each criterion, from the case's `proof.yaml`. The calibration set's own tests show
/// that each can fail.
pub fn proofs(case: &Case) -> Vec<Check> {
    let set = Path::new(env!("CARGO_MANIFEST_DIR")).join("../calibration");
    let yaml = fs::read_to_string(set.join(&case.name).join("proof.yaml")).unwrap();
    let proofs: Vec<Vec<Value>> = serde_yaml_ng::from_str(&yaml).unwrap();
    let check = |(criterion, actions)| {
        let check = Check::new(criterion, vec![CheckStep::Browser(actions)]);
        Check {
            tried: Some(check.digest()),
            ..check
        }
    };
    case.spec.criteria.iter().zip(proofs).map(check).collect()
}
