//! One flat JSON object for each event, with the ids of the run and step that it happened in.

use std::{
    fmt::Debug,
    io::{self, Write},
};

use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id},
};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    layer::Context,
    registry::LookupSpan,
};

const USUAL_FILTER: &str = "info,lapin=off,rmcp=off,opentelemetry=warn";
const IDS: [&str; 3] = ["run", "step", "trace_id"];

struct JsonLines;

#[derive(Default)]
struct Fields(Map<String, Value>);

/// The layer that writes the lines.
///
/// The spans that hold ids pass any `RUST_LOG`, so that a warning has them even where `info` is
/// off.
pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(USUAL_FILTER));
    let has_ids = filter_fn(|it| it.is_span() && it.fields().field("run").is_some());
    JsonLines.with_filter(wanted.and(filter_fn(|it| !it.is_span())).or(has_ids))
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        fields.0.retain(|name, _| IDS.contains(&name.as_str()));
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::default();
        line.0.insert(
            "timestamp".into(),
            jiff::Timestamp::now().to_string().into(),
        );
        line.0
            .insert("level".into(), event.metadata().level().as_str().into());
        line.0
            .insert("target".into(), event.metadata().target().into());
        for span in context
            .event_scope(event)
            .into_iter()
            .flat_map(|scope| scope.from_root())
        {
            line.0.extend(
                span.extensions()
                    .get::<Fields>()
                    .into_iter()
                    .flat_map(|ids| ids.0.clone()),
            );
        }
        event.record(&mut line);
        let _ = io::stderr().write_all(format!("{}\n", Value::Object(line.0)).as_bytes());
    }
}

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }
}
