//! What a new run starts from: code, and the criteria and checks that come with it.

use triyoke_domain::{
    App, BlobHash, Commit, Delivery, Heritage, Job, JobError, LastDelivery, Launch, Progress,
    Retried, Run, RunId, Target,
};
use triyoke_store::{Blob, Write};

use crate::{BundledCommit, JobRecord, Result, Runs, RunsError, Seed, edit::Edit, history::Share};

/// What a new run must store to have its start.
#[derive(Default)]
pub(crate) struct Start {
    history: Option<Share>,
    /// Its attachments, or a commit that its repository may lack.
    own: Vec<Blob>,
}

/// An ended run that another starts from.
struct Earlier {
    run: Run,
    record: JobRecord,
    progress: Progress,
}

impl Runs {
    /// Fills in `record`'s start, unless that is nothing or a repository's URL. Returns what
    /// it names.
    pub(crate) async fn find_start(
        &self,
        record: &mut JobRecord,
        tenant: &str,
        local_repo: Option<BundledCommit>,
    ) -> Result<Start> {
        record.confidential = record.job.repo.is_some();
        if let Some((id, bundle)) = local_repo {
            let bundle = Blob::new(bundle);
            let commit = Commit {
                id,
                bundles: vec![bundle.hash().to_owned()],
            };
            record.seed = Some(Seed {
                app: App {
                    commit,
                    launch: Launch::default(),
                },
                guidance: None,
            });
            return Ok(Start::of_repository(vec![bundle]));
        }
        let is_url = |repo: &String| repo.starts_with("https://") || repo.starts_with("http://");
        if !record.job.repo.as_ref().is_none_or(is_url) {
            let advice = "repo must be an http(s) URL; only the `triyoke` command can bring a folder from its own disk";
            return Err(JobError(advice.to_owned()).into());
        }
        let start = match record.job.continues.clone() {
            Some(earlier) => self.go_on_from(&earlier, record, tenant).await?,
            None => Start::default(),
        };
        Ok(match record.job.repo {
            Some(_) => Start {
                own: start.own,
                ..Start::of_repository(Vec::new())
            },
            None => start,
        })
    }

    /// Gives `record` the criteria of the run `id`, and its code too unless the job brings a
    /// repository. The earlier run can then be deleted.
    pub(crate) async fn go_on_from(
        &self,
        id: &RunId,
        record: &mut JobRecord,
        tenant: &str,
    ) -> Result<Start> {
        let earlier = self.ended_run(id, tenant).await?;
        let job = &record.job;
        let heritage = earlier.heritage(job)?;
        heritage.check_retirements(job)?;
        let unpushed = heritage.delivered.iter().flat_map(|it| &it.unpushed);
        let unpushed = unpushed.flat_map(|it| it.bundles.clone()).collect();
        record.heritage = Some(Box::new(heritage));
        if job.repo.is_some() {
            let own = self.copies(id, unpushed).await?;
            return Ok(Start { history: None, own });
        }
        let mut app = earlier
            .progress
            .head
            .ok_or_else(|| refusal(id, "built no app"))?;
        if job.folder() != earlier.record.job.folder() {
            app.launch = Launch::default();
        }
        let lacks_base = job
            .deliver
            .as_ref()
            .is_some_and(|it| it.pull_request && it.base.is_none());
        if !earlier.record.confidential && lacks_base {
            let advice = "this app began from a prompt, so a pull request needs deliver.base: a branch that holds it";
            return Err(JobError(advice.to_owned()).into());
        }
        let mut hashes = app.commit.bundles.clone();
        let previous = record.heritage.iter().flat_map(|it| &it.previous);
        hashes.extend(previous.flat_map(|it| it.app.commit.bundles.clone()));
        let mut attachments = Vec::new();
        if job.retry {
            for file in &earlier.record.attachments {
                attachments.push(Blob::new(self.blob(id, &file.blob).await?));
            }
            record.attachments = earlier.record.attachments;
            record.job.attachments = earlier.record.job.attachments;
        }
        record.confidential = earlier.record.confidential;
        record.seed = Some(Seed {
            app,
            guidance: None,
        });
        hashes.sort();
        hashes.dedup();
        Ok(Start {
            history: Some(self.share_in(id, &hashes).await?),
            own: attachments,
        })
    }

    async fn copies(&self, id: &RunId, hashes: Vec<BlobHash>) -> Result<Vec<Blob>> {
        let mut blobs = Vec::new();
        for hash in hashes {
            blobs.push(Blob::new(self.blob(id, &hash).await?));
        }
        Ok(blobs)
    }

