//! The tools that read and change files.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_connection::SandboxError;
use triyoke_domain::job::is_picture;
use triyoke_step::Result;
use triyoke_tool::arguments;
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use super::{Returned, Tool, ToolContext, spec};
use crate::conversation::pictures::fit;

const MAX_IMAGE_FILE_BYTES: u64 = 32 << 20;

pub struct ReadFile(pub Workspace);

pub struct WriteFile(pub Workspace);

pub struct EditFile(pub Workspace);

#[derive(Deserialize, JsonSchema)]
struct ReadInput {
    path: String,
    first_line: Option<u64>,
    max_lines: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct WriteInput {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
struct EditInput {
    path: String,
    old: String,
    new: String,
    #[serde(default)]
    replace_all: bool,
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec::<ReadInput>(
            "read_file",
            "Shows a text file with line numbers, an image, or a folder's entries.",
        )
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let ReadInput {
            path,
            first_line,
            max_lines,
        } = arguments!(input);
        let read = if is_picture(&path) {
            self.image(&path).await
        } else {
            let text = self.0.sandbox.read_text(&path, first_line, max_lines).await;
            text.map(Returned::text)
        };
        Returned::or_refusal(read)
    }
}

impl ReadFile {
    async fn image(&self, path: &str) -> Result<Returned, SandboxError> {
        let file = self
            .0
            .sandbox
            .read_bytes(path, MAX_IMAGE_FILE_BYTES)
            .await?;
        let images = vec![fit(file).await.map_err(SandboxError::Refused)?];
        Ok(Returned {
            images,
            ..Returned::text(path)
        })
    }
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        spec::<WriteInput>(
            "write_file",
            "Creates or replaces a file, and any folders that it needs.",
        )
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let WriteInput { path, content } = arguments!(input);
        let written = self.0.sandbox.write_file(&path, &content).await;
        Returned::or_refusal(
            written.map(|()| Returned::text(format!("Wrote {} bytes to {path}.", content.len()))),
        )
    }
}

#[async_trait]
impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        spec::<EditInput>(
            "edit_file",
            "Replaces the exact text `old`, which must occur once unless `replace_all` is set.",
        )
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let EditInput {
            path,
            old,
            new,
            replace_all,
        } = arguments!(input);
        Returned::or_refusal(
            self.0
                .sandbox
                .edit_file(&path, &old, &new, replace_all)
                .await
                .map(Returned::text),
        )
    }
}
