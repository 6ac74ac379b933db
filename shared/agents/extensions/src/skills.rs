//! Skills: instructions that cost one line in the prompt until an agent asks for them.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_connection::{Command, Sandbox, SandboxError};
use triyoke_tool::{Returned, arguments, spec};
use triyoke_transcript::ToolSpec;

use crate::tool::{ExtensionTool, Result};

const MANIFEST: &str = "SKILL.md";
const IN_SANDBOX: &str = "/tmp/skills";
const MAX_SKILLS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_MANIFEST_BYTES: usize = 50_000;
const MAX_ENTRIES: usize = 500;
const MAX_FOLDER_BYTES: u64 = 10 << 20;
const MAKE_EXECUTABLE: &str = r#"while IFS= read -rd '' path; do chmod +x "$path"; done"#;

pub(super) struct Skill {
    description: String,
    instructions: String,
    /// All but the manifest, by path within the skill.
    files: BTreeMap<String, File>,
}

pub(super) struct SkillTool {
    pub skills: Arc<BTreeMap<String, Skill>>,
    /// None where the agent has no shell.
    pub sandbox: Option<Sandbox>,
}

struct File {
    content: Vec<u8>,
    executable: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Header {
    name: String,
    description: String,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    name: String,
    /// Shows this file of the skill instead.
    file: Option<String>,
}

/// Reads the skills in `root`, one from each folder. Hidden entries are passed over, and links are
/// followed, as a ConfigMap needs.
pub(super) fn load(root: &Path) -> Result<BTreeMap<String, Skill>, String> {
    if root.join(MANIFEST).exists() {
        return Err("it is a skill itself; name the folder that holds the skills".to_owned());
    }
    let folders: Vec<String> = entries(root)?
        .into_iter()
        .filter(|name| root.join(name).is_dir())
        .collect();
    if folders.len() > MAX_SKILLS {
        return Err(format!("it holds more than {MAX_SKILLS} skills"));
    }
    let mut skills = BTreeMap::new();
    for folder in folders {
        let (name, skill) =
            read_skill(&root.join(&folder)).map_err(|problem| format!("{folder}: {problem}"))?;
        if skills.insert(name.clone(), skill).is_some() {
            return Err(format!("two skills are named {name}"));
        }
    }
    Ok(skills)
}

#[async_trait]
impl ExtensionTool for SkillTool {
    fn spec(&self) -> ToolSpec {
        let listing: String = self
            .skills
            .iter()
            .map(|(name, skill)| format!("\n- {name}: {}", skill.description))
            .collect();
        let description = format!(
            "Loads a skill's instructions. Do so before any work that a skill covers.\n{listing}"
        );
        spec::<Input>("skill", &description)
    }

    async fn call(&self, input: &Value) -> Result<Returned> {
        let Input { name, file } = arguments!(input);
        let Some(skill) = self.skills.get(&name) else {
            return Ok(Returned::error(format!(
                "There is no such skill. The skills are: {}.",
                names(&self.skills)
            )));
        };
        match file.filter(|file| !file.is_empty() && file != MANIFEST) {
            Some(file) => Ok(skill.show(&file)),
            None => Returned::or_refusal(self.open(&name, skill).await.map(Returned::text)),
        }
    }
}

impl SkillTool {
    async fn open(&self, name: &str, skill: &Skill) -> Result<String, SandboxError> {
        let instructions = &skill.instructions;
        let files = names(&skill.files);
        Ok(match &self.sandbox {
            _ if skill.files.is_empty() => instructions.clone(),
            None => format!("{instructions}\n\nThis skill's files, which `file` shows: {files}"),
            Some(sandbox) => {
                let folder = format!("{IN_SANDBOX}/{name}");
                skill.copy(sandbox, &folder).await?;
                format!("{instructions}\n\nThis skill's files are now in {folder}: {files}")
            }
        })
    }
}

impl Skill {
    fn show(&self, path: &str) -> Returned {
        match self.files.get(path.trim_start_matches("./")) {
            Some(file) => Returned::text(String::from_utf8_lossy(&file.content)),
            None => Returned::error(format!(
                "There is no such file. The files are: {}.",
                names(&self.files)
            )),
        }
    }

