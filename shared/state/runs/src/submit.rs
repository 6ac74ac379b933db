//! Turns a job into a run.

use std::collections::BTreeMap;

use bytes::Bytes;
use triyoke_domain::{AdmittedJob, Budget, Caps, Job, JobError, Origin, Progress, Run, RunId};
use triyoke_store::{Version, Write};

use crate::{JobRecord, Result, Runs, RunsError, edit::Edit, format, keys, now};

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
    /// The hash of the job as it was sent.
    digest: String,
    /// As in [`Submission`]. It may be added now, so that no repository is bundled for a job that
    /// is refused.
    pub local_repo: Option<BundledCommit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Submitted {
    pub id: RunId,
    /// False if the idempotency key had started this run before.
    pub created: bool,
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

    /// Fills in what the job inherits and the operator's defaults, and holds it to the policy. It
    /// stores nothing.
    pub async fn admit(&self, submission: Submission) -> Result<Admission> {
        let Submission {
            job,
            origin,
            local_repo,
        } = submission;
        let digest = format::digest(&job);
        let whole = self.with_inherited(job, &origin.tenant).await?;
        let job = self.policy.admit(whole)?;
        Ok(Admission {
            job,
            origin,
            digest,
            local_repo,
        })
    }

    /// Stores a new run, whole or not at all.
    /// Submissions with one tenant and key make one run, however they race.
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
        for text in job.prompts.values_mut() {
            self.mask.apply_to(text);
        }
        let id = run_id(&origin)?;
        if origin.idempotency_key.is_some()
            && let Some(earlier) = self.earlier(&id, &digest).await?
        {
            return Ok(earlier);
        }
        self.check_models(&job, &origin.tenant)?;
        let (attachments, blobs) = self.gather(job.take_attachments()).await?;
        let attached: u64 = attachments.iter().map(|file| file.bytes).sum();
        let bundled = local_repo.as_ref().map_or(0, |(_, bundle)| bundle.len());
        let brought = if self.store.has_bucket() {
            0
        } else {
            attached + bundled as u64
        };
        if !self.make_room(brought).await? {
            return Err(RunsError::NearlyFull);
        }
        for id in &job.analyzes {
            self.own_run("analyzes", id, &origin.tenant).await?;
        }
        let mut job_record = JobRecord {
            job,
            seed: None,
            heritage: None,
            attachments,
            confidential: false,
            dropped_histories: BTreeMap::new(),
            digest,
        };
        let start = self
            .find_start(&mut job_record, &origin.tenant, local_repo)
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
            edit.store_start(&start).await?;
            match &run.app {
                Some(_) => edit.join_app(&job_record.job).await?,
                None => {
                    edit.advance(&job_record.job, &[], &Progress::default())
                        .await?
                }
            }
            if edit.commit().await? {
                // The sweep would see to this too, a moment later.
                if let Some(app) = &run.app
                    && let Err(error) = self
                        .move_line(&origin.tenant, &app.name, |next| *next == id)
                        .await
                {
                    tracing::warn!(run = %id, %error, "cannot start the run now");
                }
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
}

/// The id of a new run.
///
/// An idempotency key decides it, so creating the run's record is all the locking that idempotency
/// needs.
fn run_id(origin: &Origin) -> Result<RunId> {
    let id = match &origin.idempotency_key {
        Some(key) if key.is_empty() || key.len() > MAX_KEY_BYTES => {
            return Err(JobError(format!(
                "an idempotency key must have 1 to {MAX_KEY_BYTES} bytes"
            ))
            .into());
        }
        Some(key) => format::digest(&(&origin.tenant, key))[..20].to_owned(),
        None => Version::new().to_string()[..12].to_owned(),
    };
    Ok(id.parse().expect("hex digits make a run id"))
}
