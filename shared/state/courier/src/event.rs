//! The one format that leaves Triyoke: a CloudEvent 1.0 in structured JSON. Within a version,
//! fields are only added.

use schemars::JsonSchema;
use serde::Serialize;
use triyoke_broker::Message;
use triyoke_domain::Millis;
use triyoke_runs::{Announcement, Change, RunView};
use url::Url;

const VERSION: u32 = 1;

#[derive(Serialize, JsonSchema)]
pub(crate) struct CloudEvent<'a> {
    specversion: &'static str,
    /// The same however often, and by whichever way, the event is sent.
    id: String,
    source: &'static str,
    /// Such as `triyoke.run.ended.v1`.
    r#type: String,
    /// The run's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    /// RFC 3339.
    time: String,
    datacontenttype: &'static str,
    dataschema: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<&'a str>,
    data: Data<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Data<'a> {
    Announcement {
        #[serde(flatten)]
        change: &'a Change,
        /// The run as the change left it.
        run: &'a RunView,
        /// The dashboard's page that starts the app. Only `run.ended` has it, for a run with a
        /// commit, if `courier.dashboard_url` is set.
        #[serde(skip_serializing_if = "Option::is_none")]
        preview_url: Option<String>,
    },
    Refusal {
        reason: &'a str,
    },
}

/// The JSON Schema of every event, reply and webhook body.
pub fn event_schema() -> serde_json::Value {
    let mut schema = schemars::schema_for!(CloudEvent);
    schema.insert("$id".into(), schema_id().into());
    schema.to_value()
}

/// The dashboard's page that starts the run's app.
pub(crate) fn preview_url(dashboard: &Url, run: &RunView) -> String {
    let origin = dashboard.origin().ascii_serialization();
    format!("{origin}/runs/{}/try", run.id)
}

/// The tenant comes last, so that a binding or a topic permission can pick out one tenant's events.
pub(crate) fn routing_key(announcement: &Announcement) -> String {
    format!("{}.{}", name(&announcement.change), announcement.run.tenant)
}

impl<'a> CloudEvent<'a> {
    pub fn of(announcement: &'a Announcement, dashboard: Option<&Url>) -> Self {
        let run = &announcement.run;
        let has_app = announcement.change == Change::Ended && run.commit.is_some();
        let data = Data::Announcement {
            change: &announcement.change,
            run,
            preview_url: dashboard.filter(|_| has_app).map(|it| preview_url(it, run)),
        };
        let event = Self::new(
            announcement.id.clone(),
            name(&announcement.change),
            announcement.at,
            data,
        );
        Self {
            subject: Some(announcement.run.id.as_str()),
            traceparent: announcement.traceparent.as_deref(),
            ..event
        }
    }

    pub fn refusal(id: String, at: Millis, reason: &'a str) -> Self {
        Self::new(id, "job.refused", at, Data::Refusal { reason })
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("events have only string keys")
    }

    pub fn message(&self, correlation_id: Option<String>) -> Message {
        Message {
            body: self.json().into(),
            message_id: Some(self.id.clone()),
            correlation_id,
            content_type: Some("application/cloudevents+json".into()),
            headers: self
                .traceparent
                .iter()
                .map(|&value| ("traceparent".into(), value.into()))
                .collect(),
            ..Message::default()
        }
    }

    fn new(id: String, name: &str, at: Millis, data: Data<'a>) -> Self {
        Self {
            specversion: "1.0",
            id,
            source: "urn:triyoke",
            r#type: format!("triyoke.{name}.v{VERSION}"),
            subject: None,
            time: jiff::Timestamp::from_millisecond(at)
                .unwrap_or_default()
                .to_string(),
            datacontenttype: "application/json",
            dataschema: schema_id(),
            traceparent: None,
            data,
        }
    }
}

fn schema_id() -> String {
    format!("urn:triyoke:event:v{VERSION}")
}

fn name(change: &Change) -> &'static str {
    match change {
        Change::Accepted => "run.accepted",
        Change::Started => "run.started",
        Change::Paused => "run.paused",
        Change::Resumed => "run.resumed",
        Change::Judged { .. } => "round.judged",
        Change::Ended => "run.ended",
        Change::Delivered { .. } => "run.delivered",
        Change::Undelivered { .. } => "run.undelivered",
    }
}
