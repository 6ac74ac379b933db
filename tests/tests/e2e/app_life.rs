//! An app lives through many jobs. The model is scripted, and takes its orders from the prompt.

use triyoke_domain::{Job, RunId, Standing, Status, job::Retry};
use triyoke_runs::RunDetail;
use triyoke_tests::{
    Fleet,
    lists::{change, team},
};

use crate::step_names;

fn standings(run: &RunDetail, round: usize) -> Vec<(&str, Standing)> {
    let results = &run.artifacts.rounds[round].verdict.results;
    let mut all: Vec<_> = results
        .iter()
        .map(|it| (it.criterion.id.as_str(), it.standing))
        .collect();
    all.sort_by_key(|(id, _)| *id);
    all
}

#[tokio::test(flavor = "multi_thread")]
async fn a_regression_fails_its_change_until_a_retry_mends_it_or_a_plan_retires_it() {
    use Standing::{Failed, Passed};
    let fleet = Fleet::start(team).await;
    let first = fleet.run(change("Features: books", 1)).await;
    let breaking = "Features: films\nFirst: rm lists/books\nThen: echo books.txt > lists/books";
    let broken = fleet.run(change(breaking, 1)).await;
    assert_eq!(standings(&broken, 0), [("C1", Failed), ("C2", Passed)]);
    assert!(
        fleet.requests("plan")[1]
            .opening()
            .contains("- C1: Clicking books")
    );
    let app = fleet.runs.app("default", "lists").await.unwrap().app;
    assert_eq!(app.latest.as_ref(), Some(&first.run.id));

    let retried = fleet
        .run(Retry::default().of_run(broken.run.id.clone()))
        .await;
    assert_eq!(
        retried.run.status,
        Status::Passed,
        "{:?}",
        retried.run.reason
    );
    assert_eq!(
        step_names(&retried),
        ["import", "build-1", "replay-1", "upgrade-1"]
    );

    // Only the run of the last version is needed.
    for old in [&first, &broken] {
        fleet.runs.delete(&old.run.id).await.unwrap();
    }
    let refusal = fleet.runs.delete(&retried.run.id).await.unwrap_err();
    assert!(refusal.to_string().contains("last version"), "{refusal}");

    let third = fleet
        .run(change(
            "Features: games\nRetire: C1\nFirst: rm lists/books",
            1,
        ))
        .await;
    assert_eq!(standings(&third, 0), [("C2", Passed), ("C3", Passed)]);
    let retired = &third.artifacts.verdict().unwrap().retired;
    assert_eq!(
        retired[0].words(),
        "C1 (Clicking books shows that it works): Nobody uses it."
    );
    let app = fleet.runs.app("default", "lists").await.unwrap();
    let promised: Vec<&str> = app.criteria.iter().map(|it| it.id.as_str()).collect();
    assert_eq!((app.versions.len(), promised), (3, vec!["C2", "C3"]));

    // To go on from an old version would lose the newest.
    let stale = Job {
        continues: Some(retried.run.id),
        ..Job::new("Features: songs")
    };
    let refusal = fleet.runs.submit(stale.into()).await.unwrap_err();
    assert!(refusal.to_string().contains("lacks what run"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_loses_stored_data_fails_although_every_check_is_green() {
    let fleet = Fleet::start(team).await;
    // The data of `films` is in a file that git tracks.
    fleet
        .run(change("Features: books films\nFirst: touch films.txt", 1))
        .await;
    let moving = "Features: games\nVerify: yes\nFirst: echo novels.txt > lists/books\n\
        Then: echo '[ ! -e books.txt ] || mv books.txt novels.txt' > setup.sh";
    let run = fleet.run(change(moving, 2)).await;

    use Standing::{Failed, Passed};
    assert_eq!(
        standings(&run, 0),
        [("C1", Failed), ("C2", Passed), ("C3", Passed)]
    );
    let results = &run.artifacts.rounds[0].verdict.results;
    let lost = results.iter().find(|it| !it.passed()).unwrap();
    assert!(
        lost.replays[0].is_green() && lost.note.contains("books has 0"),
        "{}",
        lost.note
    );
    assert_eq!(run.run.status, Status::Passed, "{:?}", run.run.reason);
    let verified = |step: &str| {
        fleet
            .requests(step)
            .last()
            .unwrap()
            .last_results()
            .pop()
            .unwrap()
    };
    assert!(
        verified("build-1").contains("kept the data of 1 of 2"),
        "{}",
        verified("build-1")
    );
    assert!(
        verified("build-2").contains("kept the data of 2 of 2"),
        "{}",
        verified("build-2")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_sent_at_once_lose_no_change_and_a_failed_one_blocks_nothing() {
    let fleet = Fleet::start(team).await;
    let solo = |name: &str| Job {
        mode: triyoke_domain::Mode::Solo,
        ..change(&format!("Features: {name}"), 1)
    };
    let names: Vec<String> = (0..10).map(|number| format!("list{number}")).collect();
    let failing = fleet
        .submit(change("Features: lost\nFirst: echo exit 1 > init.sh", 1))
        .await;
    let sending = names.iter().map(|name| fleet.submit(solo(name)));
    let ids: Vec<RunId> = futures::future::join_all(sending).await;
    let waiting = fleet.runs.view(&ids[9]).await.unwrap();
    assert!(
        waiting.live_steps.is_empty()
            && waiting
                .reason
                .unwrap()
                .contains("earlier jobs of app lists")
    );
    for id in &ids {
        assert_eq!(fleet.settled(id).await.run.status, Status::Unverified);
    }
    assert_eq!(fleet.settled(&failing).await.run.status, Status::Failed);

    let app = fleet.runs.app("default", "lists").await.unwrap().app;
    let last = fleet.runs.detail(&app.latest.unwrap()).await.unwrap();
    let lists = std::fs::read_dir(fleet.delivered(&last).await.join("lists")).unwrap();
    let mut found: Vec<String> = lists
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    found.sort();
    assert_eq!((app.version, found), (10, names));
}
