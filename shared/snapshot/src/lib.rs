//! A workspace as data: what a sandbox sends, and a transcript stores as JSON.
//!
//! Invariant: a path has one spelling, and none leads out of the workspace.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Everything in a workspace, by path as [`encode_path`] writes it. A folder sorts before its
/// contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tree {
    pub entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Dir {
        mode: u32,
    },
    /// The content is the blobs with these BLAKE3 hashes, in lowercase hex, joined in order.
    File {
        mode: u32,
        chunks: Vec<String>,
    },
    Link {
        target: String,
    },
}

/// What changed between two trees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delta {
    /// A folder goes with all that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub changed: BTreeMap<String, Entry>,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.changed.is_empty()
    }
}

impl Entry {
    pub fn chunks(&self) -> &[String] {
        match self {
            Self::File { chunks, .. } => chunks,
            Self::Dir { .. } | Self::Link { .. } => &[],
        }
    }

    pub fn is_dir(&self) -> bool {
        matches!(self, Self::Dir { .. })
    }
}

impl Tree {
    pub fn apply(&mut self, delta: &Delta) {
        for path in &delta.removed {
            self.remove(path);
        }
        for (path, entry) in &delta.changed {
            if !entry.is_dir() {
                self.remove(path);
            }
            self.entries.insert(path.clone(), entry.clone());
        }
    }

    /// The blobs that a restore needs.
    pub fn hashes(&self) -> BTreeSet<&str> {
        self.entries
            .values()
            .flat_map(Entry::chunks)
            .map(String::as_str)
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Removes a path and all below it, and returns the paths that were there.
    pub fn remove(&mut self, path: &str) -> Vec<String> {
        // '0' is the character after '/'.
        let below = self
            .entries
            .extract_if(format!("{path}/")..format!("{path}0"), |_, _| true);
        let mut removed: Vec<String> = below.map(|(path, _)| path).collect();
        removed.extend(self.entries.remove_entry(path).map(|(path, _)| path));
        removed
    }
}

/// Any name as text: `%` and bytes that are not UTF-8 become `%XX`.
pub fn encode_path(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(&chunk.valid().replace('%', "%25"));
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

pub fn decode_path(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        bytes.push(u8::from_str_radix(digits, 16).unwrap_or(b'%'));
        bytes.extend_from_slice(rest.as_bytes());
    }
    bytes
}

/// Whether this is the one spelling of a path that stays inside the workspace.
pub fn is_tree_path(path: &str) -> bool {
    path.split('/')
        .all(|name| !matches!(name, "" | "." | "..") && !name.contains('\0'))
        && (!path.contains('%') || encode_path(&decode_path(path)) == path)
}
