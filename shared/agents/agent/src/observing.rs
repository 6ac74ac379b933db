//! The spans and metrics of model calls and tool calls, in OpenTelemetry's GenAI conventions. None holds any content.

use tokio::time::Instant;
use tracing::{Span, field::Empty};
use triyoke_domain::{Charge, Role, Spend};
use triyoke_model::{CallErrorKind, ModelInfo};
use triyoke_telemetry::metrics;
use triyoke_transcript::ToolCall;

use crate::StepContext;

pub(crate) struct Chat {
    pub span: Span,
    caller: &'static str,
    model: String,
    began: Instant,
}

pub(crate) struct ToolUse<'a> {
    pub span: Span,
    name: &'a str,
    began: Instant,
}

impl Chat {
    /// `caller` is the step's role, or `app`.
    pub fn begin(
        step: &StepContext,
        caller: &'static str,
        info: &ModelInfo,
        max_tokens: u64,
    ) -> Self {
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", info.name),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.agent.name = caller,
            gen_ai.provider.name = info.provider,
            gen_ai.request.model = info.name,
            gen_ai.request.max_tokens = max_tokens as i64,
            gen_ai.conversation.id = %step.lease.id,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            triyoke.cost_usd = Empty,
            "error.type" = Empty,
        );
        Self {
            span,
            caller,
            model: info.id(),
            began: Instant::now(),
        }
    }

    /// Returns what the provider reported.
    pub fn end(self, charge: Charge, failure: Option<&CallErrorKind>) -> Spend {
        let spend = if let Charge::Reported(spend) = charge {
            spend
        } else {
            Spend::default()
        };
        let span = &self.span;
        let error = failure.map(error_type);
        span.record(
            "gen_ai.usage.input_tokens",
            (spend.tokens() - spend.output) as i64,
        );
        span.record("gen_ai.usage.output_tokens", spend.output as i64);
        span.record(
            "gen_ai.usage.cache_read.input_tokens",
            spend.cache_read as i64,
        );
        span.record(
            "gen_ai.usage.cache_creation.input_tokens",
            spend.cache_write as i64,
        );
        span.record("triyoke.cost_usd", spend.dollars());
        record_error(span, error);
        metrics::model_call(
            self.caller,
            &self.model,
            error.unwrap_or("ok"),
            self.began.elapsed(),
            &spend,
        );
        spend
    }
}

impl<'a> ToolUse<'a> {
    /// The call must name a tool that exists.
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

    /// An MCP server names its own tools, so they are counted together under the name that the operator gave it.
    pub fn end(self, role: Role, failed: bool) {
        record_error(&self.span, failed.then_some("tool_error"));
        let name = self
            .name
            .split_once("__")
            .map_or(self.name, |(server, _)| server);
        metrics::tool_call(role, name, failed, self.began.elapsed());
    }
}

fn record_error(span: &Span, error: Option<&str>) {
    span.record("error.type", error)
        .record("otel.status_code", error.map(|_| "error"));
}

fn error_type(kind: &CallErrorKind) -> &'static str {
    match kind {
        CallErrorKind::Transient { .. } => "transient",
        CallErrorKind::RateLimited { .. } => "rate_limited",
        CallErrorKind::Quota => "quota",
        CallErrorKind::Refused => "refused",
        CallErrorKind::Auth => "auth",
        CallErrorKind::Overflow => "overflow",
        CallErrorKind::Unbound | CallErrorKind::Invalid => "invalid",
    }
}
