//! Reads a value off the page, for later steps.

use serde_json::json;
use triyoke_action::{Target, text::quote};

use crate::{action_error::ActionError, locate::Locator};

const MAX_VALUE_BYTES: usize = 4000;

impl Locator<'_> {
    /// What `target` or else the page says, or the part of it that fits `pattern`.
    pub async fn read_value(
        &self,
        target: Option<&Target>,
        pattern: Option<&str>,
    ) -> Result<String, ActionError> {
        let found: Option<String> = match target {
            Some(target) => self.operate(target, "valueIn", json!(pattern)).await?.0,
            None => {
                self.page
                    .run(&self.page.main_frame()?, "valueOnPage", json!([pattern]))
                    .await?
            }
        };
        match found {
            Some(value) if value.len() > MAX_VALUE_BYTES || value.contains('\0') => {
                ActionError::refused(format!(
                    "a value is text of at most {MAX_VALUE_BYTES} bytes; give a `pattern`"
                ))
            }
            Some(value) if !value.is_empty() => Ok(value),
            _ => ActionError::refused(match pattern {
                Some(pattern) => format!("nothing there fits {}", quote(pattern, 100)),
                None => "it is empty".into(),
            }),
        }
    }
}
