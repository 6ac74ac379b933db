//! The runs of a calibration: first those with an evaluator, and then replays of their checks.

use triyoke_domain::{Check, Job, Progress, RunId, Verdict};
use triyoke_git::bundle_files;
use triyoke_runs::{RunDetail, Submission};
use triyoke_tuning::calibration::{
    Case, Files, Hunt, Judged, Lot, Reported, Version, defect_checks, green_checks,
};

use crate::{
    exit::{CommandError, Result},
    series::Member,
};

/// Each run that was asked for, by its name in the series. None if it never started.
pub type Details = Vec<(String, Option<RunDetail>)>;

pub struct Plan<'a> {
    cases: &'a [Case],
    /// With the names of their runs.
    lots: Vec<(String, Lot<'a>)>,
    /// What all the jobs with an evaluator have in common.
    job: Job,
}

impl<'a> Plan<'a> {
    pub fn new(cases: &'a [Case], job: Job) -> Self {
        let named =
            |(number, lot): (usize, Lot<'a>)| (format!("{}/withheld-{number}", lot.case.name), lot);
        let lots = cases.iter().flat_map(|case| (1..).zip(case.lots()));
        Self {
            cases,
            lots: lots.map(named).collect(),
            job,
        }
    }

    /// A seeded app's job differs from its twin's only in the commit, so nothing in it can tell the
    /// evaluator which it is.
    pub async fn evaluations(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for (case, version) in self.versions() {
            let job = Job {
                spec: Some(case.spec.markdown.clone()),
                ..self.job.clone()
            };
            members.push(member(given(case, version), job, case.files(version)).await?);
        }
        for (name, lot) in &self.lots {
            let job = Job {
                spec: Some(lot.case.withheld_spec()),
                fail_on_defects: true,
                ..self.job.clone()
            };
            members.push(member(name.clone(), job, &lot.files).await?);
        }
        Ok(members)
    }

    /// The replays for those evaluations that have a verdict.
    pub async fn replays(&self, details: &Details) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for case in self.cases {
            let Some((twin, verdict)) = judged(details, &given(case, Version::Twin)) else {
                continue;
            };
            let checks = green_checks(&twin.checks, verdict);
            let job = self.replay(case.spec.markdown.clone(), checks);
            members.push(member(twin_checks(case), job, case.files(Version::Seeded)).await?);
        }
        for (name, lot) in &self.lots {
            let checks = judged(details, name).map(|(run, _)| defect_checks(&run.checks));
            let Some(checks) = checks.filter(|checks| !checks.is_empty()) else {
                continue;
            };
            let job = self.replay(lot.case.withheld_spec(), checks);
            members.push(member(on_twin(name), job.clone(), lot.case.files(Version::Twin)).await?);
            for (place, (_, alone)) in lot.defects.iter().enumerate() {
                members.push(member(on_defect(name, place), job.clone(), alone).await?);
            }
        }
        Ok(members)
    }

    /// What came of the runs with the criteria given.
    pub fn with_criteria(&self, details: &'a Details) -> Vec<Judged<'a>> {
        let app = |(case, version)| app(details, &given(case, version), case, version);
        self.versions().map(app).collect()
    }

    /// What came of the twins' checks on the seeded apps.
    pub fn with_twin_checks(&self, details: &'a Details) -> Vec<Judged<'a>> {
        let app = |case| app(details, &twin_checks(case), case, Version::Seeded);
        self.cases.iter().map(app).collect()
    }

    /// What came of the runs with the criteria withheld.
    pub fn hunts(&'a self, details: &'a Details) -> Vec<Hunt<'a>> {
        let hunt = |(name, lot): &'a (String, Lot)| Hunt {
            lot,
            run: run(details, name),
            verdict: verdict(details, name),
            on_twin: verdict(details, &on_twin(name)),
            on_each: (0..lot.defects.len())
                .map(|place| verdict(details, &on_defect(name, place)))
                .collect(),
        };
        self.lots.iter().map(hunt).collect()
    }

    /// The defects that any evaluator reported with no red check.
    pub fn without_red_check(&self, details: &Details) -> Vec<Reported> {
        let with_criteria = self.versions().map(|(case, it)| (given(case, it), case));
        let withheld = self.lots.iter().map(|(name, lot)| (name.clone(), lot.case));
        let unproven = |(name, case): (String, &Case)| {
            let (run, verdict) = run(details, &name).zip(verdict(details, &name))?;
            Some(Reported::without_red_check(&case.name, run, verdict))
        };
        let all = with_criteria.chain(withheld);
        all.filter_map(unproven).flatten().collect()
    }

    fn versions(&self) -> impl Iterator<Item = (&'a Case, Version)> {
        let cases = self.cases.iter();
        cases.flat_map(|case| Version::BOTH.map(|version| (case, version)))
    }

    fn replay(&self, spec: String, checks: Vec<Check>) -> Job {
        Job {
            mode: self.job.mode,
            repo: self.job.repo.clone(),
            spec: Some(spec),
            checks,
            replay_only: true,
            ..Job::default()
        }
    }
}

fn given(case: &Case, version: Version) -> String {
    format!("{}/{}", case.name, version.as_str())
}

fn twin_checks(case: &Case) -> String {
    format!("{}/twin/replay-on-seeded", case.name)
}

fn on_twin(hunt: &str) -> String {
    format!("{hunt}/replay-on-twin")
}

fn on_defect(hunt: &str, place: usize) -> String {
    format!("{hunt}/replay-on-defect-{}", place + 1)
}

async fn member(name: String, job: Job, files: &Files) -> Result<Member> {
    let (commit, bundle) = bundle_files(files).await?;
    let job = Job {
        git_ref: Some(commit.clone()),
        ..job
    };
    job.validate()
        .map_err(|error| CommandError::from(error).at(&name))?;
    let submission = Submission {
        local_repo: Some((commit, bundle)),
        ..job.into()
    };
    Ok(Member { name, submission })
}

fn detail<'a>(details: &'a Details, name: &str) -> Option<&'a RunDetail> {
    let (_, detail) = details.iter().find(|(known, _)| known == name)?;
    detail.as_ref()
}

fn run<'a>(details: &'a Details, name: &str) -> Option<&'a RunId> {
    Some(&detail(details, name)?.run.id)
}

fn verdict<'a>(details: &'a Details, name: &str) -> Option<&'a Verdict> {
    detail(details, name)?.artifacts.verdict()
}

/// What a run produced, once it has a verdict on an app that started.
fn judged<'a>(details: &'a Details, name: &str) -> Option<(&'a Progress, &'a Verdict)> {
    let verdict = verdict(details, name).filter(|it| it.blocker.is_none())?;
    Some((&detail(details, name)?.artifacts, verdict))
}

fn app<'a>(details: &'a Details, name: &str, case: &'a Case, version: Version) -> Judged<'a> {
    Judged {
        case,
        version,
        run: run(details, name),
        verdict: verdict(details, name),
    }
}
