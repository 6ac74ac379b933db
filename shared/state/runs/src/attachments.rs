//! Gets the files of a job that is taken in.

use std::time::Duration;

use http::{Method, header::LOCATION};
use triyoke_domain::{
    JobError,
    job::{Attachment, MAX_ATTACHED_BYTES},
};
use triyoke_egress::{Call, Client, Policy};
use triyoke_store::Blob;
use url::Url;

use crate::{Runs, StoredAttachment};

/// For all of a job's files. It is well within what a submitter waits for an answer.
const FETCH_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

impl Runs {
    /// Lets attachments be fetched from the addresses that `policy` allows.
    pub fn with_egress(self, policy: Policy) -> Self {
        Self {
            client: Some(Client::new(policy, FETCH_DEADLINE)),
            ..self
        }
    }

    /// Each attachment as its run keeps it, with the blob that it names.
    pub(crate) async fn gather(
        &self,
        attachments: Vec<Attachment>,
    ) -> Result<(Vec<StoredAttachment>, Vec<Blob>), JobError> {
        let deadline = tokio::time::Instant::now() + FETCH_DEADLINE;
        let late = format!("it did not arrive within {} s", FETCH_DEADLINE.as_secs());
        let mut room = MAX_ATTACHED_BYTES;
        let mut gathered = Vec::new();
        for attachment in attachments {
            let content = match attachment.content()? {
                Some(content) => content,
                None => tokio::time::timeout_at(deadline, self.fetch(&attachment, room + 1))
                    .await
                    .map_err(|_| attachment.refusal(&late))??,
            };
            let bytes = content.len();
            room = room
                .checked_sub(bytes)
                .ok_or_else(|| attachment.too_large())?;
            let blob = Blob::new(content);
            let stored = StoredAttachment {
                name: attachment.name,
                bytes: bytes as u64,
                blob: blob.hash().to_owned(),
            };
            gathered.push((stored, blob));
        }
        Ok(gathered.into_iter().unzip())
    }

    /// Up to `limit` bytes from the attachment's URL. Each redirect is held to the address rules
    /// anew. No error quotes more of a URL than its host, since the rest may be a secret.
    async fn fetch(&self, attachment: &Attachment, limit: usize) -> Result<Vec<u8>, JobError> {
        let Some(client) = &self.client else {
            return Err(attachment.refusal("no URL is fetched here; give base64"));
        };
        let mut next = Url::parse(attachment.url.as_deref().unwrap_or_default()).ok();
        for _ in 0..=MAX_REDIRECTS {
            let url = next
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or_else(|| attachment.refusal("it leads to no http(s) URL"))?;
            let call = Call {
                method: Method::GET,
                url: &url,
                headers: &[],
                body: String::new(),
                max_answer_bytes: limit,
            };
            let answer = client.ask(call).await;
            let answer = answer.map_err(|incident| attachment.refusal(incident))?;
            let status = answer.status();
            if status.is_success() {
                return Ok(answer.into_body());
            }
            if !status.is_redirection() {
                let host = url.host_str().unwrap_or_default();
                return Err(attachment.refusal(format!("{host} answered {status}")));
            }
            let location = answer.headers().get(LOCATION);
            next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
        }
        Err(attachment.refusal(format!("it is redirected more than {MAX_REDIRECTS} times")))
    }
}
