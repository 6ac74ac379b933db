//! Keeps an evaluator from mending the app and then passing what it mended.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;
use triyoke_agent::{
    Result,
    tools::{Bash, Returned, Tool, ToolContext},
};
use triyoke_transcript::{Fact, ToolSpec};
use triyoke_workspace::Running;

/// Committed files that an app may itself write to when a command uses it.
const DATA_ENDINGS: [&str; 8] = [
    ".db", ".sqlite", ".sqlite3", ".json", ".jsonl", ".csv", ".log", ".txt",
];

/// The shell, but a command that changes the commit's code is undone and gives no evidence.
pub(crate) struct GuardedBash {
    bash: Bash,
    running: Arc<Running>,
    commit: String,
}

impl GuardedBash {
    pub fn new(running: &Arc<Running>, commit: &str) -> Self {
        Self {
            bash: Bash(running.workspace.clone()),
            running: running.clone(),
            commit: commit.to_owned(),
        }
    }

    async fn changed_code(&self) -> Result<BTreeSet<String>> {
        let changed = self.running.workspace.changed_files(&self.commit).await?;
        Ok(changed
            .into_iter()
            .filter(|path| !DATA_ENDINGS.iter().any(|ending| path.ends_with(ending)))
            .collect())
    }
}

#[async_trait]
impl Tool for GuardedBash {
    fn spec(&self) -> ToolSpec {
        self.bash.spec()
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let before = self.changed_code().await?;
        let returned = self.bash.call(input, context).await?;
        let touched: Vec<String> = self
            .changed_code()
            .await?
            .difference(&before)
            .take(10)
            .cloned()
            .collect();
        if touched.is_empty() {
            return Ok(returned);
        }
        let restart = self
            .running
            .reset()
            .await?
            .err()
            .map(|fault| fault.report)
            .unwrap_or_default();
        let text = format!(
            "{}\n[This changed {}, but the commit is judged as it is, so the app has been reset. Work on a copy in /tmp.]\n{restart}",
            returned.text,
            touched.join(", ")
        );
        Ok(Returned::error(text.trim()).with_fact(Fact::AppReset))
    }
}
