//! Reads a run's events over as many connections as it takes.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use sse_stream::{Sse, SseByteStream};
use tokio::time::{Instant, sleep};
use triyoke_domain::{Event, RunId};

use super::Client;
use crate::{Events, Result, wire::EventsQuery};

/// How long a server that has answered before may stay away.
const PATIENCE: Duration = Duration::from_secs(300);
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

type Connection = BoxStream<'static, Result<Sse, sse_stream::Error>>;

struct Follower {
    client: Client,
    id: RunId,
    from: u64,
    connection: Option<Connection>,
    /// The pause before the next connection. It grows while connections bring no event.
    wait: Duration,
}

pub(super) fn events(client: Client, id: RunId, from: u64) -> Events {
    let follower = Follower {
        client,
        id,
        from,
        connection: None,
        wait: Duration::ZERO,
    };
    let next = async |mut follower: Follower| {
        Result::<_>::Ok(follower.next().await?.map(|event| (event, follower)))
    };
    stream::try_unfold(follower, next).into_stream().boxed()
}

impl Follower {
    async fn next(&mut self) -> Result<Option<(u64, Event)>> {
        if self.connection.is_none() {
            self.connection = self.connect().await?;
        }
        while let Some(connection) = &mut self.connection {
            match connection.next().await {
                Some(Ok(Sse {
                    id: Some(id),
                    data: Some(data),
                    ..
                })) => {
                    let position: u64 = id
                        .parse()
                        .map_err(|error| self.client.unexpected_answer(error))?;
                    let event = serde_json::from_str(&data)
                        .map_err(|error| self.client.unexpected_answer(error))?;
                    self.from = position.saturating_add(1);
                    self.wait = Duration::ZERO;
                    return Ok(Some((position, event)));
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => self.connection = self.reconnect().await?,
            }
        }
        Ok(None)
    }

    async fn reconnect(&mut self) -> Result<Option<Connection>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            sleep(self.wait).await;
            self.wait = (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            match self.connect().await {
                Err(error) if error.is_transient() && Instant::now() < deadline => {}
                other => return other,
            }
        }
    }

    /// None once the run has ended and has no further event. Only that tells its end from a dropped
    /// connection.
    async fn connect(&mut self) -> Result<Option<Connection>> {
        let request = self
            .client
            .of_run(Method::GET, &self.id, &["events"])
            .query(&EventsQuery { from: self.from });
        let response = self.client.send(request).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        if !response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
        {
            return Err(self.client.unexpected_answer("no event stream"));
        }
        Ok(Some(SseByteStream::new(response.bytes_stream()).boxed()))
    }
}
