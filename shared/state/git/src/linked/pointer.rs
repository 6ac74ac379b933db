//! The small text that stands in a commit for a Git LFS file.

use sha2::{Digest, Sha256};

/// By Git LFS's own rule, a longer file is no pointer.
pub(super) const MAX_POINTER_BYTES: u64 = 1024;
const VERSION_LINE: &str = "version https://git-lfs.github.com/spec/v1";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pointer {
    /// The content's SHA-256, in lowercase hex.
    pub oid: String,
    pub size: u64,
}

/// A pointer that is damaged, or that needs an extension of Git LFS to be turned into its file.
#[derive(Debug, PartialEq)]
pub(super) struct Unreadable;

impl Pointer {
    /// None for a file that was committed as it is.
    pub(super) fn parse(content: &[u8]) -> Result<Option<Self>, Unreadable> {
        let Some(rest) = content.strip_prefix(VERSION_LINE.as_bytes()) else {
            return Ok(None);
        };
        let words: Vec<&str> = str::from_utf8(rest)
            .map_err(|_| Unreadable)?
            .split_whitespace()
            .collect();
        let ["oid", oid, "size", size] = words[..] else {
            return Err(Unreadable);
        };
        let is_digest = |oid: &&str| {
            oid.len() == 64
                && oid
                    .bytes()
                    .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        let oid = oid
            .strip_prefix("sha256:")
            .filter(is_digest)
            .ok_or(Unreadable)?;
        Ok(Some(Self {
            oid: oid.to_owned(),
            size: size.parse().map_err(|_| Unreadable)?,
        }))
    }

    pub fn stands_for(&self, content: &[u8]) -> bool {
        content.len() as u64 == self.size && hex::encode(Sha256::digest(content)) == self.oid
    }

    /// Where Git LFS keeps the content, below its storage folder.
    pub fn stored_at(&self) -> String {
        format!(
            "objects/{}/{}/{}",
            &self.oid[..2],
            &self.oid[2..4],
            self.oid
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_pointer_stands_for_its_content_alone(content: Vec<u8>, other: Vec<u8>) {
            let oid = hex::encode(Sha256::digest(&content));
            let text = format!("{VERSION_LINE}\noid sha256:{oid}\nsize {}\n", content.len());
            let pointer = Pointer::parse(text.as_bytes()).unwrap().unwrap();
            prop_assert!(pointer.stands_for(&content));
            prop_assert_eq!(pointer.stands_for(&other), other == content);
        }

        #[test]
        fn a_damaged_pointer_is_never_taken_for_content(oid in "\\PC{0,63}", size in "\\PC{0,8}") {
            let text = format!("{VERSION_LINE}\noid sha256:{oid}\nsize {size}\n");
            prop_assert_eq!(Pointer::parse(text.as_bytes()), Err(Unreadable));
        }
    }
}
