//! The apps and the spec of the runs from which the criteria are withheld.

use triyoke_domain::{Spec, proof::MAX_DEFECTS};

use super::{Case, Defect, Files};

/// The most defects in one lot. It leaves a run room to report a fault that nobody seeded.
pub const MAX_LOT: usize = MAX_DEFECTS - 1;
const ONLY_CRITERION: &str = "The first page opens, and is not blank.";

/// The defects that one run is to find.
#[derive(Clone, Debug, PartialEq)]
pub struct Lot<'a> {
    pub case: &'a Case,
    /// The app with all of them.
    pub files: Files,
    /// Each, and the app that has it alone.
    pub defects: Vec<(&'a Defect, Files)>,
}

impl Case {
    /// Deals the defects in turn into as few lots as hold them, so that neighbours in the labels are
    /// apart. A defect that cannot be seeded alone, or beside the rest of its lot, is in none.
    pub fn lots(&self) -> Vec<Lot<'_>> {
        let count = self.defects.len().div_ceil(MAX_LOT);
        let lot = |first| Lot::of(self, self.defects.iter().skip(first).step_by(count));
        (0..count).filter_map(lot).collect()
    }

    /// The spec's title and opening paragraph, with one criterion that any app meets.
    pub fn withheld_spec(&self) -> String {
        let title = &self.spec.title;
        let spec =
            |about: &str| format!("{about}\n\n## Acceptance criteria\n\n- {ONLY_CRITERION}\n");
        let opening = self.opening_paragraph();
        [format!("# {title}\n\n{opening}"), format!("# {title}")]
            .into_iter()
            .map(|about| spec(&about))
            .find(|spec| self.is_withheld_from(spec))
            .unwrap_or_else(|| spec("# An app"))
    }

    fn opening_paragraph(&self) -> String {
        let lines = self.spec.markdown.lines();
        let lines = lines.skip_while(|line| line.trim().is_empty() || line.starts_with("# "));
        let prose = lines.take_while(|line| line.starts_with(char::is_alphabetic));
        prose.collect::<Vec<_>>().join("\n")
    }

    /// A spec with no heading takes its title from its words, and one with no list is a criterion
    /// as a whole.
    fn is_withheld_from(&self, markdown: &str) -> bool {
        let mut first_lines = self
            .spec
            .criteria
            .iter()
            .flat_map(|it| it.text.lines().next());
        !first_lines.any(|line| markdown.contains(line))
            && Spec::from_markdown(markdown, true).is_ok_and(|spec| spec.criteria.len() == 1)
    }
}

impl<'a> Lot<'a> {
    fn of(case: &'a Case, dealt: impl Iterator<Item = &'a Defect>) -> Option<Self> {
        let mut defects: Vec<(&Defect, Files)> = Vec::new();
        let mut files = None;
        for defect in dealt {
            let all: Vec<&Defect> = defects.iter().map(|it| it.0).chain([defect]).collect();
            if let Some((alone, together)) = case.files_with(&[defect]).zip(case.files_with(&all)) {
                defects.push((defect, alone));
                files = Some(together);
            }
        }
        Some(Self {
            case,
            files: files?,
            defects,
        })
    }
}
