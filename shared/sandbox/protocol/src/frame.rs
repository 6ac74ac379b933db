//! Length-prefixed postcard messages.

use std::io;

use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::limits::FRAME_BYTES;

const PREFIX: usize = size_of::<u32>();

/// Writes one message and flushes it.
pub async fn send<T: Serialize>(
    writer: &mut (impl AsyncWrite + Unpin),
    message: &T,
) -> io::Result<()> {
    queue(writer, message).await?;
    writer.flush().await
}

/// Writes one message, which a buffered writer may hold back until the next [`send`].
pub async fn queue<T: Serialize>(
    writer: &mut (impl AsyncWrite + Unpin),
    message: &T,
) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; PREFIX]).map_err(io::Error::other)?;
    let length = within_limit(frame.len() - PREFIX, io::ErrorKind::InvalidInput)?;
    frame[..PREFIX].copy_from_slice(&(length as u32).to_be_bytes());
    writer.write_all(&frame).await
}

/// Reads one message and not a byte more, so raw data may follow it.
pub async fn receive<T: DeserializeOwned>(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let mut frame = vec![
        0;
        within_limit(
            reader.read_u32().await? as usize,
            io::ErrorKind::InvalidData
        )?
    ];
    reader.read_exact(&mut frame).await?;
    postcard::from_bytes(&frame).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

fn within_limit(length: usize, kind: io::ErrorKind) -> io::Result<usize> {
    if length > FRAME_BYTES {
        return Err(io::Error::new(
            kind,
            format!("a message of {length} bytes is over the limit of {FRAME_BYTES}"),
        ));
    }
    Ok(length)
}
