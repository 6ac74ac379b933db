//! The `fail` tool, by which an evaluator fails a criterion, with a red check where one can show it.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    Result, arguments,
    tools::{Returned, Tool, ToolContext, checking, spec},
};
use triyoke_domain::{Check, Colour, proof::read_steps};
use triyoke_transcript::ToolSpec;

use crate::{
    desk::{Desk, noting, or_mistake, written},
    notes::{Case, Note, Notes},
};

pub(crate) struct FailTool(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
struct Input {
    criterion: String,
    note: String,
    /// They assert the right behaviour, and are red. Leave out if its last check shows the fault.
    steps: Option<Vec<Value>>,
}

#[async_trait]
impl Tool for FailTool {
    fn spec(&self) -> ToolSpec {
        spec::<Input>(
            "fail",
            "Fails a criterion. It cannot pass until the steps are green.",
        )
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let input: Input = arguments!(input);
        let criterion = or_mistake!(self.0.criterion(&input.criterion));
        let note = or_mistake!(written("note", &input.note));
        let notes = Notes::read(context.recorded());
        let case = notes.case(&criterion.id);
        let failed = |checks| Note::Failed {
            criterion: criterion.id.clone(),
            note: note.clone(),
            checks,
        };
        let Some(steps) = input.steps.filter(|steps| !steps.is_empty()) else {
            let checks = self.red_checks(&criterion.id, &note, case);
            let text = if checks.is_empty() {
                "Failed."
            } else {
                "Failed, with its red check."
            };
            return Ok(noting(&failed(checks), Returned::text(text)));
        };
        let steps = or_mistake!(read_steps(&steps.into()));
        let (seed, time) = case
            .last
            .map(|last| (last.seed, last.time))
            .unwrap_or_default();
        let mut check = Check {
            failure: Some(note.clone()),
            seed,
            time,
            ..Check::new(criterion, steps)
        };
        let tried = self.0.try_out(&mut check, criterion, &notes).await?;
        let account = tried.replay.account();
        if tried.replay.colour != Colour::Red {
            let text = format!("Not failed, since the steps must be red. {account}");
            return Ok(checking::report(&text, true, tried));
        }
        let own = case.red.into_iter().filter(|red| red.steps == check.steps);
        let checks = own.chain([check.clone()]).collect();
        Ok(noting(
            &failed(checks),
            checking::report(&format!("Failed. {account}"), false, tried),
        ))
    }
}

impl FailTool {
    /// The checks that show a failure which came with no steps: the last one tried if it was red,
    /// or else one that was red before. A whole check stays the criterion's own, so that it passes
    /// the criterion once the app is mended.
    fn red_checks(&self, id: &str, note: &str, case: Case) -> Vec<Check> {
        let as_failure = |check: &Check| Check {
            failure: Some(note.to_owned()),
            ..check.clone()
        };
        if let Some(red) = case.red {
            return vec![as_failure(&red), red];
        }
        if let Some((_, checks)) = case.failed {
            return checks;
        }
        let red = self
            .0
            .stored(id)
            .filter(|(_, replay)| replay.is_some_and(|it| it.colour == Colour::Red));
        // The evaluator's own green check has taken the place of a stored one.
        let standing = red.filter(|(check, _)| check.failure.is_some() || case.green.is_none());
        standing.map(|(check, _)| as_failure(check)).collect()
    }
}
