//! Runs a check's commands, which may observe and use the app but not mend it.

use std::time::Duration;

use triyoke_browser::Clock;
use triyoke_connection::Confinement;
pub use triyoke_connection::{Confined, Freedom};
use triyoke_domain::{job::ATTACHMENTS_FOLDER, proof::CARRIED_FILES};

use crate::{Result, Running, repository::quote};

const DEADLINE: Duration = Duration::from_secs(300);

impl Running {
    pub(crate) async fn run_confined(&self, command: &str, freedom: Freedom) -> Result<Confined> {
        let confinement = Confinement {
            freedom,
            is_served: self.launch.start.is_some(),
        };
        let sandbox = &self.workspace.sandbox;
        let values = self.workspace.browser.surroundings.values().clone();
        let export =
            |(name, value): (&String, &String)| format!("export {name}={}; ", quote(value));
        let exports: String = values.remembered.iter().map(export).collect();
        let script = Clock::follow(&(exports + command));
        let mut confined = sandbox.run_confined(script, confinement, DEADLINE).await?;
        confined.output.text = values.hide(confined.output.text);
        Ok(confined)
    }

    /// Stops the app and takes away its files and all that its set-up installed, until the next
    /// reset.
    pub(crate) async fn take_app_away(&self) -> Result<()> {
        self.stop().await?;
        Ok(self
            .workspace
            .sandbox
            .take_away(&[CARRIED_FILES, ATTACHMENTS_FOLDER])
            .await?)
    }
}
