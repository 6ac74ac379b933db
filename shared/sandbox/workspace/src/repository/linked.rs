//! Submodules and Git LFS files in the sandbox.
//!
//! A submodule is another repository, to which a run delivers nothing. So work inside one is kept
//! by absorbing the submodule: its files become ordinary files of the app.

use triyoke_domain::text::{excerpt, headline};

use super::quote;
use crate::{Result, Workspace};

/// Bash functions, which do nothing until they are called.
const FUNCTIONS: &str = include_str!("../scripts/linked.sh");
const LFS: &str = include_str!("../scripts/lfs.sh");

/// `script`, which changes the commit that is checked out, with submodules and large files brought
/// along.
pub(super) fn with_linked(script: &str) -> String {
    // Tests for files keep git from being loaded for a new app.
    let install = format!(
        "[ ! -e .git/$linked ] || printf %s {} >.git/triyoke-lfs",
        quote(LFS)
    );
    let fill = "[ ! -e .git/triyoke-lfs ] || fill_submodules";
    [FUNCTIONS, &install, "use_large_files", script, fill].join("\n")
}

impl Workspace {
    /// What to tell an agent that has changed a submodule, unless it has asked for that one to be
    /// absorbed.
    pub async fn submodule_obstacle(&self) -> Result<Option<String>> {
        let changed = self
            .git(&format!("{FUNCTIONS}\nabsorb_named_submodules"))
            .await?;
        Ok((!changed.trim().is_empty()).then(|| {
            format!(
                "The work cannot be handed in, because these submodules have changes:\n{}\n\nA submodule is another \
                 repository, and this run delivers nothing to it. Make the change outside it if you can, and undo it \
                 there with `git submodule update --force --recursive PATH` and `git -C PATH clean -fd`. If the task \
                 needs the change, run `git config --add triyoke.absorb PATH`: the submodule then becomes ordinary \
                 files of this repository.",
                excerpt(changed.trim(), 3000)
            )
        }))
    }

    /// Absorbs each submodule whose changes a commit would lose. Returns a notice for the user
    /// about each that has been absorbed since the last call.
    pub async fn absorb_submodules(&self) -> Result<Vec<String>> {
        let absorbed = self
            .git(&format!("{FUNCTIONS}\nabsorb_changed_submodules"))
            .await?;
        let notice = |path| {
            format!(
                "The submodule `{}` was changed, so it is now ordinary files of the repository.",
                headline(path, 200)
            )
        };
        Ok(absorbed.lines().map(notice).collect())
    }
}
