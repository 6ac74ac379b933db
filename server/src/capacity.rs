//! How many connections and event streams the server takes, so that neither starves other work.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::header::{CONNECTION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use tokio::sync::Semaphore;
use triyoke_client::ErrorKind;

use crate::{Problem, ServerSettings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Capacity {
    pub connections: usize,
    pub streams: usize,
}

impl Capacity {
    pub fn of_this_process(settings: &ServerSettings) -> Self {
        let open_files = rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
        Self::within(settings.max_connections, open_files)
    }

    /// Half of the open files stay free for the store, sandboxes and model calls. Streams last for
    /// hours, so a quarter of the connections stay free for probes and other requests.
    fn within(max_connections: u16, open_files: u64) -> Self {
        let connections = u64::from(max_connections).min(open_files / 2).max(1) as usize;
        Self {
            connections,
            streams: connections - connections / 4,
        }
    }
}

/// Has each event stream hold one of the `free` permits while it lasts, and refuses a stream that
/// finds none.
pub(crate) async fn limit_streams(
    State(free): State<Arc<Semaphore>>,
    response: Response,
) -> Response {
    if response
        .headers()
        .get(CONTENT_TYPE)
        .is_none_or(|kind| kind != "text/event-stream")
    {
        return response;
    }
    let Ok(permit) = free.try_acquire_owned() else {
        let advice = "too many event streams are open; try again, or raise server.max_connections and `ulimit -n`";
        return (
            [(CONNECTION, "close")],
            Problem(ErrorKind::Unavailable.because(advice)),
        )
            .into_response();
    };
    holding(response, permit)
}

/// `response`, which holds `permit` until its body has been sent.
pub(crate) fn holding(response: Response, permit: impl Send + 'static) -> Response {
    response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held_until_the_body_ends = &permit;
        }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_the_setting_and_half_the_open_files_decides() {
        assert_eq!(
            Capacity::within(4096, 256),
            Capacity {
                connections: 128,
                streams: 96
            }
        );
        assert_eq!(
            Capacity::within(4096, 1 << 20),
            Capacity {
                connections: 4096,
                streams: 3072
            }
        );
        assert_eq!(
            Capacity::within(1, 1024),
            Capacity {
                connections: 1,
                streams: 1
            }
        );
    }
}
