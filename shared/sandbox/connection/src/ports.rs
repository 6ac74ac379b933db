//! The sandbox's loopback, in both directions.

use std::{sync::Arc, time::Duration};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use triyoke_protocol::Request;

use crate::{Command, Sandbox, SandboxError, Stream, Tunnel, connection::lock};

const POLL: Duration = Duration::from_millis(25);

impl Sandbox {
    /// Connects to 127.0.0.1, or else ::1, inside the sandbox.
    pub async fn connect_port(&self, port: u16) -> Result<Box<dyn Stream>, SandboxError> {
        let ((), channel) = self.open(&Request::ConnectPort(port)).await?;
        Ok(Box::new(channel))
    }

    /// Hands connections to 127.0.0.1:`port` inside the sandbox to `tunnel`. Returns the port,
    /// which is a free one if 0 was given.
    pub async fn serve_port(
        &self,
        port: u16,
        tunnel: Arc<dyn Tunnel>,
    ) -> Result<u16, SandboxError> {
        let bound = self.call(&Request::ServePort(port)).await?;
        lock(&self.inner.tunnels).insert(bound, tunnel);
        Ok(bound)
    }

    /// Asks for `path` until the answer's status is below 500 or the time is up, and returns the
    /// last status: `None` if nothing ever answered.
    pub async fn wait_http(
        &self,
        port: u16,
        path: &str,
        timeout: Duration,
    ) -> Result<Option<u16>, SandboxError> {
        if !path.starts_with('/') || path.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(SandboxError::Refused(format!(
                "The URL path {path:?} must start with / and hold no spaces."
            )));
        }
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: localhost:{port}\r\nAccept: */*\r\nConnection: close\r\n\r\n"
        );
        let mut last = None;
        let polling = async {
            loop {
                match self.connect_port(port).await {
                    Ok(stream) => last = status(stream, &request).await.or(last),
                    Err(SandboxError::Refused(_)) => {}
                    Err(error) => return Err(error),
                }
                if last.is_some_and(|status| status < 500) {
                    return Ok(());
                }
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::time::timeout(timeout, polling)
            .await
            .unwrap_or(Ok(()))?;
        Ok(last)
    }

    /// The status with which `path` is answered over TLS, whatever the certificate. With no answer,
    /// it pauses, so that it may be called in a loop.
    pub async fn ask_https(&self, port: u16, path: &str) -> Result<Option<u16>, SandboxError> {
        let script = r#"curl --disable --silent --insecure --globoff --noproxy '*' --max-time 5 \
            --output /dev/null --write-out '%{http_code}' "$(cat)" || sleep 0.2"#;
        let asking = Command::new(script).stdin(format!("https://localhost:{port}{path}"));
        let status = self.run(asking).await?.text.trim().parse().ok();
        Ok(status.filter(|status| *status >= 100))
    }
}

async fn status(mut stream: Box<dyn Stream>, request: &str) -> Option<u16> {
    stream.write_all(request.as_bytes()).await.ok()?;
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.ok()?;
    str::from_utf8(&start)
        .ok()?
        .strip_prefix("HTTP/")?
        .split_once(' ')?
        .1
        .parse()
        .ok()
}
