//! The files of a commit that decide what its set-up installs: manifests, lock files, scripts, and
//! all that the set-up's command names, directly or through another file.
//!
//! One too many costs an install, and one too few could hide a missing dependency. So in doubt, a
//! file counts.

use std::collections::BTreeSet;

use super::Layer;
use crate::{Result, Workspace, surroundings::at_root};

/// Parts of the names of files that package managers read unasked, in lower case.
const NAME_PARTS: [&str; 9] = [
    "requirements",
    "constraints",
    "pipfile",
    "gemfile",
    "makefile",
    "justfile",
    "pnpm",
    ".yarnrc",
    "-lock.",
];
const NAMES: [&str; 13] = [
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".tool-versions",
    "binding.gyp",
    "go.mod",
    "go.sum",
    "go.work",
    "npm-shrinkwrap.json",
    "package.json",
    "pip.conf",
    "setup.cfg",
    "setup.py",
];
const ENDINGS: [&str; 13] = [
    "bash", "diff", "gz", "in", "lock", "lockb", "mk", "patch", "prisma", "sh", "tgz", "toml",
    "whl",
];
/// All below one of these counts.
const FOLDERS: [&str; 6] = [
    ".venv",
    ".yarn",
    "node_modules",
    "patches",
    "requirements",
    "site-packages",
];
/// Such a file names the app's sources too, so only its lines in [`RUN_UNASKED`] are followed.
const NOT_FOLLOWED: [&str; 3] = ["json", "lock", "toml"];
/// Prints what a package manager runs or reads by itself, and what may name a list of dependencies.
const RUN_UNASKED: &str = r#"git grep -hI '' -- ':(glob)**/setup.py'
git grep -hE '\bfiles? *[=:]' -- '*pyproject.toml' '*setup.cfg'
git grep -hE '"(pre|post)?(install|prepare|setup)" *:' -- '*package.json'"#;
const LISTING_BYTES: u64 = 64 << 20;
const TEXT_BYTES: usize = 1 << 20;

/// What a commit's set-up is kept under.
pub(super) struct Keys {
    whole: String,
    dependencies: String,
}

/// A line of `git ls-files --stage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Tracked<'a> {
    path: &'a str,
    line: &'a str,
}

impl Keys {
    pub fn of(&self, layer: Layer) -> &str {
        match layer {
            Layer::Whole => &self.whole,
            Layer::Dependencies => &self.dependencies,
        }
    }
}

impl Workspace {
    /// Call it before `command` runs. None if the commit's files cannot be listed.
    pub(super) async fn keys(&self, command: &str) -> Result<Option<Keys>> {
        let listing = self.begin_setup(LISTING_BYTES).await?.unwrap_or_default();
        let Some((commit, files)) = listing.split_once('\n') else {
            return Ok(None);
        };
        let files = Vec::from_iter(files.split('\0').filter_map(Tracked::parse));
        let whole = digest([command, commit]);
        let Some(named) = self.named_by(command, &files).await? else {
            let dependencies = whole.clone();
            return Ok(Some(Keys {
                whole,
                dependencies,
            }));
        };
        let inputs = files
            .iter()
            .filter(|file| file.is_input() || named.contains(file));
        let dependencies = digest([command].into_iter().chain(inputs.map(|file| file.line)));
        Ok(Some(Keys {
            whole,
            dependencies,
        }))
    }

    /// The files that `command` names, those that they name, and so on. None if they hold too much
    /// to read.
    async fn named_by<'a>(
        &self,
        command: &str,
        files: &[Tracked<'a>],
    ) -> Result<Option<BTreeSet<Tracked<'a>>>> {
        let mut named = BTreeSet::new();
        let unasked = at_root(RUN_UNASKED).output_cap(TEXT_BYTES);
        let unasked = self.sandbox.run(unasked).await?.text;
        if unasked.len() > TEXT_BYTES / 2 {
            return Ok(None);
        }
        let mut text = format!("{command}\n{unasked}");
        loop {
            let mentions = Mentions::of(&text);
            let new = files
                .iter()
                .filter(|file| mentions.cover(file) && named.insert(**file));
            let paths: String = new
                .filter(|file| file.is_regular() && !NOT_FOLLOWED.contains(&file.ending()))
                .map(|file| format!("./{}\0", file.path))
                .collect();
            if paths.is_empty() {
                return Ok(Some(named));
            }
            // It prints each line that is text and no comment.
            let reading = at_root(r"xargs -0 grep -hIv '^\s*#'; [ $? -le 123 ]")
                .stdin(paths)
                .output_cap(TEXT_BYTES);
            let output = self.sandbox.run(reading).await?;
            if !output.exit.success() || output.text.len() > TEXT_BYTES / 2 {
                return Ok(None);
            }
            text = output.text;
        }
    }
}

