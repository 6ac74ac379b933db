//! What this process has done since it started, for Prometheus.

use std::{
    collections::BTreeSet,
    sync::{LazyLock, Mutex, atomic::AtomicU64},
    time::Duration,
};

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use triyoke_domain::{Role, Spend};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// How many models get series of their own. Jobs choose the names, so there must be a limit.
const MAX_MODELS: usize = 32;
const SECONDS: [f64; 14] = [
    0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0,
];

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// Counts one slot as busy for as long as it lives.
pub struct Busy(Gauge);

type Labels = Vec<(&'static str, String)>;

struct Metrics {
    registry: Registry,
    models: Mutex<BTreeSet<String>>,
    slots: Family<Labels, Gauge>,
    slots_busy: Family<Labels, Gauge>,
    queue_wait: Family<Labels, Histogram>,
    steps: Family<Labels, Counter>,
    takeovers: Family<Labels, Counter>,
    verdicts: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    model_calls: Family<Labels, Histogram>,
    tool_calls: Family<Labels, Histogram>,
}

/// All metrics, as OpenMetrics text.
pub fn text() -> String {
    let mut text = String::new();
    encode(&mut text, &METRICS.registry).expect("writing to a string cannot fail");
    text
}

pub fn offer_slots(role: Role, slots: usize) {
    METRICS
        .slots
        .get_or_create(&role_labels(role))
        .set(slots as i64);
    METRICS.slots_busy.get_or_create(&role_labels(role)).set(0);
}

pub fn step_claimed(role: Role, waited: Duration) -> Busy {
    METRICS
        .queue_wait
        .get_or_create(&role_labels(role))
        .observe(waited.as_secs_f64());
    let busy = METRICS.slots_busy.get_or_create_owned(&role_labels(role));
    busy.inc();
    Busy(busy)
}

pub fn step_ended(role: Role, outcome: &'static str) {
    METRICS
        .steps
        .get_or_create(&with_label(&role_labels(role), "outcome", outcome))
        .inc();
}

pub fn takeover(role: Role) {
    METRICS.takeovers.get_or_create(&role_labels(role)).inc();
}

pub fn verdict(passed: bool) {
    METRICS.verdicts.get_or_create(&result_labels(passed)).inc();
}

/// Counts one attempt at a model call. `caller` is a role, or `app`.
pub fn model_call(
    caller: &'static str,
    model: &str,
    outcome: &'static str,
    took: Duration,
    spend: &Spend,
) {
    let labels = vec![
        ("role", caller.to_owned()),
        ("model", METRICS.model_label(model)),
    ];
    METRICS
        .model_calls
        .get_or_create(&with_label(&labels, "outcome", outcome))
        .observe(took.as_secs_f64());
    METRICS
        .cost
        .get_or_create(&labels)
        .inc_by(spend.dollars().unwrap_or_default());
    let Spend {
        input,
        cache_read,
        cache_write,
        output,
        ..
    } = *spend;
    for (kind, count) in [
        ("input", input),
        ("cache_read", cache_read),
        ("cache_write", cache_write),
        ("output", output),
    ] {
        METRICS
            .tokens
            .get_or_create(&with_label(&labels, "kind", kind))
            .inc_by(count);
    }
}

/// Counts one tool call. `tool` must be a name that this program or its operator chose.
pub fn tool_call(role: Role, tool: &str, failed: bool, took: Duration) {
    let labels = with_label(
        &with_label(&role_labels(role), "tool", tool),
        "outcome",
        if failed { "error" } else { "ok" },
    );
    METRICS
        .tool_calls
        .get_or_create(&labels)
        .observe(took.as_secs_f64());
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("triyoke");
        let all = &mut registry;
        let timings =
            || Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let metrics = Self {
            models: Mutex::default(),
            slots: add(
                all,
                "slots",
                "Steps that this process can hold at once",
                Family::default(),
            ),
            slots_busy: add(all, "slots_busy", "Steps that it holds", Family::default()),
            queue_wait: add(
                all,
                "queue_wait_seconds",
                "From queueing a step to claiming it",
                timings(),
            ),
            steps: add(
                all,
                "steps",
                "Attempts at steps, by how they ended",
                Family::default(),
            ),
            takeovers: add(
                all,
                "takeovers",
                "Steps taken back from a silent worker",
                Family::default(),
            ),
            verdicts: add(
                all,
                "verdicts",
                "Rounds that were judged",
                Family::default(),
            ),
            tokens: add(
                all,
                "tokens",
                "Tokens that providers reported",
                Family::default(),
            ),
            cost: add(
                all,
                "cost_usd",
                "What those cost, where the price is known",
                Family::default(),
            ),
            model_calls: add(
                all,
                "model_call_seconds",
                "Single attempts at model calls",
                timings(),
            ),
            tool_calls: add(all, "tool_call_seconds", "Tool calls", timings()),
            registry,
        };
        // `increase` misses the first event of a series that did not exist before it.
        for role in Role::ALL {
            metrics.takeovers.get_or_create_owned(&role_labels(role));
        }
        for passed in [true, false] {
            metrics.verdicts.get_or_create_owned(&result_labels(passed));
        }
        metrics
    }

    /// A model's name as a label. The encoder escapes nothing, so only harmless characters are
    /// kept.
    fn model_label(&self, model: &str) -> String {
        let name: String = model
            .chars()
            .filter(|&c| c.is_ascii_alphanumeric() || "/._:-@".contains(c))
            .take(100)
            .collect();
        let mut known = self.models.lock().expect("no holder panics");
        if known.len() < MAX_MODELS {
            known.insert(name.clone());
        }
        if known.contains(&name) {
            name
        } else {
            "other".to_owned()
        }
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn role_labels(role: Role) -> Labels {
    vec![("role", role.to_string())]
}

fn result_labels(passed: bool) -> Labels {
    vec![(
        "result",
        if passed { "passed" } else { "failed" }.to_owned(),
    )]
}

fn with_label(labels: &Labels, name: &'static str, value: &str) -> Labels {
    labels
        .iter()
        .cloned()
        .chain([(name, value.to_owned())])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_can_neither_multiply_series_nor_break_the_text_with_model_names() {
        for number in 0..500 {
            model_call(
                "planner",
                &format!("local/m\"}}\n{number}"),
                "ok",
                Duration::ZERO,
                &Spend::default(),
            );
        }
        let text = text();
        assert_eq!(
            text.lines()
                .filter(|line| line.starts_with("triyoke_cost_usd_total"))
                .count(),
            MAX_MODELS + 1
        );
        assert!(
            text.contains(r#"{role="planner",model="local/m0"}"#)
                && text.contains(r#"model="other""#)
        );
    }
}
