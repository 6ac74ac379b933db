//! What changed between two commits, file by file.

use serde::Serialize;

use crate::{GitError, Repository};

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/// Room for some 50,000 files.
const MAX_LISTING_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileDiff {
    pub path: String,
    pub change: Change,
    /// Lines added and removed. Both are 0 for a binary file.
    pub added: u64,
    pub removed: u64,
    pub binary: bool,
    /// The hunks of a unified diff, from the first `@@`.
    pub patch: String,
    /// Whether the cap left out some or all of `patch`.
    pub cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

impl Repository {
    /// Every changed file, with at most `cap` bytes of patches in all. With no `from`, every file
    /// is new.
    pub async fn diff(
        &self,
        from: Option<&str>,
        to: &str,
        cap: usize,
    ) -> Result<Vec<FileDiff>, GitError> {
        let compare = |form: &[&str]| {
            let options = [
                "diff-tree",
                "-r",
                "--no-renames",
                "--no-ext-diff",
                "--no-textconv",
            ];
            self.place()
                .git(&[&options, form, &[from.unwrap_or(EMPTY_TREE), to]].concat())
        };
        let listing = compare(&["--raw", "--numstat", "-z"]);
        let patches = compare(&["--patch"]);
        let both = async { tokio::try_join!(listing.up_to(MAX_LISTING_BYTES), patches.up_to(cap)) };
        let commits: Vec<&str> = from.into_iter().chain([to]).collect();
        let (listing, patches) = self.with_commits(&commits, both).await?;
        if listing.cut {
            return Err(GitError::Refused(
                "too many files changed to list them; fetch the repository".into(),
            ));
        }
        Ok(combine(
            &String::from_utf8_lossy(&listing.bytes),
            &String::from_utf8_lossy(&patches.bytes),
            patches.cut,
        ))
    }
}

/// The listing holds a status and a path for each file, and then a count for each. Patches come in
/// the same order.
fn combine(listing: &str, patches: &str, cut: bool) -> Vec<FileDiff> {
    let fields: Vec<&str> = listing.split_terminator('\0').collect();
    let (statuses, counts) = fields.split_at(fields.len() / 3 * 2);
    let mut sections = patches.split("\ndiff --git ").peekable();
    let describe = |(entry, count): (&[&str], &&str)| {
        let status = entry[0].chars().last();
        // A file that became a link, or the reverse, is shown as a removal and an addition.
        let own: Vec<&str> = sections
            .by_ref()
            .take(if status == Some('T') { 2 } else { 1 })
            .collect();
        let hunks = own
            .iter()
            .filter_map(|section| section.find("\n@@").map(|start| &section[start + 1..]));
        let mut numbers = count.split('\t').map(|number| number.parse().unwrap_or(0));
        FileDiff {
            path: entry[1].to_owned(),
            change: match status {
                Some('A') => Change::Added,
                Some('D') => Change::Deleted,
                _ => Change::Modified,
            },
            added: numbers.next().unwrap_or(0),
            removed: numbers.next().unwrap_or(0),
            binary: count.starts_with('-'),
            patch: hunks
                .flat_map(|hunks| [hunks.trim_end_matches('\n'), "\n"])
                .collect(),
            cut: cut && sections.peek().is_none(),
        }
    };
    statuses.chunks_exact(2).zip(counts).map(describe).collect()
}
