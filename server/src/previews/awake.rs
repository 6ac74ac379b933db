//! An app that runs in a sandbox of this replica's.

use std::{
    error::Error,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderName, header::HOST},
    response::Response,
};
use tokio::{
    sync::{OnceCell, Semaphore},
    time::{Instant, timeout},
};
use tokio_util::io::InspectWriter;
use triyoke_connection::{Sandbox, Stream};
use triyoke_domain::Launch;
use url::{Position, Url};

use super::{headers, relay::relay, tls};

/// WebSockets count too, so that one preview cannot use up the connections of all.
const MAX_CONNECTIONS: usize = 128;
/// How long a further request waits for one of them.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(10);
/// What frameworks answer to a `Host` that is not on their list.
const UNKNOWN_HOST: [u16; 3] = [400, 403, 421];

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub(super) struct Awake {
    pub sandbox: Sandbox,
    /// The app's address inside the sandbox.
    inner: Url,
    port: u16,
    /// When a visitor last sent it anything.
    last_used: Arc<Mutex<Instant>>,
    connections: Arc<Semaphore>,
    /// Whether it answers only to the host of its own `url`.
    needs_own_host: OnceCell<bool>,
}

impl Awake {
    pub fn new(sandbox: Sandbox, launch: &Launch) -> Result<Self> {
        Ok(Self {
            sandbox,
            inner: launch.url().parse()?,
            port: Launch::local_address(launch.url())?.0,
            last_used: Arc::new(Mutex::new(Instant::now())),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            needs_own_host: OnceCell::new(),
        })
    }

    /// Resolves once nothing has been sent to the app for `idle`.
    pub async fn until_idle(&self, idle: Duration) {
        loop {
            let unused = self.last_used.lock().expect("no holder panics").elapsed();
            match idle.checked_sub(unused) {
                Some(rest) => tokio::time::sleep(rest).await,
                None => return,
            }
        }
    }

    /// The app's answer to a request for the preview at `origin`.
    pub async fn answer(
        &self,
        mut request: Request,
        origin: &Url,
        until: impl Future + Send + 'static,
    ) -> Result<Response> {
        let probe = || self.refuses_host(origin);
        let needs_own_host = *self.needs_own_host.get_or_try_init(probe).await?;
        let sent = request.headers_mut();
        headers::hide_cookies(sent);
        let seen_at = if needs_own_host { &self.inner } else { origin };
        headers::readdress(sent, origin, seen_at);
        sent.remove("x-forwarded-host");
        let scheme = HeaderName::from_static("x-forwarded-proto");
        headers::set(sent, scheme, seen_at.scheme());
        let mut response = relay(request, self.connect().await?, until).await?;
        headers::confine_answer(response.headers_mut(), &self.inner, origin);
        Ok(response)
    }

    /// An app is best told its real host, for the links that it writes. But it was only ever tested
    /// on its own, and may refuse any other.
    async fn refuses_host(&self, origin: &Url) -> Result<bool> {
        let request = Request::get(&self.inner[Position::BeforePath..Position::AfterQuery])
            .header(HOST, headers::host_of(origin))
            .body(Body::empty())?;
        let response = relay(request, self.connect().await?, async {}).await?;
        Ok(UNKNOWN_HOST.contains(&response.status().as_u16()))
    }

    async fn connect(&self) -> Result<impl Stream + use<>> {
        let permit = timeout(
            CONNECTION_PATIENCE,
            self.connections.clone().acquire_owned(),
        )
        .await;
        let permit = permit.map_err(|_| "it has too many open connections")??;
        let mut stream = self.sandbox.connect_port(self.port).await?;
        if self.inner.scheme() == "https" {
            stream = tls::over(stream).await?;
        }
        let last_used = self.last_used.clone();
        Ok(InspectWriter::new(stream, move |_: &[u8]| {
            let _held_until_the_stream_ends = &permit;
            *last_used.lock().expect("no holder panics") = Instant::now();
        }))
    }
}
