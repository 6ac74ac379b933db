//! The store on one Redis or Valkey primary.

mod commit;
mod dial;
mod health;
mod keys;
mod link;

use std::{
    sync::{LazyLock, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use redis::{Script, cmd};
use secrecy::SecretString;

use self::{dial::Dialer, keys::Keys, link::Link};
use crate::{
    Committed, Health, Range, Record, Require, StoreError, StoreSettings,
    backend::{Backend, Changes, Result},
};

/// A record is stored as its version, in this many hex digits, followed by its value.
const VERSION_DIGITS: usize = 32;
const LOG_PAGE: i64 = 256;
const BLOB_PAGE: usize = 64;
/// How long a packet of an abandoned connection may still turn up.
const STRAY_PACKET_LIFE: Duration = Duration::from_secs(300);

static RANGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("range.lua")));

pub struct Redis {
    link: Link,
    keys: Keys,
    marker_ttl: Duration,
    /// Markers that the next commit removes, so that a busy store does not fill up with them.
    spent_markers: Mutex<Vec<String>>,
}

impl Redis {
    pub async fn open(url: &SecretString, settings: &StoreSettings) -> Result<Self> {
        let link = Link::open(Dialer::new(url, settings)?, settings).await?;
        if !settings.accept_data_loss {
            health::require_durable(&link.retry(health::ask).await?)?;
        }
        Ok(Self {
            link,
            keys: Keys {
                namespace: settings.namespace.clone(),
            },
            marker_ttl: settings.retry_for * 2 + STRAY_PACKET_LIFE,
            spent_markers: Mutex::default(),
        })
    }

    /// `None` if the blob is deleted meanwhile.
    async fn rest_of_blob(
        &self,
        key: &str,
        mut bytes: Vec<u8>,
        parts: usize,
    ) -> Result<Option<Bytes>> {
        for number in 1..parts {
            let part: Option<Vec<u8>> = self.link.query(cmd("HGET").arg(key).arg(number)).await?;
            let Some(part) = part else { return Ok(None) };
            bytes.extend_from_slice(&part);
        }
        Ok(Some(bytes.into()))
    }
}

#[async_trait]
impl Backend for Redis {
    async fn commit(&self, requires: &[Require], changes: Changes) -> Result<Committed> {
        self.stage_and_commit(requires, changes).await
    }

    async fn records(&self, keys: Vec<String>) -> Result<Vec<Option<Record>>> {
        let names: Vec<_> = keys.iter().map(|key| self.keys.record(key)).collect();
        let stored: Vec<Option<Vec<u8>>> = self.link.query(cmd("MGET").arg(names)).await?;
        let decode = |key, stored| {
            record(stored).ok_or_else(|| StoreError::Corrupt(format!("record {key:?}")))
        };
        keys.iter()
            .zip(stored)
            .map(|(key, stored)| stored.map(|it| decode(key, it)).transpose())
            .collect()
    }

    async fn read_log(&self, log: &str, from: i64, limit: i64) -> Result<Vec<Bytes>> {
        let key = self.keys.log(log);
        let end = from + limit;
        let mut entries = Vec::new();
        for first in (from..end).step_by(LOG_PAGE as usize) {
            let last = end.min(first + LOG_PAGE) - 1;
            let page: Vec<Vec<u8>> = self
                .link
                .query(cmd("LRANGE").arg(&key).arg(first).arg(last))
                .await?;
            let is_last = page.len() < LOG_PAGE as usize;
            entries.extend(page.into_iter().map(Bytes::from));
            if is_last {
                break;
            }
        }
        Ok(entries)
    }

    async fn log_length(&self, log: &str) -> Result<u64> {
        self.link.query(cmd("LLEN").arg(self.keys.log(log))).await
    }

    async fn range(&self, index: &str, range: Range) -> Result<Vec<(String, i64)>> {
        let mut call = RANGE.key(self.keys.index(index));
        let call = &*call
            .arg(range.min)
            .arg(range.max)
            .arg(range.reverse)
            .arg(range.limit)
            .arg(range.after);
        let page: Vec<(String, f64)> = self
            .link
            .retry(|mut connection| async move { call.invoke_async(&mut connection).await })
            .await?;
        Ok(page
            .into_iter()
            .map(|(member, score)| (member, score as i64))
            .collect())
    }

    async fn index_len(&self, index: &str) -> Result<u64> {
        self.link
            .query(cmd("ZCARD").arg(self.keys.index(index)))
            .await
    }

    async fn counter(&self, name: &str) -> Result<i64> {
        Ok(self
            .link
            .query::<Option<i64>>(cmd("GET").arg(self.keys.counter(name)))
            .await?
            .unwrap_or(0))
    }

    async fn packed_blobs(&self, scope: &str, hashes: Vec<String>) -> Result<Vec<Option<Bytes>>> {
        let keys: Vec<_> = hashes
            .iter()
            .map(|hash| self.keys.blob(scope, hash))
            .collect();
        let mut blobs = Vec::with_capacity(keys.len());
        for page in keys.chunks(BLOB_PAGE) {
            let mut pipe = redis::pipe();
            for key in page {
                pipe.hlen(key).hget(key, 0);
            }
            let pipe = &pipe;
            let heads: Vec<(usize, Option<Vec<u8>>)> = self
                .link
                .retry(|mut connection| async move { pipe.query_async(&mut connection).await })
                .await?;
            for (key, (parts, head)) in page.iter().zip(heads) {
                blobs.push(match head {
                    Some(head) if parts > 0 => self.rest_of_blob(key, head, parts).await?,
                    _ => None,
                });
            }
        }
        Ok(blobs)
    }

    async fn now(&self) -> Result<i64> {
        let (seconds, micros): (i64, i64) = self.link.query(&cmd("TIME")).await?;
        Ok(seconds * 1000 + micros / 1000)
    }

    async fn health(&self) -> Result<Health> {
        self.link.probe(health::ask).await
    }
}

fn record(stored: Vec<u8>) -> Option<Record> {
    let version = str::from_utf8(stored.get(..VERSION_DIGITS)?)
        .ok()?
        .parse()
        .ok()?;
    Some(Record {
        version,
        value: Bytes::from(stored).slice(VERSION_DIGITS..),
    })
}
