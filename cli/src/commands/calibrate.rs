//! Measures the evaluator on apps with known defects and on their clean twins.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use serde::Serialize;
use triyoke_domain::{
    Job, Mode, Usd,
    text::{counted, headline},
};
use triyoke_git::bundle_files;
use triyoke_report::format;
use triyoke_runs::{RunDetail, RunView, Submission};
use triyoke_tuning::calibration::{
    Calibration, Case, Half, Judged, Observation, Version, read_set, shipped_set,
};

use crate::{
    context::Context,
    describe::paragraphs,
    exit::{CommandError, Exit, Result},
    input,
    job_flags::JobFlags,
    series::{Member, Series},
    terminal::{note, table},
};

#[derive(Args)]
pub struct Calibrate {
    /// A folder of cases of your own, in place of the built-in set
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// tune or held-out [default: both]
    #[arg(long)]
    half: Option<Half>,
    /// Only this case; repeat it for more
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// The evaluator's model [default: anthropic/claude-opus-5-5]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Replace a prompt, such as evaluator or corrections; repeat it for more
    #[arg(long = "prompt-file", value_name = "NAME=FILE", value_parser = input::pair)]
    prompt_files: Vec<(String, String)>,
    /// One cap in dollars for all the runs together [default: the last under this --name, or 50]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_usd: Option<f64>,
    /// How many apps are judged at once, each by one evaluator
    #[arg(long, value_name = "N", default_value = "4")]
    max_parallel: NonZeroUsize,
    /// Give an earlier calibration's name, with the same other flags, to go on with it or see its report again [default: a new one]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Serialize)]
struct CalibrationReport<'a> {
    name: &'a str,
    model: &'a str,
    /// Whether every run has ended.
    complete: bool,
    cost_usd: Option<f64>,
    #[serde(flatten)]
    calibration: Calibration,
    runs: Vec<&'a RunView>,
}

impl Calibrate {
    pub async fn execute(self, context: Context) -> Result {
        let cases = self.cases()?;
        let flags = JobFlags {
            model: self.model,
            prompt_files: self.prompt_files,
            ..JobFlags::default()
        };
        let job = Job {
            mode: Mode::Evaluate,
            max_parallel: Some(1),
            repo: Some("app".into()),
            ..flags.job()?
        };
        let apps: Vec<_> = cases
            .iter()
            .flat_map(|case| Version::BOTH.map(|version| (case, version)))
            .collect();
        let mut members = Vec::new();
        for (case, version) in &apps {
            members.push(member(&job, case, *version).await?);
        }
        let mut series = Series::open(&context, "calibration", self.name, self.max_usd).await?;
        let sample = series
            .runs()
            .policy()
            .admit(members[0].submission.job.clone())?;
        series.prepare(&sample).await?;
        let model = sample.into_job().model.unwrap_or_default();
        let name = &series.name.clone();
        let cap = Usd::from_dollars(series.max_usd);
        note(format!(
            "Calibration {name}: {} apps, model {model}, cap {cap} in all. Ctrl-C pauses it.",
            apps.len()
        ));
        // A model that came from the settings is named too, so that one calibration never mixes
        // two.
        for member in &mut members {
            member.submission.job.model = Some(model.clone());
        }

        let details = series.carry_out(members, self.max_parallel.get()).await?;
        let report = CalibrationReport::of(name, &model, &apps, &details);
        context.answer(&report, || report.text())?;
        Ok(report.exit())
    }

    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = self
            .cases
            .as_deref()
            .map_or_else(|| Ok(shipped_set()), read_set)
            .map_err(CommandError::refused)?;
        if let Some(unknown) = self
            .only
            .iter()
            .find(|name| cases.iter().all(|case| case.name != **name))
        {
            let names: Vec<&str> = cases.iter().map(|case| &*case.name).collect();
            return Err(CommandError::refused(format!(
                "there is no case {unknown}; the set has {}",
                names.join(", ")
            )));
        }
        cases.retain(|case| self.half.is_none_or(|half| half == case.half));
        cases.retain(|case| self.only.is_empty() || self.only.contains(&case.name));
        if cases.is_empty() {
            Err(CommandError::refused(
                "no such case is in that half; leave --half out",
            ))
        } else {
            Ok(cases)
        }
    }
}

