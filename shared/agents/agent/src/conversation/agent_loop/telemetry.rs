//! The span and the metrics of a tool call, in OpenTelemetry's GenAI conventions.

use tokio::time::Instant;
use tracing::{Span, field::Empty};
use triyoke_domain::Role;
use triyoke_telemetry::metrics;
use triyoke_transcript::ToolCall;

/// Measures one tool call. It holds none of its content.
pub(super) struct ToolSpan<'a> {
    pub span: Span,
    name: &'a str,
    began: Instant,
}

impl<'a> ToolSpan<'a> {
    /// Starts the span. The call must name a tool that exists.
    pub fn begin(call: &'a ToolCall) -> Self {
        let span = tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", call.name),
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            gen_ai.tool.call.id = call.id,
            "error.type" = Empty,
        );
        Self {
            span,
            name: &call.name,
            began: Instant::now(),
        }
    }

    /// Ends the span and counts the call. An MCP server names its own tools, so they are counted
    /// together under the name that the operator gave it.
    pub fn end(self, role: Role, failed: bool) {
        self.span
            .record("error.type", failed.then_some("tool_error"));
        self.span
            .record("otel.status_code", failed.then_some("error"));
        let name = self
            .name
            .split_once("__")
            .map_or(self.name, |(server, _)| server);
        metrics::tool_call(role, name, failed, self.began.elapsed());
    }
}
