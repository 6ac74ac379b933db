//! The `check` tool, by which an evaluator makes or mends a criterion's check.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    Result, arguments,
    tools::{Returned, Tool, ToolContext, checking, spec},
};
use triyoke_domain::{
    Check, Colour, Criterion, Replay, Withdrawal,
    proof::{ModelReply, read_steps},
};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Tried;

use crate::{
    desk::{Desk, noting, or_mistake, written},
    notes::{Case, Note, Notes},
};

pub(crate) struct CheckTool(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
struct Input {
    criterion: String,
    /// Leave out to try its last check again.
    steps: Option<Vec<Value>>,
    /// [FIRST, LAST]: `steps` replace these steps of its last check. Each action is one, from 1.
    mend: Option<Vec<usize>>,
    /// Why an earlier failure of it no longer stands.
    withdraw: Option<String>,
    /// Another run of Math.random.
    seed: Option<u32>,
}

#[async_trait]
impl Tool for CheckTool {
    fn spec(&self) -> ToolSpec {
        let description = format!(
            "Resets the app and /tmp, opens the first page and runs a criterion's check. A green one is kept, and needs no further call. {}",
            checking::STEPS
        );
        spec::<Input>("check", &description)
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let input: Input = arguments!(input);
        let desk = &self.0;
        let criterion = or_mistake!(desk.criterion(&input.criterion));
        let withdraws = or_mistake!(
            input
                .withdraw
                .as_ref()
                .map(|it| written("withdraw", it))
                .transpose()
        );
        let notes = Notes::read(context.recorded());
        let case = notes.case(&criterion.id);
        let is_defect = desk.stored(&criterion.id).any(|(check, _)| check.defect);
        if let (None, None, true, Some(reason)) = (&input.steps, &case.green, is_defect, &withdraws)
        {
            let withdrawal = Withdrawal {
                criterion: criterion.id.clone(),
                reason: reason.clone(),
            };
            return Ok(noting(
                &Note::Dismissed(withdrawal),
                Returned::text("The defect is withdrawn."),
            ));
        }
        let mut check = or_mistake!(self.compose(&input, criterion, &case));
        if let Some((stored, replay)) = self.unjudged(&check) {
            return self.show_pictures(stored, replay, &case, withdraws).await;
        }
        let tried = desk.try_out(&mut check, criterion, &notes).await?;
        let account = tried.replay.account();
        Ok(match tried.replay.colour {
            Colour::Green => self.keep(check, &case, withdraws, tried),
            Colour::Refused => noting(
                &Note::Refused(check),
                checking::report(&account, true, tried),
            ),
            Colour::Red | Colour::Flaky => {
                let text = format!(
                    "{account}\nIf the app is wrong, call `fail`; if the step is, `mend` it."
                );
                noting(&Note::Red(check), checking::report(&text, true, tried))
            }
        })
    }
}

impl CheckTool {
    /// The check that the call asks for.
    fn compose(&self, input: &Input, criterion: &Criterion, case: &Case) -> Result<Check, String> {
        let stored = self.0.stored(&criterion.id).map(|(check, _)| check);
        let last = case
            .last
            .as_ref()
            .or(stored.min_by_key(|check| check.failure.is_some()));
        let no_check = || {
            format!(
                "{} has no check yet, so give all of its `steps`.",
                criterion.id
            )
        };
        let given = input
            .steps
            .clone()
            .map(|steps| read_steps(&steps.into()))
            .transpose()?;
        let steps = match (given, input.mend.as_deref()) {
            (Some(steps), None) => steps,
            (None, None) => last.ok_or_else(no_check)?.steps.clone(),
            (Some(steps), Some(&[first, last_step] | &[first @ last_step])) => last
                .ok_or_else(no_check)?
                .mended(first, last_step, &steps)?,
            _ => return Err("`mend` takes [FIRST, LAST], and `steps` to put there.".into()),
        };
        let seed = input
            .seed
            .or(last.map(|last| last.seed))
            .unwrap_or_default();
        // New steps were written for today.
        let kept = last.filter(|last| input.mend.is_some() || last.steps == steps);
        Ok(Check {
            seed,
            time: kept.and_then(|last| last.time),
            ..Check::new(criterion, steps)
        })
    }

    /// The stored check with these steps, if its replay took pictures that nobody has judged.
    fn unjudged<'a>(&'a self, check: &'a Check) -> Option<(&'a Check, &'a Replay)> {
        self.0
            .stored(&check.criterion)
            .find_map(|(stored, replay)| {
                let is_same = stored.failure.is_none()
                    && stored.steps == check.steps
                    && stored.seed == check.seed;
                Some((
                    stored,
                    replay.filter(|replay| is_same && replay.awaits_eye(stored))?,
                ))
            })
    }

    /// The replay's pictures are the ones to judge, since another run may give others.
    async fn show_pictures(
        &self,
        stored: &Check,
        replay: &Replay,
        case: &Case,
        withdraws: Option<String>,
    ) -> Result<Returned> {
        let mut returned = self.keep(stored.clone(), case, withdraws, Tried::of(replay.clone()));
        for picture in replay.looks() {
            returned
                .images
                .push(("image/jpeg".to_owned(), self.0.step.blob(picture).await?));
        }
        Ok(returned)
    }

    /// Notes a green check, and says whether that settles its criterion.
    fn keep(
        &self,
        mut check: Check,
        case: &Case,
        withdraws: Option<String>,
        tried: Tried,
    ) -> Returned {
        let digest = check.digest();
        let id = check.criterion.clone();
        let not_green = self
            .0
            .stored(&id)
            .filter_map(|(stored, replay)| Some((stored, replay.filter(|it| !it.is_green())?)));
        let not_green: Vec<_> = not_green.collect();
        let failures: Vec<_> = not_green
            .iter()
            .filter(|(stored, _)| stored.failure.is_some())
            .collect();
        let is_mended = |(stored, _): &&(&Check, &Replay)| {
            stored.steps == check.steps && are_outdated(&stored.replies, &check.replies)
        };
        let by_new_replies = !failures.is_empty() && failures.iter().all(is_mended);
        let withdraws = withdraws
            .or(by_new_replies.then(|| "its steps are green with new replies of the model".into()));
        let settles = failures.is_empty() || withdraws.is_some() || case.withdrawn.is_some();
        let has_failed_here = case
            .failed
            .as_ref()
            .is_some_and(|(_, checks)| !checks.is_empty());
        let (text, is_error) = if not_green.iter().any(|(_, replay)| replay.check == digest) {
            (
                "It is green here, but the replay found otherwise, and that is what counts. Make it give one result every time, or call `fail`.",
                true,
            )
        } else if has_failed_here && withdraws.is_none() {
            (
                "Green, and kept. Your failure stands, unless you repeat this call with `withdraw`.",
                false,
            )
        } else if !settles {
            (
                "Green, but its earlier failure is still red. Call `fail`, or `check` with only `criterion` and `withdraw`.",
                true,
            )
        } else if tried.replay.looks().next().is_some() {
            (
                "Green, if each look's picture shows what it should. Judge them, and call `fail` if not.",
                false,
            )
        } else {
            ("Green.", false)
        };
        check.judged = tried.replay.looks().cloned().collect();
        check.tried = Some(digest);
        noting(
            &Note::Green {
                check,
                settles,
                withdraws,
            },
            checking::report(text, is_error, tried),
        )
    }
}

/// Whether the app now asks its model something else, or the model had failed. Another answer to the
/// same question mends nothing.
fn are_outdated(stored: &[ModelReply], new: &[ModelReply]) -> bool {
    let asks_the_same = stored
        .iter()
        .map(|it| &it.request)
        .eq(new.iter().map(|it| &it.request));
    !asks_the_same || stored.iter().any(|it| it.status >= 400)
}
