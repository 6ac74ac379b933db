//! Webhooks by the Standard Webhooks rules.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use http::{Method, StatusCode};
use sha2::Sha256;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use triyoke_egress::Call;
use triyoke_runs::{Announcement, now};
use url::{Origin, Url};

use crate::{Courier, error::SendError, event::CloudEvent};

const CALLS_PER_RECEIVER: usize = 8;
const WAIT_FOR_A_SLOT: Duration = Duration::from_millis(250);

/// Limits the calls in flight to each receiver, so that a slow one cannot take every slot.
#[derive(Clone, Default)]
pub(crate) struct Receivers(Arc<Mutex<HashMap<Origin, Weak<Semaphore>>>>);

impl Courier {
    pub(crate) async fn call_webhook(&self, announcement: &Announcement) -> Result<(), SendError> {
        let webhook = self
            .runs
            .job_record(&announcement.run.id)
            .await?
            .job
            .webhook
            .unwrap_or_default();
        let url = Url::parse(&webhook).map_err(|error| SendError::new(false, error))?;
        let keys = self.settings.signing_keys(&announcement.run.tenant)?;
        let _slot = self
            .receivers
            .slot(url.origin())
            .await
            .ok_or(SendError::NotTried)?;
        let body = CloudEvent::of(announcement, self.settings.dashboard_url.as_ref()).json();
        let timestamp = now() / 1000;
        let signatures: Vec<String> = keys
            .iter()
            .map(|key| sign(key, &announcement.id, timestamp, &body))
            .collect();
        let timestamp = timestamp.to_string();
        let signatures = signatures.join(" ");
        let headers = &[
            ("content-type", "application/json"),
            ("webhook-id", &announcement.id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signatures),
        ];
        let call = Call {
            method: Method::POST,
            url: &url,
            headers,
            body,
            max_answer_bytes: 0,
        };
        let (status, _) = self.client.send(call).await?;
        if status.is_success() {
            return Ok(());
        }
        let remark = if status.is_redirection() {
            ", and redirects are not followed"
        } else {
            ""
        };
        let reason = format!("{} answered {}{remark}", url.authority(), status.as_u16());
        Err(SendError::new(status != StatusCode::GONE, reason))
    }
}

impl Receivers {
    async fn slot(&self, receiver: Origin) -> Option<OwnedSemaphorePermit> {
        tokio::time::timeout(WAIT_FOR_A_SLOT, self.calls_to(receiver).acquire_owned())
            .await
            .ok()?
            .ok()
    }

    fn calls_to(&self, receiver: Origin) -> Arc<Semaphore> {
        let mut busy = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        busy.retain(|_, calls| calls.strong_count() > 0);
        let known = busy.get(&receiver).and_then(Weak::upgrade);
        let calls = known.unwrap_or_else(|| Arc::new(Semaphore::new(CALLS_PER_RECEIVER)));
        busy.insert(receiver, Arc::downgrade(&calls));
        calls
    }
}

fn sign(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let signature = mac
        .chain_update(format!("{id}.{timestamp}.{body}"))
        .finalize()
        .into_bytes();
    format!("v1,{}", BASE64_STANDARD.encode(signature))
}
