//! A verdict in the order and the words in which every view shows it.

use crate::{
    BlobHash, Colour, Criterion, CriterionResult, OutcomeCount, Replay, ReplayedStep, Standing,
    StepResult, Verdict, text::counted,
};

const BY_EYE: &str = "judged by eye";

/// Results that are shown under one heading.
pub struct Section<'a> {
    pub title: &'static str,
    pub results: Vec<&'a CriterionResult>,
}

/// Neighbouring steps of a check, and the one picture that their assertions took.
pub struct Scene<'a> {
    /// The number, from 1, of its first step.
    pub first: usize,
    pub steps: &'a [ReplayedStep],
    pub picture: Option<&'a BlobHash>,
}

/// The step at which a check stopped.
pub struct Mismatch<'a> {
    pub step: usize,
    pub expected: String,
    pub found: &'a str,
}

impl Verdict {
    /// Its criteria and defects, with what is wrong first. No section is empty.
    pub fn sections(&self) -> Vec<Section<'_>> {
        let criteria = |title, standings: &[Standing]| {
            let results = self.results.iter();
            let fitting = results.filter(|it| standings.contains(&it.standing));
            Section {
                title,
                results: fitting.collect(),
            }
        };
        let mut sections = vec![
            criteria("Failed criteria", &[Standing::Failed]),
            criteria(
                "Criteria that are not proven",
                &[Standing::Unsupported, Standing::Missing],
            ),
            criteria("Passed criteria", &[Standing::Passed]),
        ];
        let mended = self.defects.iter().filter(|it| it.passed());
        let defects = Section {
            title: "Defects that no criterion named",
            results: self.open_defects().chain(mended).collect(),
        };
        let has_open = self.open_defects().next().is_some();
        sections.insert(if has_open { 1 } else { sections.len() }, defects);
        sections.retain(|section| !section.results.is_empty());
        sections
    }

    /// What it rests on, in a sentence or two. None if it has no criteria.
    pub fn basis(&self) -> Option<String> {
        let basis = self.outcomes.map_or_else(
            || {
                "This verdict rests on an evaluator's word and the evidence that it cited. \
                 It was given before every pass needed a check."
                    .to_owned()
            },
            OutcomeCount::words,
        );
        (!self.results.is_empty()).then_some(basis)
    }

    /// Such as `passed` for a criterion, and `open` or `mended` for a defect.
    pub fn standing_of(&self, result: &CriterionResult) -> &'static str {
        let id = &result.criterion.id;
        let is_defect = self.defects.iter().any(|it| it.criterion.id == *id);
        match result.standing {
            Standing::Passed if is_defect => "mended",
            Standing::Failed if is_defect => "open",
            standing => standing.as_str(),
        }
    }

    /// The picture that stands for the app.
    pub fn cover(&self) -> Option<&BlobHash> {
        let cited = self.results.iter().flat_map(CriterionResult::pictures);
        self.screenshots.iter().chain(cited).next()
    }
}

impl OutcomeCount {
    fn words(self) -> String {
        let were = |count: usize| match count {
            0 => "none was".to_owned(),
            1 => "1 was".to_owned(),
            _ => format!("{count} were"),
        };
        let shown = format!(
            "Of {}, {} asserted and {} {BY_EYE}.",
            counted(self.total, "outcome"),
            were(self.asserted),
            were(self.by_eye)
        );
        match self.total.saturating_sub(self.asserted + self.by_eye) {
            0 => shown,
            1 => format!("{shown} 1 is not proven."),
            rest => format!("{shown} {rest} are not proven."),
        }
    }
}

impl Criterion {
    /// Its words, and the outcomes that they list. One that is its own outcome lists none.
    pub fn listed(&self) -> (String, Vec<String>) {
        let (words, mut outcomes) = self.parts();
        outcomes.retain(|outcome| *outcome != self.text);
        (words, outcomes)
    }
}

impl CriterionResult {
    /// Its checks, with those that are not green first.
    pub fn checks(&self) -> Vec<&Replay> {
        let mut replays: Vec<_> = self.replays.iter().collect();
        replays.sort_by_key(|replay| replay.is_green());
        replays
    }

