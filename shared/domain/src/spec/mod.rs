//! What is to be built, and the criteria that it is judged against.

mod account;
mod block;
mod bullet;
mod entry;
mod markdown;
mod markup;
mod outcomes;
mod reading;
mod rivals;
mod scenario;
mod section;
mod table;
mod words;

use std::collections::BTreeSet;

use reading::Reading;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Retirement,
    text::{as_typed, headline},
};

pub const MAX_SPEC_BYTES: usize = 256 << 10;
const CRITERIA_MARK: &str = "<!-- criteria -->";
const MAX_CRITERIA: usize = 500;
const MAX_SPRINTS: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub title: String,
    pub markdown: String,
    pub criteria: Vec<Criterion>,
    /// Sprints, or in `continuous` a foundation and its tracks. Each depends only on earlier ones.
    pub sprints: Vec<Sprint>,
    /// The app's earlier criteria that this spec ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retire: Vec<Retirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    #[serde(default)]
    pub id: String,
    /// The feature or user story that it belongs to.
    #[serde(default)]
    pub story: String,
    /// Its words. Items that are nested in them are its outcomes, and otherwise it is its only one.
    pub text: String,
    /// Whether its check must assert something in the browser.
    #[serde(default = "yes")]
    pub interface: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sprint {
    pub id: String,
    pub title: String,
    pub goal: String,
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// The ids of criteria that are already frozen for it. Empty where a contract is still to be agreed.
    #[serde(default)]
    pub criteria: Vec<String>,
}

/// What a sprint will build, and how each part will be tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    pub notes: String,
    pub criteria: Vec<Criterion>,
}

/// What a person changes in a spec while approving it. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SpecEdit {
    pub title: Option<String>,
    pub markdown: Option<String>,
    pub criteria: Option<Vec<Criterion>>,
    pub sprints: Option<Vec<Sprint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retire: Option<Vec<Retirement>>,
}

/// Why a spec is refused, worded for whoever wrote the spec, person or model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

impl Spec {
    /// After this line, the list items are the criteria, whatever any heading says.
    pub const CRITERIA_MARK: &str = CRITERIA_MARK;

    /// All of its prose.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let criteria = self
            .criteria
            .iter_mut()
            .flat_map(|it| [&mut it.story, &mut it.text]);
        let sprints = self
            .sprints
            .iter_mut()
            .flat_map(|it| [&mut it.title, &mut it.goal]);
        [&mut self.title, &mut self.markdown]
            .into_iter()
            .chain(criteria)
            .chain(sprints)
            .chain(self.retire.iter_mut().map(|it| &mut it.reason))
    }

    /// Reads a spec that a person wrote, and refuses one whose criteria are not plain to see.
    pub fn from_markdown(markdown: &str, has_page: bool) -> Result<Spec, SpecError> {
        Self::with_source(markdown, has_page).map(|(spec, _)| spec)
    }

    /// Also says where the criteria were found, and which lists were left out.
    pub fn with_source(markdown: &str, has_page: bool) -> Result<(Spec, String), SpecError> {
        // Word ends a line within a paragraph with a vertical tab, and some editors with a Unicode
        // separator.
        let markdown = as_typed(markdown).replace(['\r', '\u{b}', '\u{2028}', '\u{2029}'], "\n");
        let Reading {
            title,
            criteria,
            source,
        } = Reading::of(&markdown, has_page)?;
        let title = title.unwrap_or_else(|| headline(&markdown, 60));
        Ok((
            Spec {
                title,
                criteria: check_criteria(criteria)?,
                markdown,
                ..Spec::default()
            },
            source,
        ))
    }

    /// Whether `markdown` gives criteria with the words of these.
    pub fn is_listed_in(&self, markdown: &str) -> bool {
        Self::from_markdown(markdown, true).is_ok_and(|read| read.has_words_of(self))
    }

    pub(crate) fn has_words_of(&self, other: &Spec) -> bool {
        self.criteria
            .iter()
            .map(|it| &it.text)
            .eq(other.criteria.iter().map(|it| &it.text))
    }

    /// Whether its own text lists its criteria, and `markdown` lists others.
    fn is_relisted_in(&self, markdown: &str) -> bool {
        let lists_others = |read: Spec| {
            read.criteria[0].text != read.markdown.trim() && !self.is_listed_in(markdown)
        };
        self.is_listed_in(&self.markdown)
            && Self::from_markdown(markdown, true).is_ok_and(lists_others)
    }
}

impl Criterion {
    /// A criterion as a person wrote it, with no id yet. One that starts with `[shell]` needs no
    /// browser.
    pub fn written(story: &str, text: &str, has_page: bool) -> Self {
        let text = text.trim();
        let spellings = ["[shell]", "`[shell]`", "**[shell]**", "\\[shell\\]"];
        let tag = spellings.iter().find(|tag| {
            text.get(..tag.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(tag))
        });
        let text = text[tag.map_or(0, |tag| tag.len())..].trim().to_owned();
        Self {
            id: String::new(),
            story: story.to_owned(),
            text,
            interface: has_page && tag.is_none(),
        }
    }

    /// Its words as the text of a list item: each further line is indented.
    pub fn as_item(&self) -> String {
        let indent = |line: &str| {
            if line.is_empty() || line.starts_with(['\t', ' ']) {
                "\n"
            } else {
                "\n  "
            }
        };
        let mut lines = self.text.trim().lines();
        let first = lines.next().unwrap_or_default().to_owned();
        lines.fold(first, |item, line| item + indent(line) + line)
    }

