//! A criterion as it was found in a spec.

use super::{
    Criterion,
    block::{Block, Kind},
    section::Section,
};

/// A criterion, and where it stands.
pub(super) struct Entry<'a> {
    pub section: &'a Section,
    pub kind: Kind,
    pub story: &'a str,
    /// The words before its list that complete its meaning, if any.
    pub lead_in: String,
    pub text: String,
}

impl<'a> Entry<'a> {
    pub fn of(section: &'a Section, block: &Block) -> Self {
        Self {
            section,
            kind: block.kind,
            story: &section.story,
            lead_in: String::new(),
            text: block.text.clone(),
        }
    }

    pub fn criterion(&self, has_page: bool) -> Criterion {
        let mut criterion = Criterion::written(self.story, &self.text, has_page);
        if !self.lead_in.is_empty() {
            criterion.text = format!("{} {}", self.lead_in, criterion.text);
        }
        criterion
    }
}
