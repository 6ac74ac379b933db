//! A store as it is after long use.

use futures::{StreamExt, stream};
use triyoke_domain::{Job, Mode, RunId};
use triyoke_runs::Runs;

use crate::{claim, play, play_step, talk};

const AT_ONCE: usize = 64;

/// Adds `count` ended runs with the labels `team=0` to `team=9`, and then one whose step `build-1`
/// has `turns` turns. Returns the id of that one.
pub async fn fill(runs: &Runs, count: usize, turns: usize) -> RunId {
    stream::iter(0..count)
        .for_each_concurrent(AT_ONCE, |number| short_run(runs, number))
        .await;
    let id = runs
        .submit(Job::new("A notes app that took long").into())
        .await
        .unwrap()
        .id;
    play_step(&claim(runs, &id).await.unwrap()).await;
    let build = claim(runs, &id).await.unwrap();
    talk(&build, turns).await;
    play_step(&build).await;
    play(runs, &id).await;
    id
}

/// One in twenty passes, one in twenty is `solo`, and the rest are cancelled, which is the quickest
/// to make.
async fn short_run(runs: &Runs, number: usize) {
    let mut job = Job::new(format!("Notes app number {number}"));
    job.labels
        .insert("team".to_owned(), (number / 20 % 10).to_string());
    job.mode = if number % 20 == 1 {
        Mode::Solo
    } else {
        Mode::Continuous
    };
    let id = runs.submit(job.into()).await.unwrap().id;
    if number % 20 < 2 {
        play(runs, &id).await
    } else {
        runs.cancel(&id).await.unwrap()
    }
}
