//! Ten changes to one app, sent at once, which take their turns while the faults go on.

use std::collections::BTreeSet;

use futures::future::join_all;
use triyoke_domain::{Job, Mode, Status};
use triyoke_runs::{Filter, RunView};

use crate::{Fleet, plain};

const APP: &str = "shared";
pub(super) const CHANGES: usize = 10;

fn names() -> impl Iterator<Item = String> {
    (0..CHANGES).map(|number| format!("change{number}"))
}

pub(super) async fn publish(fleet: &Fleet) {
    let sending = names().map(async |name| {
        let job = Job {
            app: Some(APP.into()),
            labels: [("job".to_owned(), APP.to_owned())].into(),
            ..plain::job(Mode::Solo, &[&name])
        };
        super::publish(fleet, &name, &job).await;
    });
    join_all(sending).await;
}

async fn runs(fleet: &Fleet) -> Vec<RunView> {
    let filter = Filter {
        labels: [("job".to_owned(), APP.to_owned())].into(),
        ..Filter::default()
    };
    let page = fleet.runs.list(&filter, None, usize::MAX).await;
    page.unwrap().runs
}

pub(super) async fn ended(fleet: &Fleet) -> u64 {
    let runs = runs(fleet).await;
    runs.iter().filter(|run| run.status.is_final()).count() as u64
}

/// The last version must hold each change, whole and once.
pub(super) async fn violation(fleet: &Fleet) -> Option<String> {
    let endings: Vec<Status> = runs(fleet).await.iter().map(|run| run.status).collect();
    if endings != [Status::Unverified; CHANGES] {
        return Some(format!("the changes to one app ended as {endings:?}"));
    }
    let app = fleet.runs.app("default", APP).await.unwrap().app;
    let last = fleet.runs.detail(&app.latest.unwrap()).await.unwrap();
    let features = fleet.delivered(&last).await.join("features");
    let is_whole = |name: &String| {
        std::fs::read_to_string(features.join(name)).is_ok_and(|text| text == plain::BUILT)
    };
    let lost: BTreeSet<String> = names().filter(|name| !is_whole(name)).collect();
    (!lost.is_empty()).then(|| format!("the last version of the app lacks {lost:?}"))
}
