//! The two ports of a mailbox: one takes mail, and one shows it.

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use triyoke_connection::{Stream, Tunnel};

use crate::{
    Shared,
    smtp::{GREETING, MAX_MESSAGE_BYTES, Session},
};

const MAX_REQUEST_BYTES: u64 = 256 << 10;

pub(crate) struct SmtpServer(pub Shared);

pub(crate) struct PageServer(pub Shared);

#[async_trait]
impl Tunnel for SmtpServer {
    async fn serve(&self, stream: Box<dyn Stream>) {
        // A sender that breaks off has delivered nothing, and knows it.
        let _ = self.converse(BufReader::new(stream)).await;
    }
}

impl SmtpServer {
    async fn converse(&self, mut stream: BufReader<Box<dyn Stream>>) -> std::io::Result<()> {
        let mut session = Session::default();
        let mut reply = GREETING;
        loop {
            if !reply.is_empty() {
                stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
                stream.flush().await?;
            }
            let mut line = Vec::new();
            let mut bounded = (&mut stream).take(MAX_MESSAGE_BYTES as u64);
            if session.has_ended || bounded.read_until(b'\n', &mut line).await? == 0 {
                return stream.shutdown().await;
            }
            let message;
            (reply, message) = session.take(&line);
            if let Some(message) = message {
                self.0.send_modify(|contents| contents.add(message));
            }
        }
    }
}

#[async_trait]
impl Tunnel for PageServer {
    async fn serve(&self, stream: Box<dyn Stream>) {
        // The browser reports a page that did not load.
        let _ = self.answer(stream).await;
    }
}

impl PageServer {
    async fn answer(&self, mut stream: Box<dyn Stream>) -> std::io::Result<()> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let request = lines.next_line().await?.unwrap_or_default();
        while lines.next_line().await?.is_some_and(|it| !it.is_empty()) {}
        let path = request.split(' ').nth(1).unwrap_or_default();
        let page = self.0.borrow().page(path.trim_start_matches('/'));
        // As in any mail program, a message's scripts do not run.
        let head = [
            "HTTP/1.1 200 OK",
            "Content-Type: text/html; charset=utf-8",
            "Content-Security-Policy: script-src 'none'",
            "Cache-Control: no-store",
            "Connection: close",
        ];
        let response = format!(
            "{}\r\nContent-Length: {}\r\n\r\n{page}",
            head.join("\r\n"),
            page.len()
        );
        stream.write_all(response.as_bytes()).await?;
        stream.shutdown().await
    }
}
