//! The envelope of everything that is stored or sent between workers:
//! `{"v": VERSION, "data": ...}`.

use bytes::Bytes;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{Result, RunsError};

pub const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    v: u32,
    data: T,
}

pub fn encode(data: &impl Serialize) -> Bytes {
    in_envelope(VERSION, data).into()
}

/// A hash of `data` in hex, from which ids are made. It keeps the envelope of format 1, so that an
/// idempotency key names the same run after an upgrade.
pub fn digest(data: &impl Serialize) -> String {
    blake3::hash(&in_envelope(1, data)).to_string()
}

fn in_envelope(v: u32, data: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Envelope { v, data }).expect("stored types have only string keys")
}

/// Reads an envelope. `what` names the bytes in errors. A newer format is refused whole, never half
/// read.
pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let newer = |found| RunsError::NewerFormat {
        what: what.to_owned(),
        found,
    };
    let unreadable = |problem| RunsError::Unreadable {
        what: what.to_owned(),
        problem,
    };
    let text = str::from_utf8(bytes).map_err(|error| unreadable(error.to_string()))?;
    match serde_json::from_str(text) {
        Ok(Envelope { v, data }) if v <= VERSION => Ok(data),
        Ok(Envelope { v, .. }) => Err(newer(v)),
        Err(error) => Err(match serde_json::from_str::<Envelope<IgnoredAny>>(text) {
            Ok(Envelope { v, .. }) if v > VERSION => newer(v),
            _ => unreadable(error.to_string()),
        }),
    }
}
