use async_trait::async_trait;
use serde_json::Value;
use triyoke_browser::{Browser, Report};
use triyoke_domain::{CheckStep, EvidenceKind};
use triyoke_model::ToolSpec;
use triyoke_workspace::Workspace;

use super::{Returned, Tool, ToolContext};
use crate::Result;

pub struct BrowserTool(pub Workspace);

#[async_trait]
impl Tool for BrowserTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec { name: self.name(), description: Browser::DESCRIPTION.to_owned(), schema: Browser::schema() }
    }

    fn name(&self) -> String {
        "browser".to_owned()
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        Ok(from_report(self.0.browser.act(input).await?))
    }
}

/// Only a call that saw the app's page, in a browser that stayed up, is evidence.
pub fn from_report(report: Report) -> Returned {
    Returned {
        is_error: report.failed,
        images: report.screenshots.into_iter().map(|shot| (shot.media_type.to_string(), shot.bytes.into())).collect(),
        evidence: (report.saw_page && !report.crashed).then_some(EvidenceKind::Browser),
        repeat: (!report.replayable.is_empty()).then_some(CheckStep::Browser(report.replayable)),
        ..Returned::text(report.text)
    }
}
