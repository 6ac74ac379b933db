//! Finds the criteria in a spec that a person wrote, or says why they are not plain to see.

use super::{
    CRITERIA_MARK, Criterion, SpecError,
    account::{Doubt, source},
    block::{Block, Kind},
    entry::Entry,
    markdown::blocks_of,
    rivals::require_no_rival,
    scenario,
    section::{Section, sections_of},
    words::{
        Topic, demands, disowns_list, ends_with_colon, is_name_of_criteria, is_neutral_lead_in,
        is_note, mentions_out_of_scope, opening_of, opens_with_id, points_at_criteria,
    },
};
use crate::text::headline;

const UNNAMED: &str = "may or may not be a criterion, since no heading names the criteria";

pub(super) struct Reading {
    pub title: Option<String>,
    /// They have no ids yet.
    pub criteria: Vec<Criterion>,
    /// Where they were found and what was left out, such as `the list under "Criteria"`.
    pub source: String,
}

type Found<T> = Result<T, Doubt>;

impl Reading {
    pub fn of(spec: &str, has_page: bool) -> Result<Self, SpecError> {
        if spec.trim().is_empty() {
            return Err(SpecError(
                "it is empty; write the criteria into it".to_owned(),
            ));
        }
        // A colour code hides the bullet or the heading that it stands before.
        if let Some(index) = spec
            .lines()
            .position(|line| line.trim_start().starts_with('\u{1b}'))
        {
            let line = index + 1;
            return Err(SpecError(format!(
                "line {line} has a terminal's colour codes; save it as plain text"
            )));
        }
        let mark = spec
            .split('\n')
            .position(|line| line.trim() == CRITERIA_MARK);
        let blocks = blocks_of(spec, mark.is_some());
        let heading = blocks
            .iter()
            .find(|block| matches!(block.kind, Kind::Heading { .. }));
        let title = heading.map(|heading| headline(&heading.text, 120));
        let marked: Vec<Block> = blocks
            .into_iter()
            .filter(|block| mark.is_none_or(|mark| block.line > mark))
            .collect();
        let sections = sections_of(&marked, mark.is_some());
        let found = if mark.is_some() {
            marked_items(&sections)
        } else {
            find(&sections)
        };
        let found = found.map_err(|doubt| doubt.refusal(&sections))?;
        if found.is_empty() {
            return Ok(Self {
                title,
                criteria: vec![Criterion::written("", spec, has_page)],
                source: "the whole text".into(),
            });
        }
        let criteria = found
            .iter()
            .map(|entry| entry.criterion(has_page))
            .collect();
        let source = if mark.is_some() {
            format!("the list after {CRITERIA_MARK}")
        } else {
            source(&sections, &found)
        };
        Ok(Self {
            title,
            criteria,
            source,
        })
    }
}

fn marked_items(sections: &[Section]) -> Found<Vec<Entry<'_>>> {
    if let Some(prose) = sections.iter().flat_map(Section::prose).next() {
        return Err(Doubt::at(
            prose,
            format!("stands after {CRITERIA_MARK}, and is no list item"),
        ));
    }
    let items: Vec<_> = sections
        .iter()
        .flat_map(|it| it.entries().map(move |block| Entry::of(it, block)))
        .collect();
    if items.is_empty() {
        Err(Doubt::new(format!("no list follows {CRITERIA_MARK}")))
    } else {
        Ok(items)
    }
}

/// The criteria of a spec with no mark. Empty if the spec is one piece of prose.
fn find(sections: &[Section]) -> Found<Vec<Entry<'_>>> {
    let about = |topic| {
        sections
            .iter()
            .filter(move |section| section.topic == topic)
    };
    let is_named = about(Topic::Criteria).next().is_some();
    sections
        .iter()
        .try_for_each(|section| require_plain_place(section, sections, is_named))?;
    let found = if is_named {
        let found = read(&about(Topic::Criteria).collect::<Vec<_>>(), true)?;
        require_each_part_filled(sections)?;
        require_no_rival(sections)?;
        found
    } else if !sections
        .iter()
        .any(|it| it.entries().next().is_some() || it.is_numbered())
    {
        Vec::new()
    } else if about(Topic::Requirements)
        .any(|section| !section.blocks.is_empty() || section.is_numbered())
    {
        let mut others = about(Topic::Unknown).flat_map(|section| &section.blocks);
        if let Some(other) =
            others.find(|it| it.is_entry() || it.kind == Kind::Paragraph && demands(&it.text))
        {
            return Err(Doubt::at(other, UNNAMED));
        }
        read(&about(Topic::Requirements).collect::<Vec<_>>(), false)?
    } else {
        unnamed(sections)?
    };
    let has_more = sections
        .iter()
        .any(|it| it.topic == Topic::OutOfScope || !it.ruled_out.is_empty());
    if found.is_empty()
        && (is_named || has_more || sections.iter().any(|it| it.entries().any(is_listed)))
    {
        return Err(Doubt::new("it lists no criteria"));
    }
    Ok(found)
}

