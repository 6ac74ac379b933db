//! Turns a job into a run.

use std::collections::BTreeMap;

use bytes::Bytes;
use triyoke_domain::{
    AdmittedJob, App, Budget, Caps, Commit, Job, JobError, Launch, Origin, Progress, Run, RunId,
    Spec, job::MAX_SPEC_BYTES, text::excerpt,
};
use triyoke_store::{Blob, Version, Write};

use crate::{JobRecord, Result, Runs, RunsError, Seed, edit::Edit, format, keys, now};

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

/// What a new run starts from.
struct StartingPoint {
    seed: Option<Seed>,
    /// The bundles that the seed names.
    bundles: Vec<Blob>,
    confidential: bool,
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
        let (attachments, mut blobs) = self.gather(job.take_attachments()).await?;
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
        let StartingPoint {
            seed,
            bundles,
            confidential,
        } = self
            .starting_point(&job, &origin.tenant, local_repo)
            .await?;
        blobs.extend(bundles);
        let job_record = JobRecord {
            job,
            seed,
            attachments,
            confidential,
            dropped_histories: BTreeMap::new(),
            digest,
        };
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

    /// The app that the job's run starts from, unless it starts from nothing or from a repository's
    /// URL.
    async fn starting_point(
        &self,
        job: &Job,
        tenant: &str,
        local_repo: Option<BundledCommit>,
    ) -> Result<StartingPoint> {
        if let Some(local_repo) = local_repo {
            return Ok(StartingPoint::of_local_repo(job, local_repo));
        }
        let is_url = |repo: &String| repo.starts_with("https://") || repo.starts_with("http://");
        if !job.repo.as_ref().is_none_or(is_url) {
            let advice = "repo must be an http(s) URL; only the `triyoke` command can bring a folder from its own disk";
            return Err(JobError(advice.to_owned()).into());
        }
        match &job.continues {
            Some(earlier) => self.after_run(earlier, job, tenant).await,
            None => Ok(StartingPoint {
                seed: None,
                bundles: Vec::new(),
                confidential: job.repo.is_some(),
            }),
        }
    }

    /// The app that the `earlier` run delivered, for the `job` that continues it.
    async fn after_run(&self, earlier: &RunId, job: &Job, tenant: &str) -> Result<StartingPoint> {
        let (mut app, progress) = self.continuable(earlier, tenant).await?;
        let mut bundles = Vec::new();
        for hash in &app.commit.bundles {
            bundles.push(Blob::new(self.blob(earlier, hash).await?));
        }
        let JobRecord {
            job: earlier_job,
            confidential,
            seed,
            ..
        } = self.job_record(earlier).await?;
        if job.folder() != earlier_job.folder() {
            app.launch = Launch::default();
        }
        let lacks_base = job
            .deliver
            .as_ref()
            .is_some_and(|deliver| deliver.pull_request && deliver.base.is_none());
        if !confidential && lacks_base {
            let advice = "this app began from a prompt, so a pull request needs deliver.base: a branch that holds it";
            return Err(JobError(advice.to_owned()).into());
        }
        let guidance = guidance(seed.and_then(|seed| seed.guidance), progress.spec);
        Ok(StartingPoint {
            seed: Some(Seed { app, guidance }),
            bundles,
            confidential,
        })
    }

    /// The tenant's run that the job's `key` names. Another tenant's is refused in the same words
    /// as a missing one.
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

impl StartingPoint {
    fn of_local_repo(job: &Job, (id, bundle): BundledCommit) -> Self {
        let bundle = Blob::new(bundle);
        let commit = Commit {
            id,
            bundles: vec![bundle.hash().to_owned()],
        };
        let app = App {
            commit,
            launch: Launch::default(),
        };
        Self {
            seed: Some(Seed {
                app,
                guidance: None,
            }),
            bundles: vec![bundle],
            confidential: job.repo.is_some(),
        }
    }
}

/// The specs of the runs that made an app: those that the last run `inherited`, and then its own.
fn guidance(inherited: Option<String>, spec: Option<Spec>) -> Option<String> {
    let Some(Spec { markdown, .. }) = spec else {
        return inherited;
    };
    Some(match inherited {
        None => format!("The app was built to this spec:\n\n{markdown}"),
        Some(older) => {
            let all = format!("{older}\n\nThe app was then changed to this spec:\n\n{markdown}");
            excerpt(&all, MAX_SPEC_BYTES)
        }
    })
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