    async fn copy(&self, sandbox: &Sandbox, folder: &str) -> Result<(), SandboxError> {
        let files: Vec<(String, &File)> = self
            .files
            .iter()
            .map(|(path, file)| (format!("{folder}/{path}"), file))
            .collect();
        let writes: Vec<_> = files
            .iter()
            .map(|(path, file)| sandbox.write_file(path, &file.content))
            .collect();
        stream::iter(writes)
            .buffer_unordered(8)
            .try_collect::<()>()
            .await?;
        let programs: String = files
            .iter()
            .filter(|it| it.1.executable)
            .map(|(path, _)| format!("{path}\0"))
            .collect();
        sandbox
            .run(Command::new(MAKE_EXECUTABLE).stdin(programs))
            .await
            .map(drop)
    }
}

fn read_skill(folder: &Path) -> Result<(String, Skill), String> {
    let mut files = read_files(folder)?;
    let manifest = files
        .remove(MANIFEST)
        .ok_or(format!("there is no {MANIFEST}"))?;
    let (Header { name, description }, instructions) =
        parse(&String::from_utf8_lossy(&manifest.content))
            .map_err(|problem| format!("{MANIFEST} {problem}"))?;
    Ok((
        name,
        Skill {
            description,
            instructions,
            files,
        },
    ))
}

fn read_files(root: &Path) -> Result<BTreeMap<String, File>, String> {
    let mut files = BTreeMap::new();
    let mut waiting = entries(root)?;
    let mut count = 0;
    let mut bytes = 0;
    while let Some(name) = waiting.pop() {
        let path = root.join(&name);
        let unreadable = |error| format!("{name}: {error}");
        let facts = fs::metadata(&path).map_err(unreadable)?;
        count += 1;
        bytes += facts.len();
        if count > MAX_ENTRIES || bytes > MAX_FOLDER_BYTES {
            return Err(format!(
                "a skill may hold {MAX_ENTRIES} files and folders, and 10 MiB"
            ));
        }
        if facts.is_dir() {
            waiting.extend(
                entries(&path)?
                    .iter()
                    .map(|entry| format!("{name}/{entry}")),
            );
        } else if facts.is_file() {
            let content = fs::read(&path).map_err(unreadable)?;
            files.insert(
                name,
                File {
                    content,
                    executable: facts.permissions().mode() & 0o111 != 0,
                },
            );
        }
    }
    Ok(files)
}

fn entries(folder: &Path) -> Result<Vec<String>, String> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let listed = listed.map_err(|error| format!("{}: {error}", folder.display()))?;
    let names = listed
        .iter()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

fn parse(manifest: &str) -> Result<(Header, String), String> {
    if manifest.len() > MAX_MANIFEST_BYTES {
        return Err(format!(
            "is over {MAX_MANIFEST_BYTES} bytes; move details into files of their own"
        ));
    }
    let text = manifest
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n");
    let parts = text
        .strip_prefix("---")
        .and_then(|rest| rest.split_once("\n---"));
    let (header, instructions) =
        parts.ok_or("must begin with `name` and `description` between two `---` lines")?;
    let Header { name, description } =
        serde_yaml_ng::from_str(header).map_err(|error| format!("has a faulty header: {error}"))?;
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if !(1..=64).contains(&name.len())
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err("needs a name of 1 to 64 letters, digits, hyphens and underscores".to_owned());
    }
    if !(1..=MAX_DESCRIPTION_CHARS).contains(&description.chars().count()) {
        return Err(format!(
            "needs a description of 1 to {MAX_DESCRIPTION_CHARS} characters"
        ));
    }
    Ok((Header { name, description }, instructions.trim().to_owned()))
}

fn names<T>(map: &BTreeMap<String, T>) -> String {
    map.keys()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_faulty_manifest_is_refused_with_its_remedy() {
        let problem = |text: &str| parse(text).unwrap_err();
        assert!(problem("# Charts").contains("between two `---` lines"));
        assert!(problem("---\nname: charts\n---\n").contains("missing field `description`"));
        assert!(problem("---\nname: ../up\ndescription: x\n---\n").contains("letters, digits"));
        assert!(problem(&"x".repeat(MAX_MANIFEST_BYTES + 1)).contains("files of their own"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_bom_and_crlf_change_nothing(name in "s[a-z-]{0,20}", body in "[a-zé#: \n-]{0,80}") {
            let clean = format!("---\nname: {name}\ndescription: >\n  Draws\n  charts.\nlicense: MIT\n---\n{body}");
            let header = Header { name, description: "Draws charts.".into() };
            let expected = (header, body.trim().to_owned());
            prop_assert_eq!(&parse(&clean).unwrap(), &expected);
            let from_windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
            prop_assert_eq!(parse(&from_windows).unwrap(), expected);
        }
    }
}
