//! What a run takes over from the runs that made its app.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    App, Check, Contract, Criterion, Job, JobError, LastDelivery, Progress, Spec, Verdict, Version,
    text::{excerpt, headline},
};

/// Every role reads these two, so they must not grow with the app's age.
const OVERVIEW_BYTES: usize = 12 << 10;
const CHANGES_TOLD: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heritage {
    /// Those that are in force. A mended defect is one of them, and an open one is among the checks.
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    /// The ids of the criteria that a failed run left unmet.
    pub open: Vec<String>,
    /// What has been retired since the last version.
    pub retired: Vec<Retired>,
    /// Every id that the app has ever had.
    pub used_ids: BTreeSet<String>,
    /// The app's first spec, and the requests of its latest changes.
    pub overview: String,
    pub changes: Vec<String>,
    /// The last version, on whose data a change is tried.
    pub previous: Option<Version>,
    /// Whether the code is a failed run's.
    pub follows_failure: bool,
    pub retried: Option<Retried>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered: Option<LastDelivery>,
}

/// Where a failed run stood, for its retry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retried {
    pub base: Option<App>,
    pub spec: Option<Spec>,
    pub contracts: BTreeMap<String, Contract>,
    pub verdict: Option<Verdict>,
}

/// A plan's wish to end one of the app's criteria.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retirement {
    pub id: String,
    /// Why the request makes it wrong.
    pub reason: String,
}

/// A criterion that the app no longer has to meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retired {
    pub criterion: Criterion,
    pub reason: String,
}

impl Heritage {
    /// What an ended run hands on. `self` is what that run took over, and it `is_version` if it
    /// passed or ended unverified.
    pub fn after(mut self, job: &Job, progress: &Progress, is_version: bool) -> Self {
        // An evaluation's spec is its own, and a plan that nobody approved binds nobody.
        let has_built = !progress.rounds.is_empty() || progress.head != progress.base;
        if job.approve_spec && !has_built || !job.mode.builds() && !self.overview.is_empty() {
            return self;
        }
        self.follows_failure = !is_version && job.mode.builds();
        let criteria = progress.promises();
        let is_promised = |id: &String| criteria.iter().any(|it| it.id == *id);
        let as_promised = |check: &Check| Check {
            defect: check.defect && !is_promised(&check.criterion),
            ..check.clone()
        };
        let checks: Vec<Check> = progress.checks.iter().map(as_promised).collect();
        let judged = progress
            .rounds
            .iter()
            .flat_map(|round| round.verdict.all_results());
        let ids = judged
            .map(|it| &it.criterion)
            .chain(&criteria)
            .map(|it| it.id.clone());
        self.used_ids.extend(ids);

        let told = progress
            .spec
            .as_ref()
            .map_or(&job.prompt, |spec| &spec.markdown);
        if self.overview.is_empty() {
            self.overview.clone_from(told);
        } else if !job.retry {
            let request = Some(&job.prompt).filter(|it| !it.trim().is_empty());
            self.changes.push(headline(request.unwrap_or(told), 160));
            self.changes
                .drain(..self.changes.len().saturating_sub(CHANGES_TOLD));
        }
        self.overview = excerpt(&self.overview, OVERVIEW_BYTES);

        let results = progress.verdict().map_or(&[][..], |it| &it.results);
        let has_passed = |id: &String| {
            results
                .iter()
                .any(|it| it.criterion.id == *id && it.passed())
        };
        let unmet = criteria
            .iter()
            .map(|it| it.id.clone())
            .filter(|id| !has_passed(id));
        self.open = if is_version {
            Vec::new()
        } else {
            unmet.collect()
        };
        self.retired = if is_version {
            Vec::new()
        } else {
            progress.retired.clone()
        };
        if let Some(app) = progress.head.clone().filter(|_| is_version) {
            self.previous = Some(Version {
                app,
                checks: checks.clone(),
            });
        }
        Self {
            criteria,
            checks,
            retried: None,
            ..self
        }
    }