/// Refuses criteria that are announced where they cannot be followed, and lists that may or may not
/// be wanted.
fn require_plain_place(section: &Section, all: &[Section], is_named: bool) -> Found<()> {
    let has_entries = || all.iter().any(|it| it.entries().next().is_some());
    for block in section
        .heading
        .iter()
        .chain(&section.blocks)
        .filter(|_| section.topic != Topic::OutOfScope)
    {
        let is_outside = section.topic != Topic::Criteria;
        let is_text = block.kind != Kind::Code && !block.is_heading();
        if is_outside && is_text && is_name_of_criteria(opening_of(&block.text)) && has_entries() {
            return Err(Doubt::at(block, "announces criteria, but is no heading"));
        }
        let is_numbered = opens_with_id(&block.text) && block.text.starts_with("AC");
        if is_named && is_outside && is_numbered {
            return Err(Doubt::at(
                block,
                "looks like a criterion, but is not under their heading",
            ));
        }
    }
    let Some(heading) = section
        .heading
        .as_ref()
        .filter(|_| section.topic == Topic::Doubtful)
    else {
        return Ok(());
    };
    // Beside a part that names the criteria, a part such as "Roadmap" is plainly not one of them.
    let is_apart = is_named && !section.is_near_criteria;
    let is_only_a_heading = section.blocks.is_empty() && (section.has_subsections || !is_named);
    if is_apart || is_only_a_heading || !has_entries() && !is_named {
        return Ok(());
    }
    Err(Doubt::at(
        heading,
        "opens a part that may or may not hold criteria",
    ))
}

/// Refuses a heading that promises criteria and has none under it, since something else has taken
/// them.
fn require_each_part_filled(sections: &[Section]) -> Found<()> {
    let is_empty =
        |it: &&Section| it.entries().chain(it.prose()).next().is_none() && !it.has_subsections;
    let empty = sections
        .iter()
        .filter(|it| it.topic == Topic::Criteria && it.ruled_out.is_empty())
        .filter(is_empty);
    match empty
        .filter_map(|it| it.heading.as_ref())
        .find(|heading| is_name_of_criteria(&heading.text))
    {
        Some(heading) => Err(Doubt::at(heading, "has no criteria under it")),
        None => Ok(()),
    }
}

/// The criteria of a spec in which no heading names them. It must have nothing else that could be
/// one.
fn unnamed(sections: &[Section]) -> Found<Vec<Entry<'_>>> {
    let wanted: Vec<&Section> = sections
        .iter()
        .filter(|it| it.topic != Topic::OutOfScope)
        .collect();
    let entries = || {
        wanted
            .iter()
            .flat_map(|&it| it.entries().map(move |block| (it, block)))
    };
    if !entries().any(|(_, block)| is_listed(block)) {
        return Ok(Vec::new());
    }
    let first_kind = entries().next().map(|(_, block)| block.kind);
    let is_odd = |(section, block): &(&Section, &Block)| {
        section.topic != Topic::Unknown || Some(block.kind) != first_kind
    };
    let has_parts = wanted
        .iter()
        .filter(|it| it.entries().chain(it.prose()).next().is_some())
        .count()
        > 1;
    // A heading may as well open the personas or the timeline. Only scenarios are plain anywhere.
    let is_unclear = |(_, block): &(&Section, &Block)| has_parts && block.kind != Kind::Scenario;
    match entries()
        .find(is_odd)
        .or(entries().filter(is_unclear).last())
    {
        Some((_, block)) => Err(Doubt::at(block, UNNAMED)),
        None => read(
            &wanted
                .iter()
                .copied()
                .filter(|it| it.topic == Topic::Unknown)
                .collect::<Vec<_>>(),
            false,
        ),
    }
}

/// Whether an entry is plainly a listed one. A table may as well hold data, unless its columns say
/// otherwise.
fn is_listed(block: &Block) -> bool {
    block.kind
        != Kind::Row {
            is_criterion: false,
        }
}

/// The criteria of the chosen sections. If they are `named` as such, each paragraph in them must be
/// accounted for.
fn read<'a>(sections: &[&'a Section], is_named: bool) -> Found<Vec<Entry<'a>>> {
    let has_entries = sections
        .iter()
        .any(|it| it.entries().next().is_some() || it.is_numbered());
    let has_listed = sections.iter().any(|it| it.entries().any(is_listed));
    let mut found = Vec::new();
    for &section in sections {
        section
            .blocks
            .iter()
            .try_for_each(|block| require_plain_block(block, has_listed, is_named))?;
        let is_bare =
            section.blocks.is_empty() && section.ruled_out.is_empty() && !section.has_subsections;
        let heading = section
            .heading
            .as_ref()
            .filter(|it| it.text != section.part || section.is_numbered());
        let is_only_listed = !is_bare
            && section
                .blocks
                .iter()
                .all(|it| matches!(it.kind, Kind::Item | Kind::Code));
        match heading {
            Some(heading)
                if section.is_numbered() && !is_only_listed || is_bare && !has_entries =>
            {
                found.push(whole(section, heading));
            }
            Some(heading) if is_bare && is_named => {
                return Err(Doubt::at(heading, "has nothing under it"));
            }
            _ if has_entries => found.extend(entries(section, is_named)?),
            _ => found.extend(paragraphs(section)),
        }
    }
    Ok(found)
}

