//! A container's standard streams as one byte stream.

use std::{future::ready, io};

use bollard::container::{AttachContainerResults, LogOutput};
use futures::TryStreamExt;
use tokio_util::io::StreamReader;
use triyoke_connection::Stream;

/// Standard error explains a daemon that cannot start, but the sandbox's processes can write there
/// too.
const LOGGED_BYTES: usize = 4096;

pub(super) fn stream(id: String, attached: AttachContainerResults) -> Box<dyn Stream> {
    let mut allowance = LOGGED_BYTES;
    let output = attached
        .output
        .map_err(io::Error::other)
        .try_filter_map(move |frame| {
            let LogOutput::StdErr { mut message } = frame else {
                return ready(Ok(Some(frame.into_bytes())));
            };
            message.truncate(allowance);
            allowance -= message.len();
            if !message.is_empty() {
                let text = String::from_utf8_lossy(&message);
                tracing::warn!(sandbox = id, ?text, "the sandbox's daemon complains");
            }
            ready(Ok(None))
        });
    Box::new(tokio::io::join(StreamReader::new(output), attached.input))
}
