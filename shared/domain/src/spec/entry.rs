//! A criterion as it was found in a spec.

use super::{
    block::{Block, Kind},
    section::Section,
};

/// A criterion, and where it stands.
pub(super) struct Entry<'a> {
    pub section: &'a Section,
    pub kind: Kind,
    pub story: &'a str,
    pub text: String,
}

impl<'a> Entry<'a> {
    pub fn of(section: &'a Section, block: &Block) -> Self {
        Self {
            section,
            kind: block.kind,
            story: &section.story,
            text: block.text.clone(),
        }
    }
}
