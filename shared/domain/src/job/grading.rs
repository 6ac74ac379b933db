//! A job's rubric: the built-in ones, and what a job may put in their place.

use std::collections::BTreeSet;

use super::{Job, JobError, Mode};
use crate::{Rubric, RubricLine, text::headline};

/// The name, the weight and the question of each line.
const PRODUCT: [(&str, f64, &str); 4] = [
    (
        "product_depth",
        1.0,
        "Is each feature carried through, so that someone could rely on it, or is it a display with nothing behind it?",
    ),
    (
        "functionality",
        1.0,
        "Does it work for a person who strays from the easy path: wrong input, empty and full states, reloads, repeated actions?",
    ),
    (
        "visual_design",
        1.0,
        "Does it have a deliberate, consistent look, with clear hierarchy and readable contrast, at desktop and phone width?",
    ),
    (
        "code_quality",
        1.0,
        "Could another engineer change it safely: clear structure, handled errors, checked input, tests of the logic that matters?",
    ),
];

const DESIGN: [(&str, f64, &str); 4] = [
    (
        "design_quality",
        3.0,
        "Do colour, type, layout and imagery work together as one identity with a mood of its own?",
    ),
    (
        "originality",
        3.0,
        "Are there decisions that belong to this subject, or only library defaults and the patterns of generated pages?",
    ),
    (
        "craft",
        1.0,
        "Are hierarchy, spacing, colour harmony and contrast sound throughout?",
    ),
    (
        "functionality",
        1.0,
        "Can a visitor see what the page offers and finish its main tasks without guessing?",
    ),
];

impl Rubric {
    /// The job's own rubric, or else its mode's.
    ///
    /// An app with no page is not graded on its looks, and a bare evaluation is graded only if the
    /// job asks.
    pub fn of_job(job: &Job, has_page: bool) -> Self {
        let built_in: &[_] = match job.mode {
            Mode::Design => &DESIGN,
            Mode::Evaluate => &[],
            _ => &PRODUCT,
        };
        let applies = built_in
            .iter()
            .filter(|(name, ..)| has_page || *name != "visual_design");
        let usual = applies.map(|&(name, weight, asks)| RubricLine {
            name: name.to_owned(),
            asks: asks.to_owned(),
            weight,
            threshold: None,
        });
        let mut lines = job.rubric.clone().unwrap_or_else(|| usual.collect());
        for line in &mut lines {
            line.threshold = job
                .thresholds
                .get(&line.name)
                .copied()
                .or(line.threshold)
                .or(job.threshold);
        }
        Self(lines)
    }

    pub(crate) fn check(job: &Job) -> Result<(), JobError> {
        let Rubric(lines) = Self::of_job(job, true);
        let names: BTreeSet<&str> = lines.iter().map(|line| line.name.as_str()).collect();
        let sound = |line: &RubricLine| {
            (1..=60).contains(&line.name.trim().len())
                && (1..=4000).contains(&line.asks.trim().len())
        };
        let thresholds = || lines.iter().map(RubricLine::threshold).chain(job.threshold);
        let problem = if let Some(unknown) = job
            .thresholds
            .keys()
            .find(|name| !names.contains(name.as_str()))
        {
            let known: Vec<_> = names.into_iter().collect();
            format!(
                "thresholds names `{}`, but the rubric's lines are: {}",
                headline(unknown, 60),
                known.join(", ")
            )
        } else if lines.len() > 20 || names.len() < lines.len() || !lines.iter().all(sound) {
            "rubric takes up to 20 lines, each with its own short `name` and a question in `asks`"
                .to_owned()
        } else if !thresholds().all(|threshold| (0.0..=10.0).contains(&threshold)) {
            "a threshold must be from 0 to 10".to_owned()
        } else if !lines
            .iter()
            .all(|line| line.weight > 0.0 && line.weight <= 100.0)
        {
            "a rubric line's weight must be above 0 and at most 100".to_owned()
        } else if lines.is_empty() && job.mode == Mode::Design {
            "mode design needs at least one rubric line".to_owned()
        } else {
            return Ok(());
        };
        Err(JobError(problem))
    }
}
