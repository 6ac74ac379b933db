//! What a step adds to its transcript, its run's blobs and its run's events.

use bytes::Bytes;
use serde::Serialize;
use triyoke_domain::{BlobHash, Event, EventKind, StepId};
use triyoke_store::{Blob, Write};

use crate::{format, keys, now};

/// Writes that become durable together.
#[derive(Clone, Default)]
pub struct Batch {
    entries: Vec<Bytes>,
    blobs: Vec<Blob>,
    files: Vec<Blob>,
    pub(crate) events: Vec<EventKind>,
}

impl Batch {
    /// Appends to the step's transcript.
    pub fn entry(&mut self, entry: &impl Serialize) {
        self.entries.push(format::encode(entry));
    }

    pub fn blob(&mut self, bytes: impl Into<Bytes>) -> BlobHash {
        let blob = Blob::new(bytes);
        let hash = blob.hash().to_owned();
        self.blobs.push(blob);
        hash
    }

    /// A piece of a checkpoint's file, which is kept only while no commit may hold that work.
    pub fn file(&mut self, bytes: impl Into<Bytes>) -> BlobHash {
        let blob = Blob::new(bytes);
        let hash = blob.hash().to_owned();
        self.files.push(blob);
        hash
    }

    pub fn event(&mut self, kind: EventKind) {
        self.events.push(kind);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.blobs.is_empty()
            && self.files.is_empty()
            && self.events.is_empty()
    }

    pub(crate) fn into_writes(self, step: &StepId) -> Vec<Write> {
        let blobs = self.blobs.into_iter().map(|blob| Write::PutBlob {
            scope: step.run.to_string(),
            blob,
        });
        let files = self.files.into_iter().map(|blob| Write::PutBlob {
            scope: keys::checkpoints(&step.run),
            blob,
        });
        let entries = self.entries.into_iter().map(|value| Write::Append {
            log: keys::transcript(step),
            value,
        });
        let event = |kind| Write::Append {
            log: keys::events(&step.run),
            value: format::encode(&Event { at: now(), kind }),
        };
        blobs
            .chain(files)
            .chain(entries)
            .chain(self.events.into_iter().map(event))
            .collect()
    }
}