fn require_plain_block(block: &Block, has_listed: bool, is_named: bool) -> Found<()> {
    let problem = match block.kind {
        Kind::Code => return Ok(()),
        Kind::Html if is_named => "is HTML, which is not read",
        Kind::DoubtfulRow => "may be out of scope, in whole or in part",
        Kind::Row {
            is_criterion: false,
        } if has_listed => "is in a table that may hold criteria or only data",
        Kind::Item if Topic::of(opening_of(&block.text)) == Topic::OutOfScope => {
            "may be out of scope, or open a part that is"
        }
        Kind::Paragraph if scenario::is_switched_off(&block.text) => {
            "marks a scenario that may not be wanted"
        }
        Kind::Paragraph if disowns_list(&block.text) => "may put the list beside it out of scope",
        Kind::Paragraph if !is_named && !points_at_criteria(&block.text) => return Ok(()),
        _ if mentions_out_of_scope(block.first_line()) => {
            "may be out of scope, in whole or in part"
        }
        _ => return Ok(()),
    };
    Err(Doubt::at(block, problem))
}

/// A section's items, rows and scenarios. Prose beside them must not read like one more.
fn entries(section: &Section, is_named: bool) -> Found<Vec<Entry<'_>>> {
    let is_notes = section
        .heading
        .as_ref()
        .is_some_and(|heading| is_note(&heading.text));
    let is_only_prose = section.entries().next().is_none() && !section.has_subsections && !is_notes;
    let first = section.entries().next().map_or(usize::MAX, |it| it.line);
    let last = section.entries().last().map_or(0, |it| it.line);
    let introduces =
        |it: &Block| it.line < first && (points_at_criteria(&it.text) || ends_with_colon(&it.text));
    let is_aside = |it: &Block| {
        is_note(&it.text) || introduces(it) || it.line > last && ends_with_colon(&it.text)
    };
    let counts = |it: &Block| {
        is_named || is_only_prose || demands(&it.text) || (first..last).contains(&it.line)
    };
    if let Some(prose) = section.prose().find(|it| counts(it) && !is_aside(it)) {
        let problem = "stands beside a list of criteria, and may or may not be one more";
        return Err(Doubt::at(prose, problem));
    }
    // "A guest cannot:" gives its items their meaning, so it is part of each.
    let label = section
        .heading
        .iter()
        .filter(|it| it.kind == Kind::Label(Topic::Unknown) && !section.is_numbered())
        .map(|label| format!("{}:", label.text));
    let sentences = section
        .prose()
        .filter(|it| introduces(it))
        .map(|it| it.text.replace('\n', " "));
    let lead_ins: Vec<String> = label
        .chain(sentences)
        .filter(|it| !is_neutral_lead_in(it))
        .collect();
    let entry = |block: &Block| match block.kind {
        Kind::Scenario => Entry::of(section, block),
        _ => Entry {
            lead_in: lead_ins.join(" "),
            ..Entry::of(section, block)
        },
    };
    Ok(section.entries().map(entry).collect())
}

/// Each paragraph is a criterion, with the label or the lead-in before it and the code after it.
fn paragraphs(section: &Section) -> Vec<Entry<'_>> {
    let mut found: Vec<Entry> = Vec::new();
    for block in &section.blocks {
        match found.last_mut() {
            Some(last) if block.kind == Kind::Code || ends_with_colon(&last.text) => {
                append(&mut last.text, block)
            }
            None if block.kind == Kind::Code => {}
            None if ends_with_colon(&block.text) && points_at_criteria(&block.text) => {}
            _ => found.push(Entry::of(section, block)),
        }
    }
    found
}

/// One criterion made of a heading and all that is under it.
fn whole<'a>(section: &'a Section, heading: &Block) -> Entry<'a> {
    let is_shell = section
        .blocks
        .first()
        .is_some_and(|first| !Criterion::written("", &first.text, true).interface);
    let mut text = format!("{}{}", if is_shell { "[shell] " } else { "" }, heading.text);
    for block in &section.blocks {
        append(&mut text, block);
    }
    let is_label = matches!(heading.kind, Kind::Label(_));
    let story = if is_label {
        &section.story
    } else {
        &section.outer_story
    };
    Entry {
        section,
        kind: heading.kind,
        story,
        lead_in: String::new(),
        text,
    }
}

/// Adds a block, indented as in a list item, so that the criterion can be written out as one.
fn append(text: &mut String, block: &Block) {
    let marker = if matches!(block.kind, Kind::Item | Kind::Row { .. }) {
        "- "
    } else {
        ""
    };
    *text += &format!("\n{marker}{}", block.text).replace('\n', "\n  ");
}
