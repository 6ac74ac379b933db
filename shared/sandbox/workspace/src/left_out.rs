//! Says what the harness keeps out of a commit, since nothing in the repository itself shows that.

use crate::{Result, Workspace, surroundings::at_root};

const LIST: &str = include_str!("scripts/list-excluded.sh");
const LISTING_BYTES: usize = 256 << 10;
const PATHS_NAMED: usize = 8;

impl Workspace {
    /// A sentence that names the secrets and dependencies which the last [`Self::pack`] left out,
    /// if there are any.
    pub async fn left_out(&self) -> Result<Option<String>> {
        let command = at_root(format!("exec 2>/dev/null\n{LIST}")).output_cap(LISTING_BYTES);
        let listing = self.sandbox.run(command).await?.text;
        let mut paths: Vec<&str> = listing.lines().collect();
        if paths.is_empty() {
            return Ok(None);
        }
        // The many parts of an environment must not crowd out a `.env` beside it.
        paths.sort_by_key(|path| path.trim_end_matches('/').matches('/').count());
        let (named, others) = paths.split_at(paths.len().min(PATHS_NAMED));
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(" and {} more", others.len())
        };
        Ok(Some(format!(
            "Left out of the commit, as local secrets or installed dependencies: {}{more}.",
            named.join(", ")
        )))
    }
}
