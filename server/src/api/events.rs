//! A run's events as server-sent events. An event's id is its position in the run.

use axum::{
    body::Body,
    extract::{FromRequestParts, State},
    http::request::Parts,
    response::{
        IntoResponse, NoContent, Response,
        sse::{self, KeepAlive, Sse},
    },
};
use futures::{StreamExt, stream};
use serde_json::json;
use triyoke_client::{
    ErrorKind, RunService,
    wire::{EventsQuery, LAST_EVENT_ID},
};
use triyoke_domain::Event;

use super::{
    describe::{Describe, Operation},
    extract::{Query, header},
};
use crate::{AppState, Caller, OwnRun, Problem};

const EVENTS_IN_A_CHUNK: usize = 250;

/// The position of the first event that the client lacks.
pub(super) struct Position(u64);

pub(super) struct EventStream(Response);

pub(super) async fn follow_events(
    State(state): State<AppState>,
    caller: Caller,
    OwnRun(run): OwnRun,
    Position(from): Position,
) -> Result<EventStream, Problem> {
    // A browser reconnects to every stream that ends, until it is told 204.
    if run.status.is_final() && from >= state.runs.event_count(&run.id).await? {
        return Ok(EventStream(NoContent.into_response()));
    }
    let events = RunService::follow(&state.runs, &run.id, from).map(|next| match next {
        Ok((position, event)) => sse::Event::default()
            .id(position.to_string())
            .json_data(event),
        Err(error) => Err(axum::Error::new(error)),
    });
    // Proxies hold back the head of an answer until some of its body comes.
    let opening = stream::iter([Ok(sse::Event::default().comment(""))]);
    let keep_alive = KeepAlive::new().interval(state.settings.keep_alive);
    let body = Sse::new(
        opening
            .chain(events)
            .take_until(caller.until_stopped_or_revoked(state)),
    )
    .keep_alive(keep_alive);
    Ok(EventStream(
        ([("x-accel-buffering", "no")], body)
            .into_response()
            .map(coalesced),
    ))
}

/// Sends events that are ready together as one chunk, since each chunk costs both ends a wake-up.
/// None is held back.
fn coalesced(body: Body) -> Body {
    let ready = body.into_data_stream().ready_chunks(EVENTS_IN_A_CHUNK);
    Body::from_stream(ready.map(|frames| {
        frames
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map(|it| it.concat())
    }))
}

impl FromRequestParts<AppState> for Position {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        let Query(EventsQuery { from }) = Query::from_request_parts(parts, state).await?;
        let Some(last) = header(&parts.headers, LAST_EVENT_ID)?.filter(|last| !last.is_empty())
        else {
            return Ok(Self(from));
        };
        let last = last.parse::<u64>().ok().filter(|_| !last.starts_with('+'));
        let last = last.ok_or_else(|| {
            ErrorKind::Refused.because("Last-Event-ID must be the id of an event")
        })?;
        Ok(Self(last.saturating_add(1)))
    }
}

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Describe for Position {
    fn describe(operation: &mut Operation) {
        Query::<EventsQuery>::describe(operation);
        let schema = json!({ "type": "string", "pattern": "^[0-9]*$" });
        operation.header(
            LAST_EVENT_ID,
            "The stream goes on after the event with this id.",
            schema,
        );
    }
}

impl Describe for EventStream {
    fn describe(operation: &mut Operation) {
        let event = operation.schemas.subschema_for::<Event>();
        let data = json!({
            "type": "string",
            "contentMediaType": "application/json",
            "contentSchema": event,
        });
        let schema =
            json!({ "type": "object", "properties": { "id": { "type": "string" }, "data": data } });
        operation.respond(
            200,
            "Events as they happen",
            json!({ "text/event-stream": { "schema": schema } }),
        );
        operation.respond(
            204,
            "The run has ended, and has no further event",
            json!({}),
        );
    }
}
