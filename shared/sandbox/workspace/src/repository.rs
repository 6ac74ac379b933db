//! Moves commits into and out of the sandbox, as bundles.

mod linked;

use std::time::Duration;

use bytes::Bytes;
use linked::with_linked;
use triyoke_domain::text::excerpt;

use crate::{Result, Workspace, WorkspaceError, surroundings::at_root};

const INIT: &str = include_str!("scripts/init.sh");
pub(crate) const EXCLUDE: &str = include_str!("scripts/exclude.sh");
const PACK: &str = include_str!("scripts/pack.sh");
const PACKED: &str = "/tmp/triyoke-out.bundle";
const MAX_BUNDLE_BYTES: u64 = 256 << 20;
const GIT_DEADLINE: Duration = Duration::from_secs(600);

pub struct Pack<'a> {
    /// The commits that the work started from.
    pub parents: &'a [&'a str],
    /// For what is still uncommitted.
    pub message: &'a str,
}

pub struct Packed {
    pub commit: String,
    /// None if the commit is one of the parents.
    pub bundle: Option<Bytes>,
}

impl Workspace {
    /// Makes a repository of `bundles`, and checks `commit` out if there is one.
    pub async fn check_out(&self, bundles: Vec<Bytes>, commit: Option<&str>) -> Result<()> {
        let reset = commit
            .map(|id| format!("git reset -q --hard {}", quote(id)))
            .unwrap_or_default();
        let reset = with_linked(&reset);
        self.git(&format!(
            "bundles='{}'\n{INIT}\n{reset}",
            self.upload(bundles).await?
        ))
        .await
        .map(drop)
    }

    pub async fn has_commit(&self, id: &str) -> Result<bool> {
        Ok(self
            .sandbox
            .run(at_root(format!("git cat-file -e {}", quote(id))))
            .await?
            .exit
            .success())
    }

    /// The id of a commit's files, which is the same for commits that differ only in their history.
    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        Ok(self
            .git(&format!(
                "git rev-parse --verify {}^{{tree}}",
                quote(commit)
            ))
            .await?
            .trim()
            .to_owned())
    }

    /// Merges a commit that has been fetched, and returns the paths that conflict.
    pub async fn merge(&self, commit: &str, message: &str) -> Result<Vec<String>> {
        let merge = format!(
            "git merge -q --no-ff -m {} {} >/dev/null",
            quote(message),
            quote(commit)
        );
        let make_room = format!("empty_submodules_not_in {}", quote(commit));
        let script =
            format!("{make_room}\n{merge} || git diff --name-only --diff-filter=U | grep .");
        let conflicts = self.git(&with_linked(&script)).await?;
        Ok(conflicts.lines().map(str::to_owned).collect())
    }

    /// Whether a merge of `commit` is under way or committed.
    pub async fn is_merging(&self, commit: &str) -> Result<bool> {
        let commit = quote(commit);
        let test = format!(
            "git merge-base --is-ancestor {commit} HEAD || git merge-base --is-ancestor {commit} MERGE_HEAD"
        );
        Ok(self.sandbox.run(at_root(test)).await?.exit.success())
    }

    /// The files that differ from `since` and still hold conflict markers.
    pub async fn unresolved(&self, since: &str) -> Result<String> {
        let changed = format!("git diff -z --name-only --diff-filter=d {}", quote(since));
        self.git(&format!(
            "{changed} | xargs -0r grep -lE '^(<{{7}}|>{{7}}) ' -- || true"
        ))
        .await
    }

    /// What changed since an earlier commit of the same history, in a few kilobytes.
    pub async fn changes_since(&self, commit: &str) -> Result<String> {
        let script = format!("git diff --stat=100 --stat-count=40 {} HEAD", quote(commit));
        Ok(self
            .sandbox
            .run(at_root(script).output_cap(4000))
            .await?
            .text)
    }

    pub async fn pack(&self, Pack { parents, message }: Pack<'_>) -> Result<Packed> {
        let variables = format!(
            "bundles= parents={} message={} packed={PACKED}\n{}",
            quote(&parents.join(" ")),
            quote(message),
            self.making_workdir()
        );
        let output = self
            .git(&format!("{variables}\n{INIT}\n{EXCLUDE}\n{PACK}"))
            .await?;
        let commit = output.lines().last().unwrap_or_default().to_owned();
        if ![40, 64].contains(&commit.len()) || !commit.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(WorkspaceError::Git(format!(
                "no commit was made: {}",
                excerpt(&output, 1000)
            )));
        }
        let is_new = !parents.contains(&commit.as_str());
        let bundle = if is_new {
            Some(self.sandbox.read_bytes(PACKED, MAX_BUNDLE_BYTES).await?)
        } else {
            None
        };
        Ok(Packed { commit, bundle })
    }

    /// Takes the last commit back if it has this subject, and leaves its changes in the workspace.
    pub async fn uncommit(&self, subject: &str) -> Result<()> {
        let is_it = format!(r#"[ "$(git log -1 --format=%s)" = {} ]"#, quote(subject));
        self.git(&format!(
            "if {is_it}; then git reset -q HEAD~ -- 2>/dev/null || git update-ref -d HEAD; fi"
        ))
        .await
        .map(drop)
    }

    async fn upload(&self, bundles: Vec<Bytes>) -> Result<String> {
        let mut paths = Vec::new();
        for (index, bundle) in bundles.into_iter().enumerate() {
            paths.push(format!("/tmp/triyoke-{index}.bundle"));
            self.sandbox.write_file(&paths[index], bundle).await?;
        }
        Ok(paths.join(" "))
    }

    pub(crate) async fn git(&self, script: &str) -> Result<String> {
        let output = self
            .sandbox
            .run(at_root(format!("set -e\n{script}")).timeout(GIT_DEADLINE))
            .await?;
        if output.exit.success() {
            return Ok(output.text);
        }
        Err(WorkspaceError::Git(format!(
            "{}: {} {}",
            output.exit,
            excerpt(&output.text, 2000),
            output.notices.join(" ")
        )))
    }
}

/// One shell word that means exactly `text`.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}
