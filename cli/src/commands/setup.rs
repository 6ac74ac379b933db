//! Commands that help to set things up.

use clap::{Args, CommandFactory, Subcommand};
use clap_complete::Shell;
use serde_json::json;
use triyoke_engine::{Docker, Rebuild};

use crate::{
    Cli,
    context::Context,
    exit::{Exit, Result},
    terminal::{say_json, with_spinner},
};

#[derive(Subcommand)]
pub enum Image {
    /// Build the sandbox image if the engine lacks it, and print its name
    Build {
        /// Build it anew, with current packages
        #[arg(long)]
        rebuild: bool,
        /// Build the image of this sandbox profile
        #[arg(long, value_name = "NAME")]
        profile: Option<String>,
    },
}

#[derive(Args)]
pub struct Schema {}

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Image {
    pub async fn execute(self, context: Context) -> Result {
        let Self::Build { rebuild, profile } = self;
        let (sandbox, _) = context.settings.for_profile(profile.as_deref())?;
        let docker = Docker::connect(&sandbox).await?;
        let building = docker.build_image(if rebuild {
            Rebuild::Always
        } else {
            Rebuild::IfMissing
        });
        let image = with_spinner("Building the sandbox image", building).await?;
        context.answer(&json!({ "image": image }), || image.clone())
    }
}

impl Schema {
    pub fn execute(self) -> Result {
        say_json(&triyoke_server::job_schema()).map(|()| Exit::Success)
    }
}

impl Completions {
    pub fn execute(self, context: &Context) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "triyoke", &mut script);
        let script = String::from_utf8_lossy(&script);
        context.answer(&script, || script.to_string())
    }
}
