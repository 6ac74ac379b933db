//! The two ways in which a worker reaches the daemon.

use std::{
    io,
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::{
    io::Join,
    net::{TcpListener, TcpStream, unix::pipe},
    task::JoinSet,
    time::timeout,
};
use triyoke_protocol::{SECRET_VARIABLE, receive};

const WORKER_WAIT: Duration = Duration::from_secs(600);
const SECRET_WAIT: Duration = Duration::from_secs(10);
const UNPROVEN_CONNECTIONS: usize = 64;
/// Far above a round trip within a cluster, and below the time that its kubelet takes to report the pod.
const SILENCE: Duration = Duration::from_millis(400);
/// Some network plugins apply a policy only after the pod has started.
const POLICY_WAIT: Duration = Duration::from_secs(15);
const POLICY_POLL: Duration = Duration::from_millis(100);

/// Waits until `address`, where the worker accepts every connection, can no longer be reached.
pub fn becomes_cut_off(address: SocketAddr) -> bool {
    let begun = Instant::now();
    while std::net::TcpStream::connect_timeout(&address, SILENCE).is_ok() {
        if begun.elapsed() > POLICY_WAIT {
            return false;
        }
        std::thread::sleep(POLICY_POLL);
    }
    true
}

/// Polled directly: tokio's own `stdin` would cost two thread switches a message.
pub fn standard_streams() -> io::Result<Join<pipe::Receiver, pipe::Sender>> {
    let explain = |error| io::Error::other(format!("standard input and output must lead to a worker: {error}"));
    let input = pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?).map_err(explain)?;
    let output = pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?).map_err(explain)?;
    Ok(tokio::io::join(input, output))
}

/// The first connection that presents the secret. The port closes once it has.
pub async fn accept(address: SocketAddr) -> io::Result<TcpStream> {
    let secret = std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
    let secret = secret.ok_or_else(|| io::Error::other(format!("--listen needs a secret in {SECRET_VARIABLE}")))?;
    let listener = TcpListener::bind(address).await?;
    eprintln!("sandbox-daemon: listening on {}", listener.local_addr()?);
    let stream = timeout(WORKER_WAIT, first_proven(listener, blake3::hash(secret.as_bytes()))).await;
    let stream = stream.map_err(|_| io::Error::other(format!("no worker connected within {WORKER_WAIT:?}")))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn first_proven(listener: TcpListener, secret: blake3::Hash) -> TcpStream {
    let mut candidates = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if candidates.len() < UNPROVEN_CONNECTIONS => {
                if let Ok((stream, _)) = accepted {
                    candidates.spawn(prove(stream, secret));
                }
            }
            Some(proven) = candidates.join_next() => {
                if let Ok(Some(stream)) = proven {
                    return stream;
                }
            }
        }
    }
}

async fn prove(mut stream: TcpStream, secret: blake3::Hash) -> Option<TcpStream> {
    let presented: String = timeout(SECRET_WAIT, receive(&mut stream)).await.ok()?.ok()?;
    // Hashes compare in constant time.
    (blake3::hash(presented.as_bytes()) == secret).then_some(stream)
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    fcntl(&stream, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    stream.as_fd().try_clone_to_owned()
}
