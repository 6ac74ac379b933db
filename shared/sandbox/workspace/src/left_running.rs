//! Ends what a set-up left running, and says so.

use std::collections::BTreeSet;

use triyoke_domain::text::headline;

use crate::{Result, Workspace, surroundings::at_root};

/// The id and the name of each process that has not ended, with no need for `ps`.
const LIST: &str = r#"for file in /proc/[0-9]*/stat; do
  read -r line <"$file" && name=${line#*(} && [[ ${line##*) } != Z* ]] && echo "${line%% *} ${name%)*}"
done 2>/dev/null"#;
/// How the names of Triyoke's own processes begin. The browser's come and go.
const OWN: [&str; 5] = ["bash", "chrom", "docker-init", "headless", "sandbox-daemon"];
const MOST_NAMED: usize = 5;

impl Workspace {
    /// Ends every process, so that the files can be marked. If the set-up left any, such as a
    /// database, this returns sentences that name them and give the remedy.
    pub(crate) async fn end_setup(&self, has_setup: bool) -> Result<Option<String>> {
        let before = match has_setup {
            true => self.processes().await?,
            false => BTreeSet::new(),
        };
        self.sandbox.stop_all().await?;
        if before.is_empty() {
            return Ok(None);
        }
        let after = self.processes().await?;
        let ended: BTreeSet<&str> = before.difference(&after).map(|it| it.1.as_str()).collect();
        let names = Vec::from_iter(ended.into_iter().take(MOST_NAMED)).join(", ");
        Ok((!names.is_empty()).then(|| {
            format!(
                "What the set-up left running was ended: {names}. Only the set-up's files last, so \
                 a server that the app needs belongs in the start command."
            )
        }))
    }

    async fn processes(&self) -> Result<BTreeSet<(String, String)>> {
        let listing = self.sandbox.run(at_root(LIST)).await?.text;
        let processes = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(processes
            .filter(|(_, name)| !OWN.iter().any(|own| name.starts_with(own)))
            .map(|(id, name)| (id.to_owned(), headline(name, 20)))
            .collect())
    }
}
