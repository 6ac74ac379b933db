//! The service straight on the store, with no limit to one tenant.

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use triyoke_domain::{DEFAULT_TENANT, RunId, SpecEdit, StepId, text::headline};
use triyoke_git::Repository;
use triyoke_runs::{
    AppDetail, AppView, Filter, NewCaps, Page, RunDetail, RunView, Runs, Submission, Submitted,
};

use crate::{
    ErrorKind, Events, Result, RunService, ServiceError,
    wire::{MAX_ENTRIES, TranscriptPage},
};

#[async_trait]
impl RunService for Runs {
    async fn submit(&self, submission: Submission) -> Result<Submitted> {
        Ok(Runs::submit(self, submission).await?)
    }

    async fn list(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Page> {
        Ok(Runs::list(self, filter, cursor, limit).await?)
    }

    async fn view(&self, id: &RunId) -> Result<RunView> {
        Ok(Runs::view(self, id).await?)
    }

    async fn detail(&self, id: &RunId) -> Result<RunDetail> {
        Ok(Runs::detail(self, id).await?)
    }

    fn follow(&self, id: &RunId, from: u64) -> Events {
        Runs::follow(self, id.clone(), from, |run| run.status.is_final())
            .err_into()
            .boxed()
    }

    async fn pause(&self, id: &RunId, reason: Option<&str>) -> Result<RunView> {
        let reason = reason.filter(|reason| !reason.trim().is_empty());
        Runs::pause(self, id, reason.unwrap_or("paused by its owner")).await?;
        RunService::view(self, id).await
    }

    async fn resume(&self, id: &RunId, caps: NewCaps) -> Result<RunView> {
        Runs::resume(self, id, caps).await?;
        RunService::view(self, id).await
    }

    async fn cancel(&self, id: &RunId) -> Result<RunView> {
        Runs::cancel(self, id).await?;
        RunService::view(self, id).await
    }

    async fn deliver(&self, id: &RunId) -> Result<RunView> {
        self.deliver_again(id).await?;
        RunService::view(self, id).await
    }

    async fn steer(&self, id: &RunId, message: &str) -> Result<RunView> {
        Runs::steer(self, id, message).await?;
        RunService::view(self, id).await
    }

    async fn approve(&self, id: &RunId, edit: &SpecEdit) -> Result<RunView> {
        Runs::approve(self, id, edit).await?;
        RunService::view(self, id).await
    }

    async fn delete(&self, id: &RunId) -> Result<()> {
        Ok(Runs::delete(self, id).await?)
    }

    async fn apps(&self, tenant: Option<&str>) -> Result<Vec<AppView>> {
        Ok(Runs::apps(self, tenant).await?)
    }

    async fn app(&self, tenant: Option<&str>, name: &str) -> Result<AppDetail> {
        Ok(Runs::app(self, tenant.unwrap_or(DEFAULT_TENANT), name).await?)
    }

    async fn delete_app(&self, tenant: Option<&str>, name: &str) -> Result<()> {
        Ok(Runs::delete_app(self, tenant.unwrap_or(DEFAULT_TENANT), name).await?)
    }

    async fn blob(&self, id: &RunId, hash: &str) -> Result<Bytes> {
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash && let Some(bytes) = self.find_blob(id, hash).await? {
            return Ok(bytes);
        }
        self.run(id).await?;
        Err(lacks(id, "blob", hash))
    }

    async fn bundle(&self, id: &RunId, round: Option<&str>) -> Result<Bytes> {
        let progress = self.progress(id).await?;
        let app = match round {
            Some(name) => progress
                .app_named(name)
                .ok_or_else(|| lacks(id, "round", name))?,
            None => progress.head.as_ref().ok_or_else(|| {
                ErrorKind::NotFound.because(format!("run {id} has no commit so far"))
            })?,
        };
        let bundles = self.bundles(id, &[&app.commit]).await?;
        let repository = Repository::assemble(&bundles).await?;
        Ok(repository.bundle(&app.commit.id).await?)
    }

    async fn transcript(&self, step: &StepId, from: u64, limit: usize) -> Result<TranscriptPage> {
        let entries = Runs::transcript(self, step, from, limit.clamp(1, MAX_ENTRIES)).await?;
        let total = self.transcript_length(step).await?;
        if total == 0
            && Runs::detail(self, &step.run)
                .await?
                .steps
                .iter()
                .all(|known| known.name != step.name)
        {
            return Err(lacks(&step.run, "step", &step.name));
        }
        let next = Some(from + entries.len() as u64).filter(|&next| next < total);
        Ok(TranscriptPage {
            entries,
            total,
            next,
        })
    }
}

fn lacks(id: &RunId, what: &str, name: &str) -> ServiceError {
    ErrorKind::NotFound.because(format!("run {id} has no {what} `{}`", headline(name, 64)))
}
