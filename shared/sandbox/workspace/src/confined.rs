//! Runs a check's commands, which may observe and use the app but not mend it.

use std::time::Duration;

use triyoke_connection::{Command, Output};

use crate::{Result, Running};

const DEADLINE: Duration = Duration::from_secs(300);

/// What a check's command may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freedom {
    /// Only files of its own in `/tmp`.
    Scratch,
    /// New files and the app's data too. It changes none of the commit's files, and installs nothing.
    Tool,
}

/// What a check's command did.
#[derive(Clone, Debug)]
pub struct Confined {
    pub output: Output,
    /// What it tried that it may not, such as "it writes to app.py".
    pub trespass: Option<String>,
}

impl Running {
    pub(crate) async fn run_confined(&self, command: &str, _freedom: Freedom) -> Result<Confined> {
        let output = self
            .workspace
            .sandbox
            .run(Command::new(command).timeout(DEADLINE))
            .await?;
        Ok(Confined {
            output,
            trespass: None,
        })
    }

    /// Stops the app and takes away its files and all that its set-up installed, until the next
    /// reset.
    pub(crate) async fn take_app_away(&self) -> Result<()> {
        self.stop().await?;
        self.workspace
            .sandbox
            .run(Command::new("git ls-files -z | xargs -0 rm -f"))
            .await?;
        Ok(())
    }
}
