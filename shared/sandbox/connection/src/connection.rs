//! The connection to one daemon, and the shape of a call.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::{CancellationToken, DropGuard};
use triyoke_protocol::{
    Channel, Mux, PROXY_TUNNEL, Reply, Request, Side, VERSION, exchange_heartbeats, receive, send,
};

use crate::{SandboxError, Stream, Tunnel};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a daemon may take over a call, beyond any wait that the call asks for.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
/// The same for calls that move a whole workspace or a large file.
pub(crate) const TRANSFER_PATIENCE: Duration = Duration::from_secs(900);

/// One sandbox. Clones are cheap and calls may overlap. When the last clone is dropped the daemon
/// ends every process and exits.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) inner: Arc<Inner>,
}

pub(crate) struct Inner {
    pub env: Mutex<BTreeMap<String, String>>,
    /// Where commands start and relative paths begin, unless that is the workspace itself.
    pub workdir: OnceLock<String>,
    pub tunnels: Tunnels,
    pub received: tokio::sync::Mutex<Received>,
    pub runtime: tokio::runtime::Handle,
    mux: Mux,
    proxy_port: OnceLock<u16>,
    ending: Ending,
    _close_on_drop: DropGuard,
}

/// The number of the last snapshot that the caller was given, and the blobs that it has.
#[derive(Default)]
pub(crate) struct Received {
    pub number: u64,
    pub hashes: HashSet<blake3::Hash>,
}

type Tunnels = Arc<Mutex<HashMap<u16, Arc<dyn Tunnel>>>>;

impl Sandbox {
    /// Greets the daemon at the end of `stream`. Connections to the sandbox's HTTP proxy go to
    /// `proxy`.
    pub async fn connect(
        stream: Box<dyn Stream>,
        proxy: Arc<dyn Tunnel>,
    ) -> Result<Self, SandboxError> {
        Self::connect_with_heartbeat(stream, proxy, HEARTBEAT).await
    }

    /// Each end gives the other up after twelve silent periods of `heartbeat`.
    pub async fn connect_with_heartbeat(
        stream: Box<dyn Stream>,
        proxy: Arc<dyn Tunnel>,
        heartbeat: Duration,
    ) -> Result<Self, SandboxError> {
        let sandbox = Self::over(stream, proxy);
        let hello = Request::Hello {
            version: VERSION,
            heartbeat,
        };
        let (proxy_port, channel) = sandbox.open(&hello).await.map_err(|error| match error {
            SandboxError::Refused(message) => SandboxError::Setup(message),
            other => other,
        })?;
        sandbox.inner.proxy_port.get_or_init(|| proxy_port);
        sandbox
            .inner
            .ending
            .follow(exchange_heartbeats(channel, heartbeat));
        Ok(sandbox)
    }

    /// The loopback port of the HTTP proxy, which commands find in `HTTP_PROXY`.
    pub fn proxy_port(&self) -> u16 {
        self.inner.proxy_port.get().copied().unwrap_or_default()
    }

    /// Ends the connection for every clone.
    pub fn close(&self) {
        self.inner.ending.end("it was closed".to_owned());
    }

    /// Waits until the sandbox is gone.
    pub async fn closed(&self) -> SandboxError {
        self.inner.ending.token.cancelled().await;
        SandboxError::Gone(self.inner.ending.reason.get().cloned().unwrap_or_default())
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<T, SandboxError> {
        self.call_with(request, &[], PATIENCE).await
    }

    /// A call whose channel stays in use.
    pub(crate) async fn open<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<(T, Channel), SandboxError> {
        self.within(PATIENCE, async {
            let mut channel = self.begin(request).await?;
            Ok((reply(&mut channel).await?, channel))
        })
        .await
    }

    pub(crate) async fn call_with<T: DeserializeOwned>(
        &self,
        request: &Request,
        body: &[u8],
        patience: Duration,
    ) -> Result<T, SandboxError> {
        self.within(patience, async {
            let mut channel = self.begin(request).await?;
            // A daemon that refuses the call stops reading, and its reply says why.
            let _ = channel.write_all(body).await;
            reply(&mut channel).await
        })
        .await
    }

    pub(crate) async fn begin(&self, request: &Request) -> Result<Channel, SandboxError> {
        let mut channel = self.inner.mux.open().await.map_err(SandboxError::broken)?;
        send(&mut channel, request)
            .await
            .map_err(SandboxError::broken)?;
        Ok(channel)
    }

    /// Bounds a call in time. A daemon that fails one call is trusted with no other.
    pub(crate) async fn within<T>(
        &self,
        patience: Duration,
        call: impl Future<Output = Result<T, SandboxError>>,
    ) -> Result<T, SandboxError> {
        let reason = tokio::select! {
            biased;
            gone = self.closed() => return Err(gone),
            result = call => match result {
                Err(SandboxError::Gone(reason)) => reason,
                result => return result,
            },
            () = sleep_while_awake(patience) => format!("its daemon did not answer within {patience:?}"),
        };
        self.inner.ending.end(reason);
        Err(self.closed().await)
    }

    fn over(stream: Box<dyn Stream>, proxy: Arc<dyn Tunnel>) -> Self {
        let ending = Ending::default();
        let tunnels: Tunnels = Arc::new(Mutex::new(HashMap::from([(PROXY_TUNNEL, proxy)])));
        let (mux, driver) = Mux::new(stream, Side::Worker, {
            let tunnels = tunnels.clone();
            let token = ending.token.clone();
            move |_, channel| {
                tokio::spawn(
                    token
                        .clone()
                        .run_until_cancelled_owned(serve_tunnel(tunnels.clone(), channel)),
                );
            }
        });
        ending.follow(driver);
        let inner = Inner {
            env: Mutex::default(),
            workdir: OnceLock::new(),
            tunnels,
            received: Default::default(),
            runtime: tokio::runtime::Handle::current(),
            mux,
            proxy_port: OnceLock::new(),
            _close_on_drop: ending.token.clone().drop_guard(),
            ending,
        };
        Self {
            inner: Arc::new(inner),
        }
    }
}

pub(crate) async fn reply<T: DeserializeOwned>(channel: &mut Channel) -> Result<T, SandboxError> {
    receive::<Reply<T>>(channel)
        .await
        .map_err(SandboxError::broken)?
        .map_err(SandboxError::Refused)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sleeps in slices, so that a machine that was suspended loses one slice and not the whole wait.
async fn sleep_while_awake(duration: Duration) {
    for _ in 0..duration.as_secs().div_ceil(HEARTBEAT.as_secs()) {
        tokio::time::sleep(HEARTBEAT).await;
    }
}

async fn serve_tunnel(tunnels: Tunnels, mut channel: Channel) {
    let Ok(port) = channel.read_u16().await else {
        return;
    };
    let tunnel = lock(&tunnels).get(&port).cloned();
    if let Some(tunnel) = tunnel {
        tunnel.serve(Box::new(channel)).await;
    }
}

/// The end of a connection, with the first reason given for it.
#[derive(Clone, Default)]
struct Ending {
    token: CancellationToken,
    reason: Arc<OnceLock<String>>,
}

impl Ending {
    fn end(&self, reason: String) {
        self.reason.get_or_init(|| reason);
        self.token.cancel();
    }

    /// Runs a task that ends with the connection, and the connection with it.
    fn follow(&self, task: impl Future<Output = String> + Send + 'static) {
        let ending = self.clone();
        tokio::spawn(async move {
            if let Some(reason) = ending.token.run_until_cancelled(task).await {
                ending.end(reason);
            }
        });
    }
}