/// A seeded app's job differs from its twin's only in the commit, so nothing in it can tell the
/// evaluator which it is.
async fn member(job: &Job, case: &Case, version: Version) -> Result<Member> {
    let (commit, bundle) = bundle_files(case.files(version)).await?;
    let job = Job {
        spec: Some(case.spec.markdown.clone()),
        git_ref: Some(commit.clone()),
        ..job.clone()
    };
    job.validate()
        .map_err(|error| CommandError::from(error).at(&case.name))?;
    let submission = Submission {
        local_repo: Some((commit, bundle)),
        ..job.into()
    };
    Ok(Member {
        name: format!("{}/{}", case.name, version.as_str()),
        submission,
    })
}

impl<'a> CalibrationReport<'a> {
    fn of(
        name: &'a str,
        model: &'a str,
        apps: &[(&Case, Version)],
        details: &'a [Option<RunDetail>],
    ) -> Self {
        let judged = apps
            .iter()
            .zip(details)
            .map(|(&(case, version), detail)| Judged {
                case,
                version,
                run: detail.as_ref().map(|detail| &detail.run.id),
                verdict: detail
                    .as_ref()
                    .and_then(|detail| detail.artifacts.verdict()),
            });
        let calibration = Calibration::of(&judged.collect::<Vec<_>>());
        let runs: Vec<&RunView> = details.iter().flatten().map(|detail| &detail.run).collect();
        let complete = runs.iter().filter(|run| run.status.is_final()).count() == apps.len();
        Self {
            name,
            model,
            complete,
            cost_usd: runs.iter().map(|run| run.cost_usd).sum(),
            calibration,
            runs,
        }
    }

    /// Misses and false alarms are the measurement, and no failure of the command.
    fn exit(&self) -> Exit {
        if self
            .runs
            .iter()
            .any(|run| Exit::from(run.status) == Exit::Error)
        {
            return Exit::Error;
        }
        if self.calibration.unjudged.is_empty() {
            Exit::Success
        } else {
            Exit::NotPassed
        }
    }

    fn text(&self) -> String {
        let Self {
            name,
            model,
            calibration: found,
            ..
        } = self;
        let defects = found
            .unjudged
            .iter()
            .filter(|seen| seen.defect.is_some())
            .count();
        let unjudged = format!(
            "{defects} with a defect, {} sound; in no rate",
            found.unjudged.len() - defects
        );
        let mut rows = vec![[
            "Missed, of the defects judged".to_owned(),
            found.missed.to_string(),
        ]];
        rows.extend(
            found
                .missed_by_kind
                .iter()
                .map(|(kind, rate)| [format!("  {kind}"), rate.to_string()]),
        );
        rows.extend([
            [
                "False alarms, of the sound criteria judged".to_owned(),
                found.false_alarms.to_string(),
            ],
            [
                "  in the twins alone".to_owned(),
                found.false_alarms_in_twins.to_string(),
            ],
            [
                "Criteria not judged, or with no evidence".to_owned(),
                unjudged,
            ],
        ]);
        let runs = counted(self.runs.len(), "run");
        let cost = format::dollars(self.cost_usd);
        let advice = format!(
            "To go on, repeat the command with --name {name}, and a higher --max-usd if that ran out."
        );
        paragraphs([
            list("Missed", &found.misses),
            list("False alarms", &found.alarms),
            format!(
                "Calibration {name}: {model}, {runs}, {cost}. In brackets are 95% Wilson intervals."
            ),
            table(&rows),
            if self.complete { String::new() } else { advice },
        ])
    }
}

fn list(heading: &str, observations: &[Observation]) -> String {
    let entry = |seen: &Observation| {
        let Observation {
            case, criterion, ..
        } = seen;
        let version = seen.version.as_str();
        let run = seen.run.as_ref().map_or("", |run| run.as_str());
        let defect = seen
            .defect
            .as_ref()
            .map(|what| format!("\n    defect: {what}"))
            .unwrap_or_default();
        let text = headline(&seen.text, 400);
        let said = headline(&seen.note, 2000);
        format!(
            "\n✗ {case}/{version} {criterion} (run {run}): {text}{defect}\n    evaluator: {said}"
        )
    };
    let entries: String = observations.iter().map(entry).collect();
    if entries.is_empty() {
        entries
    } else {
        format!("{heading}:{entries}")
    }
}