    /// The tenant's run that the job's `key` names. Another tenant's is refused in the same words
    /// as a missing one.
    pub(crate) async fn own_run(&self, key: &str, id: &RunId, tenant: &str) -> Result<Run> {
        match self.run(id).await {
            Ok(run) if run.origin.tenant == tenant => Ok(run),
            Ok(_) | Err(RunsError::NotFound(_)) => {
                Err(JobError(format!("{key}: run {id} does not exist")).into())
            }
            Err(error) => Err(error),
        }
    }

    async fn ended_run(&self, id: &RunId, tenant: &str) -> Result<Earlier> {
        let run = self.own_run("continues", id, tenant).await?;
        if !run.status.is_final() {
            return Err(refusal(id, "has not ended; steer it instead"));
        }
        let (record, progress) = tokio::try_join!(self.job_record(id), self.progress(id))?;
        Ok(Earlier {
            run,
            record,
            progress,
        })
    }
}

impl Start {
    /// With no bundles if a worker is to clone it.
    fn of_repository(bundles: Vec<Blob>) -> Self {
        Self {
            history: Some(Share { of: None, bundles }),
            own: Vec::new(),
        }
    }
}

impl Edit<'_> {
    pub(crate) async fn store_start(&mut self, start: &Start) -> Result<()> {
        let scope = self.run.id.to_string();
        self.writes
            .extend(start.own.iter().map(|blob| Write::PutBlob {
                scope: scope.clone(),
                blob: blob.clone(),
            }));
        match &start.history {
            Some(share) => self.take_share(share).await,
            None => Ok(()),
        }
    }
}

impl Earlier {
    /// What it hands on to `job`.
    fn heritage(&self, job: &Job) -> Result<Heritage> {
        let Self {
            run,
            record,
            progress,
        } = self;
        let old_specs = record.seed.as_ref().and_then(|seed| seed.guidance.clone());
        let own = record.heritage.as_deref().cloned();
        let mut own = own.unwrap_or_else(|| Heritage {
            overview: old_specs.unwrap_or_default(),
            ..Heritage::default()
        });
        // A run on a repository upgraded its branch, and has only that branch's history.
        if let (Some(previous), Some(base), Some(_)) =
            (&mut own.previous, &progress.base, &record.job.repo)
        {
            previous.app = base.clone();
        }
        let mut heritage = own.after(&record.job, progress, run.status.makes_version());
        let inherited = heritage.delivered.take().map(|it| LastDelivery {
            unpushed: None,
            ..it
        });
        // A run that failed before its delivery has still chosen a base, which its retry must merge.
        let chosen = || {
            Some(LastDelivery {
                run: run.id.clone(),
                remote: record.job.delivery_remote()?.to_owned(),
                target: Some(progress.target.clone()?),
                unpushed: None,
            })
        };
        heritage.delivered = self.own_delivery(job).or(inherited).or_else(chosen);
        if job.retry {
            if run.status.makes_version() {
                return Err(refusal(
                    &run.id,
                    "has not failed, so there is nothing to retry",
                ));
            }
            if progress.rounds.is_empty() && progress.head == progress.base {
                return Err(refusal(
                    &run.id,
                    "built nothing to retry; submit its job again",
                ));
            }
            heritage.follows_failure = record
                .heritage
                .as_ref()
                .is_some_and(|it| it.follows_failure);
            heritage.retried = Some(Retried::of(progress));
        }
        Ok(heritage)
    }

    /// Its delivery, if it has one, as `job` needs to know it.
    fn own_delivery(&self, job: &Job) -> Option<LastDelivery> {
        let delivery = self.run.delivery.as_ref()?;
        let earlier = &self.record.job;
        let branch = match delivery {
            Delivery::Delivered { branch, .. } => Some(branch.clone()),
            _ => earlier.deliver.as_ref()?.branch.clone(),
        };
        let named = branch.map(|branch| Target { branch, base: None });
        // The next job of an app begins at once, and its clone may come before this push.
        let may_lack_it = job.repo.is_some() && job.deliver.is_some() && !delivery.is_delivered();
        let head = self.progress.head.as_ref().filter(|_| may_lack_it);
        Some(LastDelivery {
            run: self.run.id.clone(),
            remote: earlier.delivery_remote()?.to_owned(),
            target: self.progress.target.clone().or(named),
            unpushed: head.map(|app| app.commit.clone()),
        })
    }
}

fn refusal(id: &RunId, problem: &str) -> RunsError {
    JobError(format!("continues: run {id} {problem}")).into()
}
