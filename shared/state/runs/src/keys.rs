//! Where things are in the store. These names are part of the stored format.

use triyoke_domain::{Role, RunId, StepId};

use crate::Channel;

/// Record: this installation's id, which labels its sandboxes.
pub const INSTALLATION: &str = "installation";
/// Index: paused runs, by when they wake.
pub const SLEEPING: &str = "sleeping";
/// Index: ended runs, by when they ended.
pub const ENDED: &str = "ended";
/// Index: tenants that have had runs waiting under their limit of running runs.
pub const TENANTS_WITH_WAITING_RUNS: &str = "crowded";
/// Index: apps that have jobs waiting, as `TENANT/NAME`.
pub const APPS_WITH_WAITING_RUNS: &str = "awaited-apps";
/// Index: providers that asked for a rest, by when it ends.
pub const RESTING_PROVIDERS: &str = "resting";

pub fn run(id: &RunId) -> String {
    format!("run/{id}")
}

pub fn job_record(id: &RunId) -> String {
    format!("order/{id}")
}

pub fn budget(id: &RunId) -> String {
    format!("budget/{id}")
}

/// Record: until when a worker is known to have been at work on the run. Each renewal of a lease
/// moves it on.
pub fn at_work_until(id: &RunId) -> String {
    format!("at-work/{id}")
}

/// Record: what a run has produced. Format 1 has its rounds here too.
pub fn progress(id: &RunId) -> String {
    format!("progress/{id}")
}

/// Record: the hashes of a run's rounds, in order.
pub fn rounds(id: &RunId) -> String {
    format!("rounds/{id}")
}

pub fn round(id: &RunId, hash: &str) -> String {
    format!("round/{id}/{hash}")
}

/// Record, and a scope of blobs: the packages that a run has downloaded. Both go when it ends.
pub fn downloads(id: &RunId) -> String {
    format!("downloads/{id}")
}

/// A scope of blobs: the files of a run's checkpoints. It goes when all its work is in commits.
pub fn checkpoints(id: &RunId) -> String {
    format!("checkpoints/{id}")
}

/// Record: the name of the history that a run starts from.
pub fn history_of(id: &RunId) -> String {
    format!("history-of/{id}")
}

/// Record: how many runs share a history. Also the scope of its bundles.
pub fn history(name: &str) -> String {
    format!("history/{name}")
}

/// Record: a live step. Its version is the token of the step's lease.
pub fn step(id: &StepId) -> String {
    format!("step/{id}")
}

pub fn results(id: &RunId) -> String {
    format!("results/{id}")
}

pub fn events(id: &RunId) -> String {
    format!("events/{id}")
}

pub fn steering(id: &RunId) -> String {
    format!("steering/{id}")
}

pub fn transcript(id: &StepId) -> String {
    format!("transcript/{id}")
}

/// Log: those who repeated a run's submission and wait for its result.
pub fn reply_addresses(id: &RunId) -> String {
    format!("askers/{id}")
}

/// Log: a run's announcements for one channel. It is deleted whenever all are sent.
pub fn outbox(channel: Channel, id: &RunId) -> String {
    format!("outbox/{channel}/{id}")
}

/// How far an outbox is sent. The record's version is the token of the claim on it.
pub fn outbox_cursor(channel: Channel, id: &RunId) -> String {
    format!("sent/{channel}/{id}")
}

/// Index: runs with announcements for a channel, each by when a courier must look at it.
pub fn due_outboxes(channel: Channel) -> String {
    format!("unsent/{channel}")
}

/// Index: a role's steps that wait or run, each by when the sweep must look at it.
pub fn due(role: Role) -> String {
    format!("due/{role}")
}

/// Index: the tenants that have had steps for a role, in the order of their turns.
pub fn turns(role: Role) -> String {
    format!("turns/{role}")
}

/// Index: a tenant's steps that are ready for a role, oldest first.
pub fn line(role: Role, tenant: &str) -> String {
    format!("line/{role}/{tenant}")
}

/// Index: runs by age, of one tenant or of all, that share a facet such as a status or a label.
pub fn listing(tenant: Option<&str>, facet: &str) -> String {
    match tenant {
        Some(tenant) => format!("runs/{}:{tenant}/{facet}", tenant.len()),
        None => format!("runs/all/{facet}"),
    }
}

/// Counter: the tenant's runs that count as running.
pub fn running_count(tenant: &str) -> String {
    format!("seats/{tenant}")
}

/// Index: the tenant's runs that wait until fewer are running, by age.
pub fn waiting_runs(tenant: &str) -> String {
    format!("standing/{tenant}")
}

/// Counter: the millionths of a dollar that are spent or reserved under a shared cap.
pub fn pool_held(pool: &str) -> String {
    format!("held/{pool}")
}

/// Counter: the part of `pool_held` that is settled.
pub fn pool_spent(pool: &str) -> String {
    format!("spent/{pool}")
}

/// Record: the tenant's previews that are awake, and who holds each.
pub fn previews(tenant: &str) -> String {
    format!("previews/{tenant}")
}

/// Record: a named app.
pub fn app(tenant: &str, name: &str) -> String {
    format!("app/{tenant}/{name}")
}

/// Log: its versions.
pub fn versions(tenant: &str, name: &str) -> String {
    format!("versions/{tenant}/{name}")
}

/// Index: apps as `TENANT/NAME`, of one tenant or of all, by when they last changed.
pub fn apps(tenant: Option<&str>) -> String {
    tenant.map_or("apps".to_owned(), |tenant| format!("apps/{tenant}"))
}
