//! Sends a page's request to the app again, in someone's name and unseen by the browser.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use triyoke_connection::Sandbox;
use url::Position;

use crate::{json::string, trail::Asked};

const MAX_ANSWER_BYTES: u64 = 512 << 10;

/// What tells the app who sends a request. The default is nobody.
#[derive(Default)]
pub struct Identity {
    /// As Chromium lists them.
    pub cookies: Vec<Value>,
    pub headers: BTreeMap<String, String>,
}

impl Identity {
    /// The answer's body, which is empty unless its status is 2xx. None if there was no answer.
    pub async fn send(&self, sandbox: &Sandbox, asked: &Asked) -> Option<String> {
        let port = asked.url.port_or_known_default();
        let port = port.filter(|port| *port != sandbox.proxy_port())?;
        let mut stream = sandbox.connect_port(port).await.ok()?;
        stream
            .write_all(self.request(asked)?.as_bytes())
            .await
            .ok()?;
        let mut answer = Vec::new();
        stream
            .take(MAX_ANSWER_BYTES)
            .read_to_end(&mut answer)
            .await
            .ok()?;
        let answer = String::from_utf8_lossy(&answer);
        let (head, body) = answer.split_once("\r\n\r\n")?;
        let is_success = head.split(' ').nth(1)?.starts_with('2');
        Some(if is_success { body } else { "" }.into())
    }

    /// In HTTP/1.0, whose answer is plain and ends with the connection.
    fn request(&self, asked: &Asked) -> Option<String> {
        let Asked {
            method,
            url,
            content_type,
            body,
        } = asked;
        let is_its = |cookie: &&Value| {
            url.host_str() == Some(string(&cookie["domain"]).trim_start_matches('.'))
                && url.path().starts_with(string(&cookie["path"]))
        };
        let pair =
            |cookie: &Value| format!("{}={}", string(&cookie["name"]), string(&cookie["value"]));
        let cookies: Vec<String> = self.cookies.iter().filter(is_its).map(pair).collect();
        let own = [
            (
                "host",
                url[Position::BeforeHost..Position::AfterPort].to_owned(),
            ),
            ("origin", url.origin().ascii_serialization()),
            ("accept", "*/*".into()),
            ("cookie", cookies.join("; ")),
            ("content-type", content_type.clone()),
            ("content-length", body.len().to_string()),
        ];
        let given = self
            .headers
            .iter()
            .map(|(name, value)| (&**name, value.clone()));
        let headers = own
            .into_iter()
            .chain(given)
            .filter(|(_, value)| !value.is_empty());
        let mut lines = vec![format!(
            "{method} {} HTTP/1.0",
            &url[Position::BeforePath..Position::AfterQuery]
        )];
        lines.extend(headers.map(|(name, value)| format!("{name}: {value}")));
        let is_sound = lines.iter().all(|line| !line.contains(char::is_control));
        is_sound.then(|| format!("{}\r\n\r\n{body}", lines.join("\r\n")))
    }
}
