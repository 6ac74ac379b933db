//! One OpenTelemetry trace for each run. The run's `traceparent` is stored with it, so the trace
//! outlives any process.

use std::{
    collections::HashMap,
    env,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use opentelemetry::{
    Context, KeyValue, global,
    propagation::TextMapPropagator,
    trace::{SpanKind, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};
use triyoke_domain::RunId;

const SCOPE: &str = "triyoke";
const HEADER: &str = "traceparent";

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Exports this program's spans, or is `None` if no endpoint is set. Events stay out, since they
/// may quote a model.
pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>()
-> Result<Option<impl Layer<S>>, String> {
    if !is_wanted(|name| env::var(name).ok()) {
        return Ok(None);
    }
    // The exporter's own message may quote the endpoint with its password.
    let unusable = |_| "no traces are exported; check the OTEL_EXPORTER_OTLP_* variables, and use http/protobuf";
    let exporter = SpanExporter::builder()
        .with_http()
        .build()
        .map_err(unusable)?;
    let provider = PROVIDER.get_or_init(|| {
        SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource())
            .build()
    });
    global::set_tracer_provider(provider.clone());
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer(SCOPE));
    let plain = layer
        .with_location(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_target(false);
    Ok(Some(plain.with_filter(filter_fn(|it| {
        it.is_span() && it.target().starts_with(SCOPE)
    }))))
}

/// Sends the spans that are still waiting, for five seconds at most. Nothing is exported
/// afterwards.
pub fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(SdkTracerProvider::shutdown) {
        tracing::warn!(%error, "cannot export the last spans");
    }
}

/// The `traceparent` of a run whose submitter gave none. Where this process exports nothing it is
/// made up, so that the workers still share one trace.
pub fn begin(run: &RunId) -> String {
    let tracer = global::tracer(SCOPE);
    let root = tracer.span_builder("submit").with_kind(SpanKind::Producer);
    let root = root.with_attributes([KeyValue::new("run", run.to_string())]);
    let context = Context::new().with_span(root.start_with_context(&tracer, &Context::new()));
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&context, &mut headers);
    let made_up = || {
        format!(
            "00-{:032x}-{:016x}-01",
            rand::random::<u128>().max(1),
            rand::random::<u64>().max(1)
        )
    };
    headers.remove(HEADER).unwrap_or_else(made_up)
}

/// The id by which a log line leads to its trace.
pub fn id(traceparent: &str) -> Option<&str> {
    traceparent.split('-').nth(1)
}

/// Records the time that a step spent in `queue`, and makes `step`, which must not have been
/// entered, its child.
pub fn continue_after_queue(step: &Span, traceparent: &str, queue: &str, waited: Duration) {
    let Some(provider) = PROVIDER.get() else {
        return;
    };
    let headers = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
    let run = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    let tracer = provider.tracer(SCOPE);
    let hop = tracer
        .span_builder(format!("receive {queue}"))
        .with_kind(SpanKind::Consumer)
        .with_start_time(SystemTime::now() - waited)
        .with_attributes([
            KeyValue::new("messaging.operation.type", "receive"),
            KeyValue::new("messaging.destination.name", queue.to_owned()),
        ]);
    let hop = run.with_span(hop.start_with_context(&tracer, &run));
    hop.span().end();
    let _ = step.set_parent(hop);
}

fn is_wanted(variable: impl Fn(&str) -> Option<String>) -> bool {
    let is = |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let endpoints = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    ];
    let has_endpoint = endpoints
        .into_iter()
        .filter_map(&variable)
        .any(|url| !url.is_empty());
    has_endpoint && !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none")
}

/// The service is named after the program, unless the variables name it.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    let is_named = detected
        .get(&"service.name".into())
        .is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    let program = env::current_exe()
        .ok()
        .and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    match program.filter(|_| !is_named) {
        Some(program) => Resource::builder().with_service_name(program).build(),
        None => detected,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_are_exported_only_to_a_named_endpoint_and_can_be_switched_off() {
        let wanted = |set: &[(&str, &str)]| {
            is_wanted(|name| set.iter().find(|it| it.0 == name).map(|it| it.1.into()))
        };
        let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318");
        assert!(wanted(&[endpoint]));
        assert!(!wanted(&[("OTEL_SERVICE_NAME", "x"), (endpoint.0, "")]));
        assert!(!wanted(&[endpoint, ("OTEL_SDK_DISABLED", "TRUE")]));
        assert!(!wanted(&[endpoint, ("OTEL_TRACES_EXPORTER", "none")]));
    }

    #[test]
    fn a_process_that_exports_nothing_still_gives_each_run_a_trace_of_its_own() {
        let [first, second] = [(); 2].map(|()| begin(&"abc".parse().unwrap()));
        assert!(triyoke_domain::Origin::is_traceparent(&first));
        assert_ne!(id(&first), id(&second));
    }
}
