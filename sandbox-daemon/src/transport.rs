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
    time::{sleep, timeout},
};
use triyoke_protocol::{NOT_CUT_OFF, SECRET_VARIABLE, admit, receive};

const WORKER_WAIT: Duration = Duration::from_secs(600);
const SECRET_WAIT: Duration = Duration::from_secs(10);
const UNPROVEN_CONNECTIONS: usize = 64;
/// Far above a round trip within a cluster.
const SILENCE: Duration = Duration::from_millis(400);
/// Some network plugins apply a policy only after the pod has started.
const POLICY_WAIT: Duration = Duration::from_secs(15);
const POLICY_POLL: Duration = Duration::from_millis(100);

/// Polled directly: tokio's own `stdin` would cost two thread switches a message.
pub fn standard_streams() -> io::Result<Join<pipe::Receiver, pipe::Sender>> {
    let explain = |error| {
        io::Error::other(format!(
            "standard input and output must lead to a worker: {error}"
        ))
    };
    let input =
        pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?).map_err(explain)?;
    let output =
        pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?).map_err(explain)?;
    Ok(tokio::io::join(input, output))
}

/// The first connection that presents the secret. The port closes once it has.
///
/// The network is tested only then, because a new pod may have none at first, and would pass for
/// cut off.
pub async fn accept(
    address: SocketAddr,
    cut_off_from: Option<SocketAddr>,
) -> io::Result<TcpStream> {
    let secret = std::env::var(SECRET_VARIABLE)
        .ok()
        .filter(|secret| !secret.is_empty());
    let secret = secret
        .ok_or_else(|| io::Error::other(format!("--listen needs a secret in {SECRET_VARIABLE}")))?;
    let listener = TcpListener::bind(address).await?;
    eprintln!("sandbox-daemon: listening on {}", listener.local_addr()?);
    let stream = timeout(
        WORKER_WAIT,
        first_proven(listener, blake3::hash(secret.as_bytes())),
    )
    .await;
    let mut stream = stream
        .map_err(|_| io::Error::other(format!("no worker connected within {WORKER_WAIT:?}")))?;
    if let Some(beacon) = cut_off_from
        && !becomes_cut_off(beacon).await
    {
        eprintln!("sandbox-daemon: this sandbox can connect to {beacon}, so its network is open");
        std::process::exit(NOT_CUT_OFF.into());
    }
    stream.set_nodelay(true)?;
    admit(&mut stream).await?;
    Ok(stream)
}

/// Waits until `beacon`, where the worker accepts every connection, can no longer be reached.
async fn becomes_cut_off(beacon: SocketAddr) -> bool {
    let begun = Instant::now();
    while let Ok(Ok(_)) = timeout(SILENCE, TcpStream::connect(beacon)).await {
        if begun.elapsed() > POLICY_WAIT {
            return false;
        }
        sleep(POLICY_POLL).await;
    }
    true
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
    let presented: String = timeout(SECRET_WAIT, receive(&mut stream))
        .await
        .ok()?
        .ok()?;
    // Hashes compare in constant time.
    (blake3::hash(presented.as_bytes()) == secret).then_some(stream)
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    fcntl(&stream, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    stream.as_fd().try_clone_to_owned()
}
