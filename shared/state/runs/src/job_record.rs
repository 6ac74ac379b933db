//! A run's job as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use triyoke_domain::{App, BlobHash, Heritage, Job};

/// What was asked for, as admitted. Only `resume`, and its turn in its app, change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: Job,
    pub seed: Option<Seed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heritage: Option<Box<Heritage>>,
    /// The files of which the job keeps only the names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredAttachment>,
    /// Whether the run holds someone's own code, so its sandboxes reach only the hosts that the
    /// operator lists.
    pub confidential: bool,
    /// By step, the length that its transcript had when a person asked for a fresh conversation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped_histories: BTreeMap<String, u64>,
    /// The hash of the job as it was sent, to tell a repeated submission from a reused key.
    pub(crate) digest: String,
}

/// An app that came with the job, so that no worker has to clone it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    pub app: App,
    /// The specs of the runs that made it. Only format 1 has them here.
    pub guidance: Option<String>,
}

/// A file that came with the job, and is among its run's blobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAttachment {
    pub name: String,
    pub bytes: u64,
    pub blob: BlobHash,
}
