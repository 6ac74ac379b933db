use async_trait::async_trait;
use serde_json::{Value, json};
use triyoke_browser::{ActionReport, Browser};
use triyoke_step::Result;
use triyoke_transcript::{Fact, ToolSpec};
use triyoke_workspace::Workspace;

use super::{Returned, Tool, ToolContext};

/// The `browser` tool. Its actions are no Rust type, so the browser crate writes their schema.
pub struct BrowserTool(pub Workspace);

#[async_trait]
impl Tool for BrowserTool {
    fn spec(&self) -> ToolSpec {
        let mut schema = Browser::schema();
        let quiet = "Leave out the closing snapshot.";
        schema["properties"]["quiet"] = json!({"type": "boolean", "description": quiet});
        ToolSpec {
            name: self.name(),
            description: Browser::DESCRIPTION.to_owned(),
            schema,
        }
    }

    fn name(&self) -> String {
        "browser".to_owned()
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let browser = &self.0.browser;
        let mut input = input.clone();
        let quiet = input
            .as_object_mut()
            .and_then(|input| input.remove("quiet"))
            == Some(Value::Bool(true));
        Ok(from_report(if quiet {
            browser.replay(&input).await?
        } else {
            browser.act(&input).await?
        }))
    }
}

fn from_report(report: ActionReport) -> Returned {
    Returned {
        is_error: report.failed,
        images: report
            .screenshots
            .into_iter()
            .map(|shot| (shot.media_type.to_string(), shot.bytes.into()))
            .collect(),
        fact: report.saw_page.then_some(Fact::SawPage),
        ..Returned::text(report.text)
    }
}
