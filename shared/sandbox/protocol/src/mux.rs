//! Many channels over one byte stream, and the heartbeats that tell whether the other end lives.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream, ReadBuf},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::MissedTickBehavior,
};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

use crate::limits::OPEN_CHANNELS;

/// Yamux ends a connection that passes `MAX_CHANNELS`, so each side waits at `OPEN_CHANNELS`, well
/// below that.
const MAX_CHANNELS: usize = 768;
const SPARE_WINDOW: usize = 16 << 20;
const BUFFER_BYTES: usize = 32 << 10;
const MISSED_HEARTBEATS: u32 = 12;

#[derive(Clone, Copy)]
pub enum Side {
    Worker,
    Daemon,
}

/// Opens channels.
#[derive(Clone)]
pub struct Mux {
    requests: mpsc::UnboundedSender<oneshot::Sender<yamux::Stream>>,
    slots: Arc<Semaphore>,
}

impl Mux {
    /// The future moves all data, hands each channel that the other side opens to `accept`, and
    /// ends, with the reason, when the stream does. Dropping it ends every channel.
    pub fn new<S: AsyncRead + AsyncWrite + Unpin>(
        stream: S,
        side: Side,
        mut accept: impl FnMut(&Mux, Channel),
    ) -> (Self, impl Future<Output = String>) {
        let (requests, mut requested) = mpsc::unbounded_channel();
        let mux = Self {
            requests,
            slots: Arc::new(Semaphore::new(OPEN_CHANNELS)),
        };
        let mut connection = connection(stream, side);
        let own = mux.clone();
        let mut waiting = VecDeque::new();
        let driver = poll_fn(move |cx| {
            while let Poll::Ready(Some(opener)) = requested.poll_recv(cx) {
                waiting.push_back(opener);
            }
            while !waiting.is_empty()
                && let Poll::Ready(opened) = connection.poll_new_outbound(cx)
            {
                match opened {
                    Ok(stream) => {
                        if let Some(opener) = waiting.pop_front() {
                            // The caller may have stopped waiting.
                            let _ = opener.send(stream);
                        }
                    }
                    Err(error) => return Poll::Ready(error.to_string()),
                }
            }
            loop {
                match std::task::ready!(connection.poll_next_inbound(cx)) {
                    Some(Ok(stream)) => accept(
                        &own,
                        Channel {
                            stream: stream.compat(),
                            _slot: None,
                        },
                    ),
                    Some(Err(error)) => return Poll::Ready(error.to_string()),
                    None => return Poll::Ready("the connection closed".to_owned()),
                }
            }
        });
        (mux, driver)
    }

    /// The other side learns of the channel with its first byte.
    pub async fn open(&self) -> io::Result<Channel> {
        let slot = self
            .slots
            .clone()
            .acquire_owned()
            .await
            .map_err(io::Error::other)?;
        let (opener, opened) = oneshot::channel();
        self.requests
            .send(opener)
            .map_err(|_| io::ErrorKind::NotConnected)?;
        let stream = opened.await.map_err(|_| io::ErrorKind::NotConnected)?;
        Ok(Channel {
            stream: stream.compat(),
            _slot: Some(slot),
        })
    }
}

/// A byte stream with its own flow control: a slow reader holds up no other channel.
pub struct Channel {
    stream: Compat<yamux::Stream>,
    _slot: Option<OwnedSemaphorePermit>,
}

/// Returns, with the reason, once the other end has left or fallen silent.
///
/// Silence is counted in ticks, so a machine that slept misses one heartbeat and goes on.
pub async fn exchange_heartbeats(mut channel: Channel, period: Duration) -> String {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut missed = 0;
    let mut heard = [0; 64];
    while missed < MISSED_HEARTBEATS {
        tokio::select! {
            read = channel.read(&mut heard) => match read {
                Ok(1..) => missed = 0,
                _ => return "the connection closed".to_owned(),
            },
            _ = ticks.tick() => {
                missed += 1;
                // A heartbeat that cannot be written is one that the other end misses.
                let _ = tokio::time::timeout(period, channel.write_u8(0)).await;
            }
        }
    }
    format!("nothing was heard for {:?}", period * MISSED_HEARTBEATS)
}

fn connection<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    side: Side,
) -> yamux::Connection<Compat<BufStream<S>>> {
    let mut config = yamux::Config::default();
    config.set_max_num_streams(MAX_CHANNELS);
    config.set_max_connection_receive_window(Some(
        MAX_CHANNELS * yamux::DEFAULT_CREDIT as usize + SPARE_WINDOW,
    ));
    let mode = match side {
        Side::Worker => yamux::Mode::Client,
        Side::Daemon => yamux::Mode::Server,
    };
    yamux::Connection::new(
        BufStream::with_capacity(BUFFER_BYTES, BUFFER_BYTES, stream).compat(),
        config,
        mode,
    )
}

impl AsyncRead for Channel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Channel {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
