//! What the tools that try a check have in common.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use triyoke_connection::SandboxError;
use triyoke_domain::{
    Check, CheckStep,
    proof::{CARRIED_FILES, MAX_CHECK_BYTES},
};
use triyoke_step::Result;
use triyoke_workspace::{Tried, Workspace};

use super::Returned;

/// How a tool's description explains `steps`.
pub const STEPS: &str = r#"`steps` lists {"browser": [ACTIONS]}, {"shell": "COMMAND"} (must exit 0), "stop", "restart" and "reset"."#;

/// Makes `check` carry the files in `/tmp` that it uploads, since its reset removes them. One that
/// is gone already is taken from the `earlier` checks.
pub async fn carry_files<'a>(
    check: &mut Check,
    workspace: &Workspace,
    earlier: impl Iterator<Item = &'a Check>,
) -> Result<()> {
    let known: BTreeMap<&String, &String> = earlier.flat_map(|check| &check.files).collect();
    let commands = json!(Vec::from_iter(
        check
            .steps
            .iter()
            .filter(|it| !matches!(it, CheckStep::Browser(_)))
    ))
    .to_string();
    let mut files = BTreeMap::new();
    for path in upload_paths(&mut check.steps) {
        // What the check itself makes or downloads must come from the app each time.
        let is_made =
            |given: &str| commands.contains(given) || given.starts_with("/tmp/downloads/");
        let Some(given) = path.as_str().filter(|given| !is_made(given)) else {
            continue;
        };
        let Some(name) = given
            .strip_prefix(CARRIED_FILES)
            .or(given.strip_prefix("/tmp/"))
        else {
            continue;
        };
        let carried = format!("{CARRIED_FILES}{name}");
        let contents = match workspace
            .sandbox
            .read_bytes(given, MAX_CHECK_BYTES as u64)
            .await
        {
            Ok(bytes) => Some(BASE64_STANDARD.encode(bytes)),
            Err(SandboxError::Refused(_)) => known.get(&carried).map(|it| (*it).clone()),
            Err(error) => return Err(error.into()),
        };
        if let Some(contents) = contents {
            *path = carried.clone().into();
            files.insert(carried, contents);
        }
    }
    check.files = files;
    Ok(())
}

/// The result of a call that ran a check: `verdict`, and then what the check saw.
pub fn report(verdict: &str, is_error: bool, tried: Tried) -> Returned {
    let picture =
        |shot: triyoke_browser::Screenshot| (shot.media_type.to_owned(), shot.bytes.into());
    Returned {
        is_error,
        images: tried.screenshots.into_iter().map(picture).collect(),
        ..Returned::text(format!("{verdict}{}", tried.output))
    }
}

fn upload_paths(steps: &mut [CheckStep]) -> Vec<&mut Value> {
    let actions = steps.iter_mut().flat_map(|step| match step {
        CheckStep::Browser(actions) => &mut actions[..],
        _ => &mut [],
    });
    let paths = actions
        .filter(|it| it["do"] == "upload")
        .filter_map(|it| it.get_mut("path"));
    paths
        .flat_map(|paths| match paths {
            Value::Array(paths) => &mut paths[..],
            path => std::slice::from_mut(path),
        })
        .collect()
}
