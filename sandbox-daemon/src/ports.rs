//! Connections between the sandbox's loopback and the worker.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use tokio::{
    io::{AsyncWriteExt, copy_bidirectional_with_sizes},
    net::{TcpListener, TcpStream},
};
use triyoke_protocol::{Channel, Mux, Reply, send};

const BUFFER_BYTES: usize = 32 << 10;
const CONNECT_WAIT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub async fn bind(port: u16) -> Reply<(TcpListener, u16)> {
    let explain = |error| format!("Cannot listen on port {port} in the sandbox: {error}.");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(explain)?;
    let bound = listener.local_addr().map_err(explain)?.port();
    Ok((listener, bound))
}

pub async fn serve(port: u16, mux: Mux) -> Reply<u16> {
    let (listener, bound) = bind(port).await?;
    tokio::spawn(forward(listener, bound, mux));
    Ok(bound)
}

/// Passes each connection to the worker, on a channel that starts with `tunnel`.
pub async fn forward(listener: TcpListener, tunnel: u16, mux: Mux) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        // Waiting for a free channel here leaves further connections in the kernel's backlog.
        let Ok(mut channel) = mux.open().await else {
            return;
        };
        tokio::spawn(async move {
            channel.write_u16(tunnel).await?;
            join(socket, channel).await
        });
    }
}

pub async fn connect(port: u16, mut channel: Channel) -> io::Result<()> {
    let connecting = async {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            Err(error) => TcpStream::connect((Ipv6Addr::LOCALHOST, port))
                .await
                .or(Err(error)),
            connected => connected,
        }
    };
    match tokio::time::timeout(CONNECT_WAIT, connecting)
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
    {
        Ok(socket) => {
            send(&mut channel, &Reply::Ok(())).await?;
            join(socket, channel).await
        }
        Err(error) => {
            send(
                &mut channel,
                &Reply::<()>::Err(format!("Nothing answers on port {port}: {error}.")),
            )
            .await
        }
    }
}

async fn join(mut socket: TcpStream, mut channel: Channel) -> io::Result<()> {
    socket.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut socket, &mut channel, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .map(drop)
}
