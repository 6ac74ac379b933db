//! Sums trials up. Only those that were judged enter any figure.

use serde::Serialize;
use triyoke_report::format::{dollars, duration};

use super::{Experiment, Mean, Outcome, Trial};
use crate::statistics::Rate;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub name: String,
    pub variants: Vec<Summary>,
    /// Each variant on each task, task by task.
    pub tasks: Vec<Summary>,
    pub worse: Vec<Regression>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub variant: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub passed: Rate,
    pub criteria: Option<Mean>,
    pub cost_usd: Option<Mean>,
    pub seconds: Option<Mean>,
    pub unfinished: usize,
    pub errors: usize,
}

/// A task on which a variant passed less often than the first, or as often with fewer criteria.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Regression {
    pub task: String,
    pub variant: String,
    /// The intervals of the two pass rates do not meet.
    pub beyond_noise: bool,
    pub description: String,
}

impl Comparison {
    pub const HEADINGS: [&str; 7] = [
        "Variant",
        "Passed",
        "Criteria",
        "Cost",
        "Time",
        "Unfinished",
        "Errors",
    ];

    pub fn new(experiment: &Experiment, trials: Vec<Trial>) -> Self {
        let sum_up = |task: Option<&str>| -> Vec<Summary> {
            experiment
                .variants
                .iter()
                .map(|variant| Summary::of(&variant.name, task, &trials))
                .collect()
        };
        let by_task: Vec<Vec<Summary>> = experiment
            .tasks
            .iter()
            .map(|task| sum_up(Some(&task.name)))
            .collect();
        let first_and_others = by_task
            .iter()
            .filter_map(|summaries| summaries.split_first());
        let worse = first_and_others
            .flat_map(|(first, others)| others.iter().filter_map(|it| it.regression(first)))
            .collect();
        Self {
            name: experiment.name.clone(),
            variants: sum_up(None),
            tasks: by_task.concat(),
            worse,
            trials,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.trials.iter().all(Trial::is_judged)
    }

    /// One line for each trial that is in no figure.
    pub fn left_out(&self) -> Vec<String> {
        let begun = self.trials.iter().filter(|trial| !trial.is_judged());
        let line = |trial: &Trial| {
            let run = trial.grade.as_ref().or(trial.build.as_ref())?;
            let state = if trial.outcome == Outcome::Error {
                "error"
            } else {
                "unfinished"
            };
            let reason = trial
                .reason
                .as_ref()
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            Some(format!(
                "{}, {}, repeat {} (run {run}): {state}{reason}",
                trial.task, trial.variant, trial.repeat
            ))
        };
        begun.filter_map(line).collect()
    }
}

impl Summary {
    /// In the order of [`Comparison::HEADINGS`].
    pub fn cells(&self) -> [String; 7] {
        [
            self.variant.clone(),
            self.passed.to_string(),
            figure(self.criteria, percent),
            figure(self.cost_usd, |usd| dollars(Some(usd))),
            figure(self.seconds, duration),
            self.unfinished.to_string(),
            self.errors.to_string(),
        ]
    }

    fn of(variant: &str, task: Option<&str>, trials: &[Trial]) -> Self {
        let is_own =
            |trial: &&Trial| trial.variant == variant && task.is_none_or(|task| trial.task == task);
        let own: Vec<&Trial> = trials.iter().filter(is_own).collect();
        let count = |outcome| own.iter().filter(|trial| trial.outcome == outcome).count();
        let mean = |measure: fn(&Trial) -> Option<f64>, most| {
            let values: Option<Vec<f64>> = own
                .iter()
                .filter(|it| it.is_judged())
                .map(|it| measure(it))
                .collect();
            Mean::of(&values?, most)
        };
        Self {
            variant: variant.to_owned(),
            task: task.map(str::to_owned),
            passed: Rate::new(
                count(Outcome::Passed),
                count(Outcome::Passed) + count(Outcome::Failed),
            ),
            criteria: mean(|trial| Some(trial.criteria), 1.0),
            cost_usd: mean(|trial| trial.cost_usd, f64::MAX),
            seconds: mean(|trial| Some(trial.seconds), f64::MAX),
            unfinished: count(Outcome::Unfinished),
            errors: count(Outcome::Error),
        }
    }

    fn regression(&self, first: &Summary) -> Option<Regression> {
        // Rounded, so that the order of a sum cannot tell equal shares apart.
        let rank = |it: &Summary| Some((it.passed.rate?, (it.criteria?.mean * 1e6).round()));
        let words = |it: &Summary| {
            let criteria = percent(it.criteria.map_or(0.0, |share| share.mean));
            format!(
                "{} passed {} of {} with {criteria} of the criteria",
                it.variant, it.passed.count, it.passed.of
            )
        };
        let task = self.task.clone()?;
        let beyond_noise = self.passed.interval[1] < first.passed.interval[0];
        let caveat = if beyond_noise { "" } else { " (may be noise)" };
        let description = format!("{task}: {}, and {}{caveat}", words(self), words(first));
        let variant = self.variant.clone();
        (rank(self)? < rank(first)?).then_some(Regression {
            task,
            variant,
            beyond_noise,
            description,
        })
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn figure(mean: Option<Mean>, write: impl Fn(f64) -> String) -> String {
    match mean {
        None => "-".to_owned(),
        Some(Mean {
            mean,
            interval: None,
        }) => format!("{} (no interval)", write(mean)),
        Some(Mean {
            mean,
            interval: Some([low, high]),
        }) => {
            format!("{} ({} to {})", write(mean), write(low), write(high))
        }
    }
}
