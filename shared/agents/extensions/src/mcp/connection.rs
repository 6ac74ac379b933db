//! An MCP server's tools. Whatever goes wrong with the server is a tool error, and the next call
//! starts it anew.

use std::{future::pending, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use rmcp::{
    ServiceError,
    model::{self, CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents},
};
use serde_json::{Map, Value, json};
use tokio::{
    io::{copy_bidirectional, duplex},
    sync::Mutex,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;
use triyoke_connection::{PipedStderr, Sandbox};
use triyoke_domain::text::excerpt;
use triyoke_model::Image;
use triyoke_tool::{Returned, arguments};
use triyoke_transcript::ToolSpec;

use super::{
    listing::specs,
    server::{McpServer, Session},
};
use crate::tool::{ExtensionError, ExtensionTool, Result};

const MAX_IMAGES: usize = 4;
const PIPE_BYTES: usize = 64 << 10;
const STDERR_BYTES: usize = 300;

/// One step's connection to one server.
pub(crate) struct Connection {
    server: Arc<McpServer>,
    sandbox: Option<Sandbox>,
    link: Mutex<Link>,
}

/// The running server, once it has been started.
#[derive(Default)]
struct Link {
    session: Option<Session>,
    /// A stdio server's standard error, and the task that owns its process.
    process: Option<(PipedStderr, AbortOnDropHandle<()>)>,
}

struct McpTool {
    connection: Arc<Connection>,
    own_name: String,
    spec: ToolSpec,
}

impl Connection {
    pub fn new(server: Arc<McpServer>, sandbox: Option<Sandbox>) -> Arc<Self> {
        Arc::new(Self {
            server,
            sandbox,
            link: Mutex::default(),
        })
    }

    pub async fn tools(self: Arc<Self>) -> Result<Result<Vec<Box<dyn ExtensionTool>>, String>> {
        let listed = self
            .request(|peer| async move { peer.list_all_tools().await })
            .await?;
        let specs = listed.and_then(|listed| specs(&self.server, listed));
        let tool = |(own_name, spec)| {
            Box::new(McpTool {
                connection: self.clone(),
                own_name,
                spec,
            }) as Box<dyn ExtensionTool>
        };
        Ok(specs.map(|specs| specs.into_iter().map(tool).collect()))
    }

    async fn request<T, F>(
        &self,
        send: impl FnOnce(rmcp::Peer<rmcp::RoleClient>) -> F,
    ) -> Result<Result<T, String>>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let mut link = self.link.lock().await;
        let limit = self.server.settings.timeout;
        let session = match link.session.take() {
            Some(session) => Ok(session),
            None => timeout(limit, self.start(&mut link))
                .await
                .unwrap_or_else(|_| Ok(Err(timed_out(limit))))?,
        };
        let problem = match &session {
            Err(problem) => format!("did not start: {problem}"),
            Ok(open) => match timeout(limit, send(open.peer().clone())).await {
                Ok(Ok(answer)) => {
                    link.session = session.ok();
                    return Ok(Ok(answer));
                }
                Ok(Err(ServiceError::McpError(refusal))) => {
                    link.session = session.ok();
                    return Ok(Err(format!(
                        "the MCP server {} refused: {}",
                        self.server.name, refusal.message
                    )));
                }
                Ok(Err(error)) => format!("failed, and lost its state: {error}"),
                Err(_) => format!("was stopped, and lost its state: {}", timed_out(limit)),
            },
        };
        let stderr = match link.process.take() {
            Some((stderr, _owner)) => stderr.tail().await.unwrap_or_default(),
            None => String::new(),
        };
        let problem = self.server.without_url(problem);
        let report = format!(
            "the MCP server {} {problem} {}",
            self.server.name,
            excerpt(stderr.trim(), STDERR_BYTES)
        );
        Ok(Err(report.trim().to_owned()))
    }

    async fn start(&self, link: &mut Link) -> Result<Result<Session, String>> {
        match (
            &self.server.settings.url,
            &self.server.settings.command,
            &self.sandbox,
        ) {
            (Some(url), ..) => Ok(self.server.connect_remote(url).await),
            (_, Some(command), Some(sandbox)) => {
                let mut process = sandbox.spawn_piped(command).await?;
                let (ours, mut theirs) = duplex(PIPE_BYTES);
                let stderr = process.stderr();
                // The process is kept beyond its session, so that its standard error can still be
                // read.
                let relay = tokio::spawn(async move {
                    let _ = copy_bidirectional(&mut process, &mut theirs).await;
                    drop(theirs);
                    pending().await
                });
                link.process = Some((stderr, AbortOnDropHandle::new(relay)));
                Ok(McpServer::connect_process(ours).await)
            }
            _ => Err(ExtensionError::NoSandbox),
        }
    }
}

#[async_trait]
impl ExtensionTool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, input: &Value) -> Result<Returned> {
        let arguments: Map<String, Value> = arguments!(input);
        let call = CallToolRequestParams::new(self.own_name.clone()).with_arguments(arguments);
        let result = match self
            .connection
            .request(|peer| async move { peer.call_tool(call).await })
            .await?
        {
            Ok(result) => result,
            Err(problem) => return Ok(Returned::error(problem)),
        };
        Ok(tokio::task::spawn_blocking(|| returned(result)).await?)
    }
}

fn returned(result: CallToolResult) -> Returned {
    let mut lines = Vec::new();
    let mut images = Vec::new();
    for block in result.content {
        match block {
            ContentBlock::Text(text) => lines.push(text.text),
            ContentBlock::Image(image) => match (images.len() < MAX_IMAGES)
                .then(|| fitted(image))
                .flatten()
            {
                Some(image) => images.push(image),
                None => lines.push(format!(
                    "[An image was left out: it is unreadable, or beyond the first {MAX_IMAGES}.]"
                )),
            },
            ContentBlock::Resource(embedded) => lines.push(match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("{uri}\n{text}")
                }
                _ => "[A binary resource was left out.]".to_owned(),
            }),
            ContentBlock::ResourceLink(link) => lines.push(json!(link).to_string()),
            _ => lines.push("[Content that is neither text nor an image was left out.]".to_owned()),
        }
    }
    if lines.is_empty() {
        lines.extend(result.structured_content.map(|value| value.to_string()));
    }
    Returned {
        images,
        is_error: result.is_error == Some(true),
        ..Returned::text(lines.join("\n"))
    }
}

fn fitted(image: model::ImageContent) -> Option<(String, Bytes)> {
    let image = Image::fit(
        &Image {
            media_type: image.mime_type,
            data: image.data.into(),
        }
        .bytes()?,
    )
    .ok()?;
    image.bytes().map(|bytes| (image.media_type, bytes.into()))
}

fn timed_out(limit: Duration) -> String {
    format!("no answer in {} s", limit.as_secs_f64())
}
