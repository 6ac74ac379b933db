//! The names of the workers' prompts, and the operator's replacements for them.
//!
//! The list is here because any process may accept a job, and no worker imports another.

use std::{collections::BTreeMap, fs, io, path::Path};

/// The prompts that a job or an operator can replace.
pub const PROMPT_NAMES: [&str; 28] = [
    "planner",
    "plan",
    "plan-sprints",
    "split",
    "generator",
    "initialize",
    "feature",
    "design",
    "merge",
    "propose",
    "checklist",
    "evaluator",
    "explore",
    "review",
    "grading-examples",
    "design-examples",
    "corrections",
    "app-rules",
    "ai-features",
    "existing-repository",
    "frontend-design",
    "compact",
    "handoff",
    "analyst",
    "read-run",
    "rank-causes",
    "terminal",
    "terminal-checklist",
];

/// Reads a folder's Markdown files by name. One that names no prompt is refused, since it would
/// silently do nothing.
pub(crate) fn load_prompts(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut prompts = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let Some(name) = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".md"))
        else {
            continue;
        };
        if !PROMPT_NAMES.contains(&name) {
            return Err(io::Error::other(format!(
                "{name}.md names no prompt; the prompts are {}",
                PROMPT_NAMES.join(", ")
            )));
        }
        prompts.insert(
            name.to_owned(),
            fs::read_to_string(&path)?
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n"),
        );
    }
    Ok(prompts)
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    /// It has no built-in text, so it has no file.
    const OPERATORS_OWN: &str = "corrections";

    /// The `prompts` folder of each crate under `folder`.
    fn prompt_folders(folder: &Path) -> Vec<PathBuf> {
        let crates = fs::read_dir(folder).unwrap();
        crates
            .map(|entry| entry.unwrap().path().join("prompts"))
            .filter(|prompts| prompts.is_dir())
            .collect()
    }

    #[test]
    fn the_names_are_those_of_the_files_in_the_prompts_folders() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let folders = [
            prompt_folders(&root),
            prompt_folders(&root.join("shared/agents")),
        ];
        let mut found = vec![OPERATORS_OWN.to_owned()];
        for folder in folders.concat() {
            found.extend(load_prompts(&folder).unwrap().into_keys());
        }
        found.sort();
        let mut listed = PROMPT_NAMES;
        listed.sort_unstable();
        assert_eq!(found, listed);
    }
}