impl<'a> Tracked<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (_, path) = line.split_once('\t')?;
        Some(Self { path, line })
    }

    /// Whether it counts even if nothing names it. A link or a submodule may stand for anything.
    fn is_input(&self) -> bool {
        let name = self.name().to_lowercase();
        !self.is_regular()
            || NAMES.contains(&name.as_str())
            || NAME_PARTS.iter().any(|part| name.contains(part))
            || ENDINGS.contains(&self.ending())
            || self.folders().any(|folder| FOLDERS.contains(&folder))
    }

    fn is_regular(&self) -> bool {
        self.line.starts_with("100")
    }

    fn name(&self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn ending(&self) -> &'a str {
        self.name().rsplit_once('.').map_or("", |parts| parts.1)
    }

    /// From the innermost outwards.
    fn folders(&self) -> impl Iterator<Item = &'a str> {
        self.path.rsplit('/').skip(1)
    }
}

/// The files that a script may mean. Its working folder is unknown, so only names are compared.
struct Mentions<'a> {
    names: BTreeSet<&'a str>,
    /// Of a pattern such as `deps/*.txt`: its folder, and what a name starts and ends with.
    patterns: BTreeSet<(Option<&'a str>, &'a str, &'a str)>,
}

impl<'a> Mentions<'a> {
    fn of(text: &'a str) -> Self {
        let mut names = BTreeSet::new();
        let mut patterns = BTreeSet::new();
        let is_gap = |c: char| c.is_whitespace() || "\"'`;|&()<>=,:[]{}\\".contains(c);
        for word in text.split(is_gap) {
            let mut parts = word.rsplit('/');
            let name = parts.next().unwrap_or_default();
            let folder = parts.next();
            if let (Some((start, _)), Some((_, end))) =
                (name.split_once('*'), name.rsplit_once('*'))
            {
                let is_plain =
                    |folder: &&str| !folder.contains(['*', '$']) && !folder.ends_with('.');
                let folder = folder.filter(is_plain).filter(|it| !it.is_empty());
                // A lone star is far more often arithmetic, or part of a comment.
                if folder.is_some() || !start.is_empty() || !end.is_empty() {
                    patterns.insert((folder, start, end));
                }
            }
            names.insert(name);
            match name {
                "make" => names.extend(["GNUmakefile", "Makefile", "makefile"]),
                "just" => names.extend(["Justfile", "justfile"]),
                _ => {}
            }
        }
        Self { names, patterns }
    }

    fn cover(&self, file: &Tracked) -> bool {
        let name = file.name();
        self.names.contains(name)
            || self.patterns.iter().any(|(folder, start, end)| {
                folder.is_none_or(|folder| file.folders().next() == Some(folder))
                    && name.starts_with(start)
                    && name.ends_with(end)
            })
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(blake3::hash(part.as_bytes()).as_bytes());
    }
    hasher.finalize().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn manifests_scripts_and_what_a_script_names_count_and_sources_do_not() {
        let script = "from x import *\nxargs npm i <\"$PWD/tools.list\"; cat lists/* ./*.pins";
        let mentions = Mentions::of(script);
        let counts = |mode: &str, path: &str| {
            let line = format!("{mode} 0a1b 0\t{path}");
            let file = Tracked::parse(&line).unwrap();
            file.is_input() || mentions.cover(&file)
        };
        let inputs = "web/package.json web/pnpm-lock.yaml uv.lock pyproject.toml dev-requirements.txt \
            requirements/base.txt Pipfile bin/build.sh web/.npmrc patches/a tools.list lists/a a/b.pins";
        for path in inputs.split_whitespace() {
            assert!(counts("100644", path), "{path}");
        }
        for path in [
            "app.py",
            "web/src/lock.js",
            "README.md",
            "lists.py",
            "a.txt",
        ] {
            assert!(!counts("100755", path), "{path}");
        }
        assert!(counts("120000", "link") && counts("160000", "submodule"));
    }
}
