//! Paths in the linked tree, and paths in messages.

use triyoke_domain::text::headline;

pub(super) fn submodule_path(commit: &str) -> String {
    format!("submodules/{commit}")
}

pub(super) fn large_file_path(oid: &str) -> String {
    format!("lfs/{oid}")
}

pub(super) fn shown(path: &str) -> String {
    format!("`{}`", headline(path.trim_end_matches('/'), 200))
}
