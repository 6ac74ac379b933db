//! Refuses a spec in which another list may hold the criteria as well as the one that is named.

use super::{
    account::Doubt,
    section::Section,
    words::{Topic, names_acceptance, words_of},
};

const RIVAL: &str = "may be a criterion, but another heading also claims the criteria";

pub(super) fn require_no_rival(sections: &[Section]) -> Result<(), Doubt> {
    let named: Vec<&Section> = sections
        .iter()
        .filter(|it| it.topic == Topic::Criteria)
        .collect();
    let is_vague = |section: &Section| !names_acceptance(&section.part);
    let has_vague_name = named.iter().any(|it| is_vague(it));
    // Where each story has its own criteria, one without them has probably lost its heading.
    let is_by_story = named.iter().any(|it| it.chapter.is_some());
    let lacks_criteria = |section: &Section| {
        section.chapter.is_some() && named.iter().all(|it| it.chapter != section.chapter)
    };
    let is_rival = |section: &&Section| match section.topic {
        Topic::Criteria => has_vague_name && !is_vague(section),
        Topic::Requirements if words_of(&section.part) == "done when" => true,
        Topic::Requirements | Topic::Unknown => {
            has_vague_name || is_by_story && lacks_criteria(section)
        }
        Topic::Context | Topic::OutOfScope | Topic::Doubtful => false,
    };
    match sections
        .iter()
        .filter(is_rival)
        .flat_map(Section::entries)
        .next()
    {
        Some(entry) => Err(Doubt::at(entry, RIVAL)),
        None => Ok(()),
    }
}
