//! Goes on with a run, under the terms that a person has changed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::{Caps, Job, JobError, RunId, Usd, job::check_usd};
use triyoke_store::Require;

use crate::{JobRecord, Result, Runs, edit::Edit, keys};

/// What changes when a run goes on. Caps are for the whole run, counted from its start. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewCaps {
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub max_time: Option<Duration>,
    /// `PROVIDER/NAME` of the model that every role uses from now on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Drops the history of each unfinished step, which keeps its task, its files and what it has recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
}

impl Runs {
    /// Ends a pause, and applies what is `new`.
    pub async fn resume(&self, id: &RunId, new: NewCaps) -> Result<()> {
        new.max_usd.map(check_usd).transpose()?;
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            edit.run.resume(edit.now)?;
            let budget = edit.budget().await?;
            budget.caps = new.over(budget.caps);
            self.policy.check_caps(&budget.caps)?;
            if new.model.is_some() || new.fresh {
                edit.revise_job_record(&new).await?;
            }
            Ok(edit)
        })
        .await
    }

    /// The run's job with the models and the caps that it would have after [`Runs::resume`].
    pub async fn job_on_resume(&self, id: &RunId, new: &NewCaps) -> Result<Job> {
        let (JobRecord { mut job, .. }, budget) =
            tokio::try_join!(self.job_record(id), self.budget(id))?;
        if let Some(model) = &new.model {
            self.give_model(&mut job, model)?;
        }
        Ok(under_caps(job, new.over(budget.caps)))
    }

    /// Gives every role the model, if the policy allows it. Fallbacks stay.
    fn give_model(&self, job: &mut Job, model: &str) -> Result<(), JobError> {
        self.policy.admit(Job {
            model: Some(model.to_owned()),
            ..Job::new("Any job")
        })?;
        job.model = Some(model.to_owned());
        for role in [&mut job.planner, &mut job.generator, &mut job.evaluator] {
            role.model = None;
        }
        Ok(())
    }
}

impl NewCaps {
    fn over(&self, caps: Caps) -> Caps {
        Caps {
            usd: self.max_usd.map_or(caps.usd, Usd::from_dollars),
            tokens: self.max_tokens.or(caps.tokens),
            time: self.max_time.or(caps.time),
        }
    }
}

impl Edit<'_> {
    async fn revise_job_record(&mut self, new: &NewCaps) -> Result<()> {
        let key = keys::job_record(&self.run.id);
        let (mut job_record, version): (JobRecord, _) = self.of_run(keys::job_record).await?;
        if let Some(model) = &new.model {
            self.runs.give_model(&mut job_record.job, model)?;
            let caps = self.budget().await?.caps;
            self.runs.check_models(
                &under_caps(job_record.job.clone(), caps),
                &self.run.origin.tenant,
            )?;
            self.run.model = model.clone();
        }
        if new.fresh {
            for name in &self.run.live_steps {
                let length = self.runs.transcript_length(&self.run.id.step(name)).await?;
                job_record.dropped_histories.insert(name.clone(), length);
            }
        }
        self.requires.push(Require::Version {
            key: key.clone(),
            version,
        });
        self.put(key, &job_record);
        self.run.revision += 1;
        Ok(())
    }
}

fn under_caps(job: Job, caps: Caps) -> Job {
    Job {
        max_usd: Some(caps.usd.dollars()),
        max_tokens: caps.tokens,
        max_time: caps.time,
        ..job
    }
}
