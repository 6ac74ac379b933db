//! The crates depend on each other only as `docs/architecture.md` allows.

use std::{collections::BTreeSet, path::Path, process::Command};

use serde_json::Value;

/// The folders of each layer, from the bottom up. A crate may use its own layer and those below it.
const LAYERS: [&[&str]; 8] = [
    &[
        "shared/action",
        "shared/domain",
        "shared/snapshot",
        "shared/telemetry",
        "shared/transcript",
    ],
    &["shared/sandbox"],
    &["shared/state"],
    &["shared/agents"],
    &["shared/views"],
    &["shared/runtime"],
    &[
        "cli",
        "server",
        "sandbox-daemon",
        "planner-worker",
        "generator-worker",
        "evaluator-worker",
    ],
    &["tests", "bench"],
];
const PROGRAMS: usize = 6;

/// Edges that the layers would allow, and that still point the wrong way.
const FORBIDDEN: [(&str, &str); 4] = [
    ("shared/views", "shared/agents"),
    ("shared/views/report", "shared/views/client"),
    ("server", "shared/agents"),
    ("sandbox-daemon", "shared/domain"),
];

fn layer(folder: &Path) -> usize {
    LAYERS
        .iter()
        .position(|folders| folders.iter().any(|it| folder.starts_with(it)))
        .unwrap_or_else(|| panic!("{} is in no layer", folder.display()))
}

fn is_allowed(from: &Path, to: &Path) -> bool {
    let is_forbidden = FORBIDDEN
        .iter()
        .any(|(user, used)| from.starts_with(user) && to.starts_with(used));
    // Only the command holds other programs: it runs the server and the workers in its own process.
    let joins_programs =
        layer(from) == PROGRAMS && layer(to) == PROGRAMS && from != Path::new("cli");
    layer(to) <= layer(from) && !is_forbidden && !joins_programs
}

/// Each dependency of one of the workspace's crates on another, by folder. Those of tests are left
/// out.
fn edges() -> BTreeSet<(String, String)> {
    let output = Command::new(env!("CARGO"))
        .args([
            "metadata",
            "--no-deps",
            "--offline",
            "--format-version",
            "1",
        ])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let root = format!("{}/", metadata["workspace_root"].as_str().unwrap());
    let folder = |path: &str| {
        path.strip_prefix(&root)
            .unwrap()
            .trim_end_matches("/Cargo.toml")
            .to_owned()
    };
    let mut edges = BTreeSet::new();
    for package in metadata["packages"].as_array().unwrap() {
        let from = folder(package["manifest_path"].as_str().unwrap());
        for dependency in package["dependencies"].as_array().unwrap() {
            if let Some(path) = dependency["path"].as_str()
                && dependency["kind"] != "dev"
            {
                edges.insert((from.clone(), folder(path)));
            }
        }
    }
    edges
}

#[test]
fn every_crate_uses_only_what_the_layout_allows() {
    let edges = edges();
    assert!(
        edges.contains(&("cli".to_owned(), "server".to_owned())),
        "{edges:?}"
    );
    let wrong: Vec<_> = edges
        .iter()
        .filter(|(from, to)| !is_allowed(Path::new(from), Path::new(to)))
        .collect();
    assert!(
        wrong.is_empty(),
        "these edges point the wrong way: {wrong:#?}"
    );
}