    /// Its pictures, with those of its failed steps first.
    pub fn pictures(&self) -> impl Iterator<Item = &BlobHash> {
        let steps = || self.replays.iter().flat_map(|replay| &replay.steps);
        let failed = steps().filter(|step| step.result == StepResult::Failed);
        let taken = failed.chain(steps()).filter_map(|it| it.picture.as_ref());
        taken.chain(self.evidence.iter().flat_map(|it| &it.screenshots))
    }

    /// How the outcome with this number fared. None if there is no check to say.
    pub fn fate_of(&self, outcome: usize) -> Option<&'static str> {
        let steps: Vec<_> = self.steps_showing(outcome).collect();
        let any = |result| steps.iter().any(|step| step.result == result);
        let is_sound = |it: &Replay| matches!(it.colour, Colour::Green | Colour::Red);
        let look = steps.iter().find_map(|step| self.eye_on(step));
        let fate = match look {
            _ if !self.replays.iter().all(is_sound) => "not shown",
            _ if any(StepResult::Failed) => "failed",
            _ if !any(StepResult::Done) => "not shown",
            Some(look) => look,
            None if self.passed() => "asserted",
            None => "held",
        };
        (!self.replays.is_empty()).then_some(fate)
    }

    /// What is to be said beside a step: which outcomes it shows, and how it went unless plainly
    /// well. `listed` is how many outcomes the criterion lists.
    pub fn remarks_on(&self, step: &ReplayedStep, listed: usize) -> Vec<String> {
        let shown = step.shows.iter().filter(|_| listed > 0);
        let outcomes = shown.map(|number| format!("outcome {number}"));
        let result = match step.result {
            StepResult::Done => self.eye_on(step),
            StepResult::Failed => Some("failed"),
            StepResult::NotRun => Some("not run"),
        };
        outcomes.chain(result.map(str::to_owned)).collect()
    }

    /// For a look, whether an evaluator has judged it. A failure with no red check is an eye's too.
    fn eye_on(&self, step: &ReplayedStep) -> Option<&'static str> {
        let is_judged = match self.standing {
            Standing::Passed => true,
            Standing::Failed => self.replays.iter().all(Replay::is_green),
            Standing::Unsupported | Standing::Missing => false,
        };
        step.by_eye
            .then_some(if is_judged { BY_EYE } else { "not judged" })
    }
}

impl Replay {
    /// Such as `Red check, 4 steps`.
    pub fn caption(&self) -> String {
        let colour = match self.colour {
            Colour::Green => "Green",
            Colour::Red => "Red",
            Colour::Flaky => "Flaky",
            Colour::Refused => "Refused",
        };
        format!("{colour} check, {}", counted(self.steps.len(), "step"))
    }

    /// Its steps, cut after each picture that the next picture does not repeat.
    pub fn scenes(&self) -> Vec<Scene<'_>> {
        let mut ends: Vec<(usize, Option<&BlobHash>)> = Vec::new();
        for (end, step) in (1..).zip(&self.steps) {
            let picture = step.picture.as_ref();
            if picture.is_some() || end == self.steps.len() {
                ends.pop_if(|(_, last)| *last == picture);
                ends.push((end, picture));
            }
        }
        let mut start = 0;
        let scene = |(end, picture)| {
            let start = std::mem::replace(&mut start, end);
            Scene {
                first: start + 1,
                steps: &self.steps[start..end],
                picture,
            }
        };
        ends.into_iter().map(scene).collect()
    }

    pub fn mismatch(&self) -> Option<Mismatch<'_>> {
        let (number, step) = self.failed_step()?;
        let expected = match step.words.strip_prefix("Expect ") {
            Some(expected) => expected.to_owned(),
            None => format!("this step to work: {}", step.words),
        };
        Some(Mismatch {
            step: number,
            expected,
            found: step.found.as_deref().unwrap_or_default(),
        })
    }
}

impl<'a> Scene<'a> {
    /// Its steps, each with its number in the check.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &'a ReplayedStep)> {
        (self.first..).zip(self.steps)
    }

    pub fn last(&self) -> usize {
        self.first + self.steps.len() - 1
    }
}
