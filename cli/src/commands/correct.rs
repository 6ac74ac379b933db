//! Appends a corrected verdict to the evaluator's worked examples.

use std::{
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;
use triyoke_domain::{RunId, job::MAX_PROMPT_BYTES};
use triyoke_tuning::correction::{Correction, PROMPT_NAME};

use crate::{
    context::Context,
    exit::{CommandError, Result},
    input, rounds,
};

#[derive(Args)]
pub struct Correct {
    run: RunId,
    /// The round whose verdict is wrong [default: the last]
    #[arg(long, value_name = "NAME")]
    round: Option<String>,
    /// A criterion that should have failed; repeat it for more
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    fail: Vec<String>,
    /// A criterion that should have passed, or a defect that is none; repeat it for more
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pass: Vec<String>,
    /// The score that a rubric line deserved; repeat it for more
    #[arg(long = "score", value_name = "LINE=N", value_parser = score)]
    scores: Vec<(String, f64)>,
    /// Why, in words that apply to other apps too
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The file to append to [default: corrections.md in agent.prompts_dir, or else in the current folder]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

impl Correct {
    pub async fn execute(self, context: Context) -> Result {
        let detail = context
            .clone()
            .for_run(&self.run)?
            .reader()
            .await?
            .detail(&self.run)
            .await?;
        let round = match &self.round {
            Some(name) => rounds::round_of(&detail, name)?,
            None => detail
                .artifacts
                .rounds
                .last()
                .ok_or_else(|| CommandError::refused("the run has no verdict yet"))?,
        };
        let fails = self.fail.into_iter().map(|id| (id, false));
        let passes = self.pass.into_iter().map(|id| (id, true));
        let correction = Correction {
            results: fails.chain(passes).collect(),
            scores: self.scores,
            reason: self.reason,
        };
        let title = detail
            .artifacts
            .spec
            .as_ref()
            .map_or(&detail.run.title, |spec| &spec.title);
        let example = correction
            .example(title, &round.verdict)
            .map_err(CommandError::refused)?;

        let name = format!("{PROMPT_NAME}.md");
        let usual = context
            .settings
            .agent
            .prompts_dir
            .as_ref()
            .map(|folder| folder.join(&name));
        let file = self.to.or(usual.clone()).unwrap_or(name.into());
        append(&file, &example)?;
        let usage = if usual.as_ref() == Some(&file) {
            "Evaluators that start with these settings use it.".to_owned()
        } else {
            format!("To use it: --prompt-file {PROMPT_NAME}={}", file.display())
        };
        let text = || format!("{example}\nThis is now in {}. {usage}", file.display());
        context.answer(&json!({"file": file, "example": example}), text)
    }
}

/// Adds an example only once, and never makes the file too large to be used.
fn append(file: &Path, example: &str) -> Result<()> {
    let earlier = if file.exists() {
        input::text(file, MAX_PROMPT_BYTES)?
    } else {
        String::new()
    };
    if earlier.contains(example) {
        return Ok(());
    }
    let addition = format!("{}{example}", if earlier.is_empty() { "" } else { "\n" });
    let write = || {
        let mut file = OpenOptions::new().create(true).append(true).open(file)?;
        if file.metadata()?.len() + addition.len() as u64 > MAX_PROMPT_BYTES as u64 {
            let limit = MAX_PROMPT_BYTES >> 10;
            return Err(std::io::Error::other(format!(
                "it would pass {limit} KiB; remove older examples from it"
            )));
        }
        file.write_all(addition.as_bytes())
    };
    write().map_err(|error| CommandError::refused(error).at(file.display()))
}

fn score(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let (line, score) = input::pair(text)?;
    Ok((
        line,
        score
            .parse()
            .map_err(|_| "the score must be a number from 0 to 10")?,
    ))
}
