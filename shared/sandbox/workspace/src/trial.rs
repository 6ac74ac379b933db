//! Runs a check as often as the rules ask, with no model.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use triyoke_browser::Screenshot;
use triyoke_domain::{
    Check, Colour, Replay,
    proof::{Attempt, Trial},
};

use crate::{Result, Running, WorkspaceError, attempt::Run};

/// A check's result, and what its first run saw.
pub struct Tried {
    pub replay: Replay,
    /// The pictures that the replay names.
    pub pictures: Vec<Bytes>,
    /// Hints at defects.
    pub leads: Vec<String>,
    /// For the agent who wrote it: what its commands and scripts gave, and the page where it failed.
    pub output: String,
    /// For the same: its screenshots and looks.
    pub screenshots: Vec<Screenshot>,
}

impl Tried {
    /// A result with nothing else to show.
    pub fn of(replay: Replay) -> Self {
        Self {
            replay,
            pictures: Vec::new(),
            leads: Vec::new(),
            output: String::new(),
            screenshots: Vec::new(),
        }
    }
}

impl Running {
    /// Runs a stored check on `commit`, which this app must be.
    pub async fn replay(&self, check: &Check, commit: &str, trial: Trial) -> Result<Tried> {
        let first = self.attempt(check, commit, Attempt::First, false).await?;
        self.go_on(check, commit, trial, first).await
    }

    /// Runs a check that an agent has just written. The app calls its real model, and the check
    /// keeps the replies and its time.
    pub async fn try_new(&self, check: &mut Check, commit: &str) -> Result<Tried> {
        let values = self.workspace.browser.surroundings.values().clone();
        let mut files = check
            .files
            .values()
            .flat_map(|it| BASE64_STANDARD.decode(it));
        let holds_value = |bytes: Vec<u8>| {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            values.hide(text.clone()) != text
        };
        if files.any(holds_value) {
            check.files.clear();
            let why = "a file that it carries holds one of the job's variables; upload `content` with ${NAME} instead";
            return Ok(Tried::of(Replay::unrun(
                check,
                commit,
                Colour::Refused,
                why.into(),
            )));
        }
        // On the minute, so that a page's clock shows the same in every run.
        let to_minute = TimestampRound::new()
            .smallest(Unit::Minute)
            .mode(RoundMode::Ceil);
        let now = Timestamp::now().round(to_minute).ok();
        check.time = check.time.or(now).filter(|_| self.follows_clock);
        let mut first = self.attempt(check, commit, Attempt::First, true).await?;
        check.replies = self.workspace.model_tape.stop();
        for reply in &mut check.replies {
            reply.body = values.hide(std::mem::take(&mut reply.body));
        }
        first.replay.check = check.digest();
        self.go_on(check, commit, Trial::of_new(check), first).await
    }

    async fn go_on(
        &self,
        check: &Check,
        commit: &str,
        mut trial: Trial,
        mut first: Tried,
    ) -> Result<Tried> {
        trial.record(Attempt::First, first.replay.clone());
        while let Some(attempt) = trial.next() {
            let mut later = self.attempt(check, commit, attempt, false).await?;
            if attempt == Attempt::Again {
                first.pictures.append(&mut later.pictures);
            }
            trial.record(attempt, later.replay);
        }
        self.workspace.model_tape.stop();
        Ok(Tried {
            replay: trial.result().unwrap_or(first.replay),
            ..first
        })
    }

    /// One run from a reset app. A crash of the browser is no result, so that run is repeated.
    pub(crate) async fn attempt(
        &self,
        check: &Check,
        commit: &str,
        how: Attempt,
        is_new: bool,
    ) -> Result<Tried> {
        let mut replies = check.replies.clone();
        for reply in &mut replies {
            reply.body = self
                .workspace
                .browser
                .surroundings
                .values()
                .fill_text(&reply.body);
        }
        for _ in 0..2 {
            self.workspace
                .model_tape
                .start((!is_new).then_some(&replies));
            if let Some(tried) = Run::new(self, check, commit, how, is_new).run().await? {
                return Ok(tried);
            }
        }
        Err(WorkspaceError::BrowserCrashes)
    }
}
