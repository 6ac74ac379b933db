//! Turns a job into a run.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use triyoke_domain::{
    AdmittedJob, App, Budget, Caps, Commit, Job, JobError, Launch, Origin, Progress, Run, RunId,
    job::MAX_SPEC_BYTES, text::excerpt,
};
use triyoke_store::{Blob, Version, Write};

use crate::{Result, Runs, RunsError, edit::Edit, format, keys, now};

const MAX_KEY_BYTES: usize = 255;

/// A commit's id, and a git bundle that holds it.
pub type BundledCommit = (String, Bytes);

#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub job: Job,
    pub origin: Origin,
    /// For a `repo` on the submitter's own disk.
    pub local_repo: Option<BundledCommit>,
}

/// A submission whose job has been admitted. Only [`Runs::admit`] makes one.
#[derive(Clone, Debug)]
pub struct Admission {
    job: AdmittedJob,
    origin: Origin,
    /// Of the job as it was sent.
    digest: String,
    /// As in [`Submission`]. It may be added now, so that no repository is bundled for a job that is refused.
    pub local_repo: Option<BundledCommit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Submitted {
    pub id: RunId,
    /// False if the idempotency key had started this run before.
    pub created: bool,
}

/// What was asked for, as admitted. Only `resume` changes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: Job,
    pub seed: Option<Seed>,
    /// The run holds someone's own code, so its sandboxes reach only the hosts that the operator lists.
    pub confidential: bool,
    /// By step, the length that its transcript had when a person asked for a fresh conversation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped_histories: BTreeMap<String, u64>,
    /// Of the job as it was sent, to tell a repeated submission from a reused key.
    digest: String,
}

/// An app that came with the job, so that no worker has to clone it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    pub app: App,
    /// The specs of the runs that made it, oldest first.
    pub guidance: Option<String>,
}

impl From<Job> for Submission {
    fn from(job: Job) -> Self {
        Self {
            job,
            ..Self::default()
        }
    }
}

impl Admission {
    pub fn job(&self) -> &AdmittedJob {
        &self.job
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}

impl Runs {
    /// [`Runs::admit`] and then [`Runs::create`], for a caller with nothing to check in between.
    pub async fn submit(&self, submission: Submission) -> Result<Submitted> {
        self.create(self.admit(submission).await?).await
    }

    /// Fills in what the job inherits and the operator's defaults, and holds it to the policy. It stores nothing.
    pub async fn admit(&self, submission: Submission) -> Result<Admission> {
        let Submission {
            job,
            origin,
            local_repo,
        } = submission;
        let digest = blake3::hash(&format::encode(&job)).to_string();
        let whole = self.with_inherited(job, &origin.tenant).await?;
        let job = self.policy.admit(whole)?;
        Ok(Admission {
            job,
            origin,
            digest,
            local_repo,
        })
    }

    /// Stores all of the run or nothing. Submissions with one tenant and key make one run, however they race.
    pub async fn create(&self, admission: Admission) -> Result<Submitted> {
        let Admission {
            job,
            mut origin,
            digest,
            local_repo,
        } = admission;
        let mut job = job.into_job();
        job.prompt = self.mask.apply(job.prompt);
        job.spec = job.spec.map(|spec| self.mask.apply(spec));
        job.prompts
            .values_mut()
            .for_each(|text| self.mask.apply_to(text));
        let id = run_id(&origin)?;
        if origin.idempotency_key.is_some()
            && let Some(earlier) = self.earlier(&id, &digest).await?
        {
            return Ok(earlier);
        }
        self.check_models(&job, &origin.tenant)?;
        let brought = local_repo
            .as_ref()
            .filter(|_| !self.store.has_bucket())
            .map_or(0, |(_, bundle)| bundle.len());
        if !self.make_room(brought as u64).await? {
            return Err(RunsError::NearlyFull);
        }
        for id in &job.analyzes {
            self.own_run("analyzes", id, &origin.tenant).await?;
        }
        let mut job_record = JobRecord {
            confidential: job.repo.is_some(),
            job,
            seed: None,
            dropped_histories: BTreeMap::new(),
            digest,
        };
        let blobs = self
            .sow(&mut job_record, &origin.tenant, local_repo)
            .await?;
        origin
            .traceparent
            .get_or_insert_with(|| triyoke_telemetry::trace::begin(&id));
        let run = Run::new(
            id.clone(),
            &job_record.job,
            origin.clone(),
            self.policy.tenant(&origin.tenant).max_running,
            now(),
        );
        loop {
            let mut edit = Edit::create(
                self,
                run.clone(),
                Budget::new(Caps::of_job(&job_record.job)),
            );
            edit.put(keys::job_record(&id), &job_record);
            edit.writes.extend(blobs.iter().map(|blob| Write::PutBlob {
                scope: id.to_string(),
                blob: blob.clone(),
            }));
            edit.advance(&job_record.job, &[], &Progress::default())
                .await?;
            if edit.commit().await? {
                return Ok(Submitted { id, created: true });
            }
            if let Some(earlier) = self.earlier(&id, &job_record.digest).await? {
                return Ok(earlier);
            }
        }
    }

