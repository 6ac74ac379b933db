//! The envelope of everything that is stored or sent between workers: `{"v": VERSION, "data": ...}`.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Result, RunsError};

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    v: u32,
    data: T,
}

pub fn encode(data: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Envelope { v: VERSION, data }).expect("stored types have only string keys").into()
}

/// `what` names the bytes in errors. A newer format is refused whole, never half read.
pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let unreadable =
        |error: serde_json::Error| RunsError::Unreadable { what: what.to_owned(), problem: error.to_string() };
    match serde_json::from_slice::<Envelope<&RawValue>>(bytes).map_err(unreadable)? {
        Envelope { v, .. } if v > VERSION => Err(RunsError::NewerFormat { what: what.to_owned(), found: v }),
        Envelope { data, .. } => serde_json::from_str(data.get()).map_err(unreadable),
    }
}
