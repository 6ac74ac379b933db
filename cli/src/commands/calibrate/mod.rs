//! Measures the evaluator on apps with known defects and on their clean twins.

mod plan;
mod report;

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use triyoke_domain::{Job, Mode, Usd};
use triyoke_tuning::calibration::{Case, Half, read_set, shipped_set};

use self::{
    plan::{Details, Plan},
    report::CalibrationReport,
};
use crate::{
    context::Context,
    exit::{CommandError, Result},
    input,
    job_flags::JobFlags,
    series::{Member, Series},
    terminal::note,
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
    /// How many apps are judged or replayed at once, each by one evaluator at most
    #[arg(long, value_name = "N", default_value = "4")]
    max_parallel: NonZeroUsize,
    /// Give an earlier calibration's name, with the same other flags, to go on with it or see its report again [default: a new one]
    #[arg(long)]
    name: Option<String>,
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
        let plan = Plan::new(&cases, job);
        let mut members = plan.evaluations().await?;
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
            members.len()
        ));
        // A model that came from the settings is named too, so that one calibration never mixes
        // two.
        for member in &mut members {
            member.submission.job.model = Some(model.clone());
        }

        let parallel = self.max_parallel.get();
        let mut details = carry_out(&mut series, members, parallel).await?;
        let replays = plan.replays(&details).await?;
        details.extend(carry_out(&mut series, replays, parallel).await?);
        let report = CalibrationReport::of(name, &model, &plan, &details);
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

async fn carry_out(series: &mut Series, members: Vec<Member>, parallel: usize) -> Result<Details> {
    let names: Vec<String> = members.iter().map(|it| it.name.clone()).collect();
    let details = series.carry_out(members, parallel).await?;
    Ok(names.into_iter().zip(details).collect())
}