    /// The run that the tenant's idempotency key has started, if any.
    pub async fn started_by(&self, origin: &Origin) -> Result<Option<RunId>> {
        let id = run_id(origin)?;
        Ok(self.store.get(&keys::run(&id)).await?.map(|_| id))
    }

    async fn earlier(&self, id: &RunId, digest: &str) -> Result<Option<Submitted>> {
        match self.job_record(id).await {
            Ok(job_record) if job_record.digest == digest => Ok(Some(Submitted {
                id: id.clone(),
                created: false,
            })),
            Ok(_) => Err(RunsError::KeyReused(id.clone())),
            Err(RunsError::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sets the order's seed, and returns the bundles that it names.
    async fn sow(
        &self,
        job_record: &mut JobRecord,
        tenant: &str,
        local_repo: Option<BundledCommit>,
    ) -> Result<Vec<Blob>> {
        if let Some((id, bundle)) = local_repo {
            let bundle = Blob::new(bundle);
            let commit = Commit {
                id,
                bundles: vec![bundle.hash().to_owned()],
            };
            job_record.seed = Some(Seed {
                app: App {
                    commit,
                    launch: Launch::default(),
                },
                guidance: None,
            });
            return Ok(vec![bundle]);
        }
        if job_record
            .job
            .repo
            .as_ref()
            .is_some_and(|repo| !repo.starts_with("https://") && !repo.starts_with("http://"))
        {
            let advice = "repo must be an http(s) URL; only the `triyoke` command can bring a folder from its own disk";
            return Err(JobError(advice.to_owned()).into());
        }
        let Some(earlier) = job_record.job.continues.clone() else {
            return Ok(Vec::new());
        };
        let (app, progress) = self.continuable(&earlier, tenant).await?;
        let mut blobs = Vec::new();
        for hash in &app.commit.bundles {
            blobs.push(Blob::new(self.blob(&earlier, hash).await?));
        }
        let JobRecord {
            confidential, seed, ..
        } = self.job_record(&earlier).await?;
        if !confidential
            && job_record
                .job
                .deliver
                .as_ref()
                .is_some_and(|it| it.pull_request && it.base.is_none())
        {
            let advice = "this app began from a prompt, so a pull request needs deliver.base: a branch that holds it";
            return Err(JobError(advice.to_owned()).into());
        }
        let inherited = seed.and_then(|seed| seed.guidance);
        let verb = if inherited.is_some() {
            "then changed"
        } else {
            "built"
        };
        let spec = progress
            .spec
            .map(|spec| format!("The app was {verb} to this spec:\n\n{}", spec.markdown));
        let guidance = inherited
            .into_iter()
            .chain(spec)
            .reduce(|old, new| excerpt(&format!("{old}\n\n{new}"), MAX_SPEC_BYTES));
        job_record.confidential = confidential;
        job_record.seed = Some(Seed { app, guidance });
        Ok(blobs)
    }

    /// Another tenant's run is refused in the same words as one that is missing. `key` is the job's key that names it.
    async fn own_run(&self, key: &str, id: &RunId, tenant: &str) -> Result<Run> {
        match self.run(id).await {
            Ok(run) if run.origin.tenant == tenant => Ok(run),
            Ok(_) | Err(RunsError::NotFound(_)) => {
                Err(JobError(format!("{key}: run {id} does not exist")).into())
            }
            Err(error) => Err(error),
        }
    }

    async fn continuable(&self, id: &RunId, tenant: &str) -> Result<(App, Progress)> {
        let refusal =
            |problem: &str| RunsError::from(JobError(format!("continues: run {id} {problem}")));
        if !self
            .own_run("continues", id, tenant)
            .await?
            .status
            .is_final()
        {
            return Err(refusal("has not ended; steer it instead"));
        }
        let progress = self.progress(id).await?;
        Ok((
            progress
                .head
                .clone()
                .ok_or_else(|| refusal("built no app"))?,
            progress,
        ))
    }
}

/// A key decides its run's id, so creating the run's record is all the locking that idempotency needs.
fn run_id(origin: &Origin) -> Result<RunId> {
    let id = match &origin.idempotency_key {
        Some(key) if key.is_empty() || key.len() > MAX_KEY_BYTES => {
            return Err(JobError(format!(
                "an idempotency key must have 1 to {MAX_KEY_BYTES} bytes"
            ))
            .into());
        }
        Some(key) => {
            blake3::hash(&format::encode(&(&origin.tenant, key))).to_hex()[..20].to_owned()
        }
        None => Version::new().to_string()[..12].to_owned(),
    };
    Ok(id.parse().expect("hex digits make a run id"))
}
