//! The span and the metrics of a model call, in OpenTelemetry's GenAI conventions.

use tokio::time::Instant;
use tracing::{Span, field::Empty};
use triyoke_domain::{Charge, Spend};
use triyoke_model::{CallErrorKind, ModelInfo};
use triyoke_telemetry::metrics;

use crate::context::StepContext;

/// Measures one model call. It holds none of its content.
pub struct ChatSpan {
    pub span: Span,
    caller: &'static str,
    model: String,
    began: Instant,
}

impl ChatSpan {
    /// Starts the span. `caller` is the step's role, or `app`.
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

    /// Ends the span, and returns what the provider reported.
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
        span.record("error.type", error);
        span.record("otel.status_code", error.map(|_| "error"));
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