    /// The app's story in a few kilobytes.
    pub fn account(&self) -> Option<String> {
        let overview = Some(&self.overview).filter(|it| !it.is_empty())?;
        let mut text = format!("The app was built to this spec:\n\n{overview}");
        if !self.changes.is_empty() {
            text += "\n\nLater changes outrank it. The latest were asked for in these words:\n";
            text.extend(self.changes.iter().map(|change| format!("\n- {change}")));
        }
        Some(text)
    }

    /// Refuses a job that retires what the app does not have.
    pub fn check_retirements(&self, job: &Job) -> Result<(), JobError> {
        match job.retire.iter().find(|id| self.find(id).is_none()) {
            Some(id) => Err(JobError(format!(
                "retire: the app has no criterion `{}` in force; its last verdict lists their ids",
                headline(id, 40)
            ))),
            None => Ok(()),
        }
    }

    /// What stays in force once the job, and then its plan, have retired what they name.
    pub(crate) fn without(&self, job: &Job, planned: &[Retirement]) -> Self {
        let by_job = |id: &String| Retirement {
            id: id.clone(),
            reason: "The job retires it.".into(),
        };
        let mut kept = self.clone();
        for Retirement { id, reason } in job.retire.iter().map(by_job).chain(planned.to_vec()) {
            kept.retired.extend(
                kept.find(&id)
                    .map(|criterion| Retired { criterion, reason }),
            );
            kept.criteria.retain(|it| it.id != id);
            kept.checks.retain(|it| it.criterion != id);
        }
        kept
    }

    /// `spec`, with ids that the app has never had. A criterion that it has already stays that one.
    pub(crate) fn numbered(&self, mut spec: Spec) -> Spec {
        let known = |new: &Criterion| {
            self.criteria
                .iter()
                .find(|old| old.text == new.text && old.story == new.story)
        };
        let clashes = |it: &Criterion| known(it).is_none() && self.used_ids.contains(&it.id);
        let renumbers = spec.criteria.iter().any(clashes);
        let mut number = self.last_number();
        let mut ids = BTreeMap::new();
        for criterion in &mut spec.criteria {
            let given = criterion.id.clone();
            match known(criterion).filter(|old| ids.values().all(|id| *id != old.id)) {
                Some(old) => *criterion = old.clone(),
                None if renumbers || self.used_ids.contains(&given) => {
                    number += 1;
                    criterion.id = format!("C{number}");
                }
                None => {}
            }
            ids.insert(given, criterion.id.clone());
        }
        for id in spec
            .sprints
            .iter_mut()
            .flat_map(|sprint| &mut sprint.criteria)
        {
            *id = ids.get(id).unwrap_or(id).clone();
        }
        spec
    }

    /// `id`, with a suffix if the app has had it.
    pub(crate) fn unused(&self, id: String) -> String {
        let mut suffixed = (2..).map(|number| format!("{id}-{number}"));
        match self.used_ids.contains(&id) {
            true => suffixed
                .find(|it| !self.used_ids.contains(it))
                .unwrap_or_default(),
            false => id.clone(),
        }
    }

    /// The highest number among the app's ids, such as 12 for `C12`.
    pub fn last_number(&self) -> u64 {
        let number = |id: &String| id.strip_prefix('C')?.parse::<u32>().ok();
        self.used_ids
            .iter()
            .filter_map(number)
            .max()
            .map_or(0, u64::from)
    }

    /// A criterion or an open defect.
    fn find(&self, id: &str) -> Option<Criterion> {
        let defect = || {
            self.checks
                .iter()
                .find(|it| it.defect && it.criterion == id)
        };
        let criterion = self.criteria.iter().find(|it| it.id == id).cloned();
        criterion.or_else(|| defect().map(Check::subject))
    }
}

impl Retried {
    pub fn of(progress: &Progress) -> Self {
        Self {
            base: progress.base.clone(),
            spec: progress.spec.clone(),
            contracts: progress.contracts.clone(),
            verdict: progress.verdict().filter(|it| !it.passed).cloned(),
        }
    }
}

impl Retired {
    /// One line for a verdict.
    pub fn words(&self) -> String {
        let doing = headline(&self.criterion.parts().0, 200);
        format!("{} ({doing}): {}", self.criterion.id, self.reason)
    }
}
