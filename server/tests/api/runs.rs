use std::collections::HashSet;

use futures::{TryStreamExt, future::try_join_all};
use triyoke_client::{ErrorKind, RunService};
use triyoke_domain::{EventKind, Job, Mode, Origin, PauseKind, RunId, SpecEdit, Status};
use triyoke_runs::{Filter, NewCaps, Runs, Submission};
use triyoke_samples::play;
use triyoke_server::{Grant, Hooks};
use triyoke_testbed::RedisServer;

use crate::site::{OPERATOR, Plan, Site, header, refused};

fn keyed(prompt: &str, key: &str) -> Submission {
    Submission {
        origin: Origin {
            idempotency_key: Some(key.to_owned()),
            ..Origin::default()
        },
        ..Job::new(prompt).into()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_simultaneous_submissions_with_one_key_make_one_run_on_sqlite() {
    race(&[Site::start().await]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_simultaneous_submissions_with_one_key_make_one_run_across_replicas_on_redis() {
    let redis = RedisServer::start().await;
    race(&[Site::on(&redis).await, Site::on(&redis).await]).await;
}

async fn race(sites: &[Site]) {
    let clients: Vec<_> = sites.iter().map(|site| site.client(OPERATOR)).collect();
    let submissions = clients
        .iter()
        .cycle()
        .take(50)
        .map(|client| client.submit(keyed("A timer", "order-1")));
    let answers = try_join_all(submissions).await.unwrap();
    assert_eq!(answers.iter().filter(|answer| answer.created).count(), 1);
    assert_eq!(
        answers
            .iter()
            .map(|answer| &answer.id)
            .collect::<HashSet<_>>()
            .len(),
        1
    );
    assert_eq!(
        (
            sites[0].stored_runs().await,
            clients[0].demand().await.unwrap().planner
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn a_key_belongs_to_one_job_of_one_tenant() {
    let site = Site::start().await;
    let operator = site.client(OPERATOR);
    let tenant = site.client(&site.token(Grant::tenant("acme")).await);
    operator.submit(keyed("A timer", "注文")).await.unwrap();
    assert_eq!(
        operator
            .submit(keyed("A clock", "注文"))
            .await
            .unwrap_err()
            .kind,
        ErrorKind::KeyReused
    );
    assert!(
        tenant
            .submit(keyed("A clock", "注文"))
            .await
            .unwrap()
            .created
    );
}

#[tokio::test]
async fn a_job_saved_with_a_bom_and_crlf_starts_a_run_in_the_submitters_trace() {
    let site = Site::start().await;
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    for (sent, kept) in [(trace, true), ("not a trace", false)] {
        let request = site
            .post("/v1/runs")
            .header("traceparent", sent)
            .body("\u{feff}{\r\n\"prompt\": \"メモ帳\"\r\n}\r\n");
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 201);
        let id: RunId = header(&response, "location")
            .strip_prefix("/v1/runs/")
            .unwrap()
            .parse()
            .unwrap();
        let run = site.runs.run(&id).await.unwrap();
        let joined = run.origin.traceparent.unwrap();
        assert_eq!((run.title.as_str(), joined == sent), ("メモ帳", kept));
        assert!(triyoke_domain::Origin::is_traceparent(&joined));
    }
}

#[tokio::test]
async fn the_job_hook_sees_the_default_model_and_its_refusal_leaves_nothing() {
    let hooks = Hooks::default().check_job(|job, _| async move {
        Err(format!("no key for {}", job.into_job().model.unwrap()))
    });
    let site = Plan {
        hooks,
        ..Plan::default()
    }
    .start()
    .await;
    let detail = refused(
        site.post("/v1/runs").json(&Job::new("A timer")),
        ErrorKind::Refused,
    )
    .await;
    assert_eq!(
        (detail.as_str(), site.stored_runs().await),
        ("no key for anthropic/claude-opus-5-5", 0)
    );
}

#[tokio::test]
async fn a_run_is_controlled_alike_over_http_and_on_the_store() {
    let site = Site::start().await;
    assert_eq!(
        live_a_life(&site.client(OPERATOR), &site.runs).await,
        live_a_life(&site.runs, &site.runs).await
    );
}

/// Returns the statuses that the run went through.
async fn live_a_life(service: &dyn RunService, runs: &Runs) -> Vec<Status> {
    let id = service
        .submit(
            Job {
                approve_spec: true,
                ..Job::new("A notes app")
            }
            .into(),
        )
        .await
        .unwrap()
        .id;
    let paused = service.pause(&id, Some("lunch")).await.unwrap();
    assert_eq!(
        (paused.status, paused.reason.as_deref()),
        (Status::Paused, Some("lunch"))
    );
    assert_eq!(
        service.delete(&id).await.unwrap_err().kind,
        ErrorKind::WrongStatus
    );
    let cap = |usd| NewCaps {
        max_usd: Some(usd),
        ..NewCaps::default()
    };
    assert_eq!(
        service.resume(&id, cap(f64::NAN)).await.unwrap_err().kind,
        ErrorKind::Refused
    );
    assert_eq!(service.resume(&id, cap(80.0)).await.unwrap().max_usd, 80.0);
    service.steer(&id, "Make it blue").await.unwrap();
    assert_eq!(runs.steering(&id, 0).await.unwrap(), ["Make it blue"]);

    play(runs, &id).await;
    assert_eq!(
        service.view(&id).await.unwrap().paused_for,
        Some(PauseKind::Approval)
    );
    service
        .approve(
            &id,
            &SpecEdit {
                title: Some("Blue notes".to_owned()),
                ..SpecEdit::default()
            },
        )
        .await
        .unwrap();
    play(runs, &id).await;
    let detail = service.detail(&id).await.unwrap();
    assert_eq!(detail, runs.detail(&id).await.unwrap());
    assert_eq!(
        (
            detail.run.status,
            detail.artifacts.spec.unwrap().title.as_str()
        ),
        (Status::Passed, "Blue notes")
    );
    assert_eq!(
        service.cancel(&id).await.unwrap_err().kind,
        ErrorKind::WrongStatus
    );

    let next = service
        .submit(
            Job {
                continues: Some(id.clone()),
                ..Job::new("Add search")
            }
            .into(),
        )
        .await
        .unwrap()
        .id;
    assert_eq!(
        runs.job_record(&next)
            .await
            .unwrap()
            .seed
            .map(|seed| seed.app),
        detail.artifacts.head
    );
    assert_eq!(
        service.cancel(&next).await.unwrap().status,
        Status::Cancelled
    );
    let events: Vec<_> = service.follow(&id, 0).try_collect().await.unwrap();
    service.delete(&id).await.unwrap();
    assert_eq!(
        service.view(&id).await.unwrap_err().kind,
        ErrorKind::NotFound
    );
    assert_eq!(
        service.follow(&id, 0).try_next().await.unwrap_err().kind,
        ErrorKind::NotFound
    );
    let status = |kind| {
        if let EventKind::Status { status, .. } = kind {
            Some(status)
        } else {
            None
        }
    };
    events
        .into_iter()
        .filter_map(|(_, event)| status(event.kind))
        .collect()
}

#[tokio::test]
async fn a_filtered_list_comes_in_pages_with_each_run_once() {
    let site = Site::start().await;
    let client = site.client(OPERATOR);
    let mut filter = Filter {
        status: Some(Status::Queued),
        mode: Some(Mode::Solo),
        ..Filter::default()
    };
    filter.labels.extend(
        [("team", "a=b&c ü"), ("tier", "")].map(|(key, value)| (key.to_owned(), value.to_owned())),
    );
    let mut wanted = HashSet::new();
    for number in 0..20 {
        let mut job = Job {
            mode: Mode::Solo,
            labels: filter.labels.clone(),
            ..Job::new("A timer")
        };
        match number % 4 {
            1 => job.mode = Mode::Design,
            2 => drop(job.labels.remove("tier")),
            _ => {}
        }
        let id = client.submit(job.into()).await.unwrap().id;
        match number % 4 {
            0 => wanted.extend([id]),
            3 => drop(client.cancel(&id).await.unwrap()),
            _ => {}
        }
    }
    let mut page = client.list(&filter, None, 2).await.unwrap();
    let mut listed = page.runs;
    while let Some(cursor) = page.next {
        page = client.list(&filter, Some(&cursor), 2).await.unwrap();
        listed.extend(page.runs);
    }
    assert_eq!(
        (listed.len(), listed.into_iter().map(|run| run.id).collect()),
        (5, wanted)
    );
}
