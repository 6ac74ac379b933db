//! The bounds on what a repository may bring.

/// The most bytes in a commit with all its history, packed.
pub(crate) const MAX_REPOSITORY_BYTES: usize = 512 << 20;
pub(crate) const MAX_REDIRECTS: usize = 5;
