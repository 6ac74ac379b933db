//! The `defect` tool, by which an evaluator reports a serious fault that no criterion names.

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
    Check,
    proof::{MAX_DEFECTS, read_steps},
    text::headline,
};
use triyoke_transcript::ToolSpec;

use crate::{
    desk::{Desk, noting, or_mistake, written},
    notes::{Note, Notes},
};

const LONGEST_TITLE: usize = 200;

pub(crate) struct DefectTool(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The right behaviour, as a criterion would say it.
    title: String,
    note: String,
    /// They assert it, and are red at that assertion.
    steps: Vec<Value>,
}

#[async_trait]
impl Tool for DefectTool {
    fn spec(&self) -> ToolSpec {
        spec::<Input>(
            "defect",
            "Reports a serious fault that no criterion names. It becomes one.",
        )
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let input: Input = arguments!(input);
        let title = headline(&or_mistake!(written("title", &input.title)), LONGEST_TITLE);
        let note = or_mistake!(written("note", &input.note));
        let steps = or_mistake!(read_steps(&input.steps.into()));
        let notes = Notes::read(context.recorded());
        let others = notes
            .defects
            .iter()
            .filter(|known| known.proves != title)
            .count();
        let Some(room) = self.0.evaluation.room_for_defects.checked_sub(others + 1) else {
            let advice = "Put this in `findings`";
            return Ok(Returned::error(format!(
                "A run takes at most {MAX_DEFECTS} defects. {advice}."
            )));
        };
        let mut check = Check::of_defect(title, note, steps);
        let subject = check.subject();
        let tried = self.0.try_out(&mut check, &subject, &notes).await?;
        let account = tried.replay.account();
        if !tried.replay.is_red_at_assertion() {
            let text =
                format!("Not reported, since the steps must be red at an assertion. {account}");
            return Ok(checking::report(&text, true, tried));
        }
        let text = format!("Reported, with room for {room} more. {account}");
        Ok(noting(
            &Note::Defect(check),
            checking::report(&text, false, tried),
        ))
    }
}