    /// `C1`, `C2` and so on, without those that are taken.
    pub fn free_ids(taken: &[Criterion]) -> impl Iterator<Item = String> {
        (1..)
            .map(|number| format!("C{number}"))
            .filter(move |id| taken.iter().all(|known| known.id != *id))
    }

    /// Whether an app with these criteria has a page. It has, unless they all say otherwise.
    pub fn need_page(criteria: &[Criterion]) -> bool {
        criteria.is_empty() || criteria.iter().any(|criterion| criterion.interface)
    }
}

impl SpecEdit {
    pub fn apply(&self, spec: Spec) -> Result<Spec, SpecError> {
        let edit = self.clone();
        let markdown = edit.markdown.unwrap_or_else(|| spec.markdown.clone());
        if markdown.trim().is_empty() || markdown.len() > MAX_SPEC_BYTES {
            return Err(SpecError(format!(
                "the spec must hold some text, and at most {} KiB",
                MAX_SPEC_BYTES >> 10
            )));
        }
        let changed = edit.criteria.filter(|criteria| *criteria != spec.criteria);
        if changed.is_none() && spec.is_relisted_in(&markdown) {
            let advice = "the list in the spec's text was changed, but not the criteria, which are what gets judged";
            return Err(SpecError(format!("{advice}; change them too")));
        }
        let criteria = changed.map_or(Ok(spec.criteria), check_criteria)?;
        let mut sprints = edit.sprints.unwrap_or(spec.sprints);
        if criteria.is_empty() || !sprints.is_empty() {
            // Tracks follow the criteria: they lose those that were struck, and the last takes
            // those that are new.
            let owned = |id: &String| sprints.iter().any(|sprint| sprint.criteria.contains(id));
            let new: Vec<String> = criteria
                .iter()
                .map(|c| c.id.clone())
                .filter(|id| !owned(id))
                .collect();
            for sprint in &mut sprints {
                sprint
                    .criteria
                    .retain(|id| criteria.iter().any(|c| c.id == *id));
            }
            if let Some(last) = sprints.last_mut() {
                last.criteria.extend(new);
            }
            sprints = number_sprints(sprints, "s", &criteria)?;
        }
        Ok(Spec {
            title: headline(&edit.title.unwrap_or(spec.title), 120),
            markdown,
            criteria,
            sprints,
            retire: edit.retire.unwrap_or(spec.retire),
        })
    }
}

/// Numbers the criteria that have no id, and refuses a list that could not be judged.
pub fn check_criteria(mut criteria: Vec<Criterion>) -> Result<Vec<Criterion>, SpecError> {
    if !(1..=MAX_CRITERIA).contains(&criteria.len()) {
        return Err(SpecError(format!(
            "there must be 1 to {MAX_CRITERIA} criteria, not {}",
            criteria.len()
        )));
    }
    let mut seen = BTreeSet::new();
    for (index, criterion) in criteria.iter_mut().enumerate() {
        if criterion.id.is_empty() {
            criterion.id = format!("C{}", index + 1);
        }
        let id = headline(&criterion.id, 40);
        if criterion.id.len() > 32
            || !criterion
                .id
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        {
            return Err(SpecError(format!(
                "criterion id `{id}` must be up to 32 letters, digits or -_."
            )));
        }
        if criterion.text.trim().is_empty() {
            return Err(SpecError(format!("criterion {id} has no text")));
        }
        if !seen.insert(criterion.id.clone()) {
            return Err(SpecError(format!("two criteria have the id {id}")));
        }
    }
    Ok(criteria)
}

/// Renames the sprints `{prefix}1`, `{prefix}2` and so on, since step names are made from them.
/// Refuses a dependency on a later sprint, and so any cycle, and a division that loses one of
/// `criteria`.
pub fn number_sprints(
    sprints: Vec<Sprint>,
    prefix: &str,
    criteria: &[Criterion],
) -> Result<Vec<Sprint>, SpecError> {
    if !(1..=MAX_SPRINTS).contains(&sprints.len()) {
        return Err(SpecError(format!(
            "there must be 1 to {MAX_SPRINTS} parts, not {}",
            sprints.len()
        )));
    }
    let assigned: Vec<&String> = sprints.iter().flat_map(|sprint| &sprint.criteria).collect();
    if let Some(unknown) = assigned
        .iter()
        .find(|id| !criteria.iter().any(|criterion| criterion.id == ***id))
    {
        return Err(SpecError(format!("there is no criterion {unknown}")));
    }
    if let Some(lost) = criteria
        .iter()
        .find(|criterion| assigned.iter().filter(|id| ***id == criterion.id).count() != 1)
    {
        return Err(SpecError(format!(
            "criterion {} must belong to exactly one part",
            lost.id
        )));
    }
    let given: Vec<String> = sprints.iter().map(|sprint| sprint.id.clone()).collect();
    let renumber = |(index, sprint): (usize, Sprint)| {
        if given[..index].contains(&sprint.id) {
            return Err(SpecError(format!("two parts have the id {}", sprint.id)));
        }
        let earlier = |id: &String| match given[..index].iter().position(|given| given == id) {
            Some(position) => Ok(format!("{prefix}{}", position + 1)),
            None => Err(SpecError(format!(
                "{} depends on {id}, which is not listed before it",
                sprint.id
            ))),
        };
        let depends_on = sprint
            .depends_on
            .iter()
            .map(earlier)
            .collect::<Result<_, _>>()?;
        Ok(Sprint {
            id: format!("{prefix}{}", index + 1),
            depends_on,
            ..sprint
        })
    };
    sprints.into_iter().enumerate().map(renumber).collect()
}

fn yes() -> bool {
    true
}
