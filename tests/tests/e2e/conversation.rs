//! The agent loop against a model that misbehaves.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use nix::sys::signal::Signal;
use serde_json::json;
use triyoke_domain::{Job, Middleware, PauseKind, Role, Status};
use triyoke_replay::{Answer, Ending};
use triyoke_runs::NewCaps;
use triyoke_testbed::{eventually, git};
use triyoke_tests::{
    Setup,
    roles::{self, bash, submit},
};

use crate::solo;

const QUICK: &str =
    "agent.retry_wait = '10ms'\nmodels.idle_timeout = '3s'\nmodels.ping_timeout = '4s'";

fn done() -> Answer {
    submit(json!({"summary": "Done"}))
}

#[tokio::test(flavor = "multi_thread")]
async fn broken_replies_are_dropped_and_retried_and_no_tool_runs_twice() {
    let attempts = AtomicUsize::new(0);
    let fleet = Setup::generator(QUICK)
        .start(move |request| {
            match (
                request.turn(),
                attempts.fetch_add(1, SeqCst),
                bash("echo ran >> log"),
            ) {
                (0, 0, _) => Answer::overloaded(),
                (0, 1, reply) => reply.interrupted(9, Ending::Overloaded),
                (0, 2, reply) => reply.interrupted(2, Ending::Close),
                (0, 3, reply) => reply.interrupted(3, Ending::Stall),
                (0, 4, reply) => reply.interrupted(3, Ending::Pings),
                (0, _, reply) => reply,
                _ => done(),
            }
        })
        .await;
    let run = fleet.run(solo()).await;
    assert_eq!(run.run.status, Status::Unverified);
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("log")).unwrap(),
        "ran\n"
    );
    assert_eq!(
        (
            fleet.model.request_count(),
            fleet.notices(&run.run.id).await.len()
        ),
        (7, 5)
    );
    assert!(
        run.run.unconfirmed_usd > 1.0,
        "calls that may have been billed count in full"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_is_waited_out_for_as_long_as_the_provider_asks() {
    let attempts = AtomicUsize::new(0);
    let script = move |_: &_| {
        if attempts.fetch_add(1, SeqCst) == 0 {
            Answer::rate_limited(Duration::from_secs(3))
        } else {
            done()
        }
    };
    let fleet = Setup::generator(QUICK).start(script).await;
    assert_eq!(fleet.run(solo()).await.run.status, Status::Unverified);
    let requests = fleet.model.requests();
    assert!(requests[1].arrived() - requests[0].arrived() >= Duration::from_secs(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn cut_off_and_incomplete_writes_leave_the_file_alone_and_end_the_conversation() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => Answer::calls([roles::write("kept.txt", "intact")]),
            1 => Answer::call("write_file", json!({"path": "kept.txt"})),
            2 => Answer::raw_call("write_file", r#"{"path":"#),
            _ => Answer::raw_call("write_file", r#"{"path": "kept.txt", "content": "half"#)
                .stop_reason("max_tokens"),
        })
        .await;
    let run = fleet.run(solo()).await;
    assert!(
        fleet.requests("build-1")[2]
            .news()
            .contains("missing field `content`")
    );
    assert!(fleet.requests("build-1")[4].news().contains("cut off"));
    assert_eq!(
        (run.run.status, run.run.reason.as_deref()),
        (
            Status::Failed,
            Some("4 replies in a row were cut off at the output limit")
        )
    );
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("kept.txt")).unwrap(),
        "intact"
    );
    assert!(fleet.model.refusals().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_call_written_as_text_is_not_taken_for_completion() {
    let fleet = Setup::generator("")
        .start(|_| Answer::text(r#"<tool_call>{"name": "submit"}</tool_call>"#))
        .await;
    let run = fleet.run(solo()).await;
    assert_eq!(
        (run.run.status, fleet.model.request_count()),
        (Status::Failed, 4)
    );
    assert!(run.run.reason.unwrap().contains("tool parser"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_call_is_warned_about_and_ended_but_honest_polling_is_not() {
    let fleet = Setup::generator("")
        .start(
            |request| match (request.opening().contains("Poll"), request.turn()) {
                (false, _) => bash("ls"),
                (true, 0..12) => bash("echo . >> polls; wc -l < polls"),
                (true, _) => done(),
            },
        )
        .await;
    let stuck = fleet.run(solo()).await;
    assert!(stuck.run.reason.unwrap().starts_with("no progress"));
    let warned: Vec<usize> = fleet
        .model
        .requests()
        .iter()
        .filter(|it| it.news().contains("You are repeating"))
        .map(|it| it.turn())
        .collect();
    assert_eq!((warned, stuck.run.turns), (vec![4, 6], 9));
    assert_eq!(
        fleet
            .run(Job {
                prompt: "Poll".into(),
                ..solo()
            })
            .await
            .run
            .status,
        Status::Unverified
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_part_of_the_middleware_speaks_unless_it_is_switched_off() {
    let fleet = Setup::generator("agent.max_reply_tokens = 1024")
        .start(|request| {
            let costly = triyoke_replay::Usage {
                input: 10,
                output: 1000,
                ..Default::default()
            };
            match request.turn() {
                turn @ 0..40 => {
                    Answer::calls([roles::write("one.txt", &turn.to_string())]).usage(costly)
                }
                _ => done(),
            }
        })
        .await;
    let signs = [
        "# Your sandbox",
        "Not submitted yet",
        "changed one.txt 12 times",
        "of its budget left",
    ];
    let heard = || {
        signs.map(|sign| {
            fleet
                .model
                .requests()
                .last()
                .unwrap()
                .body()
                .to_string()
                .contains(sign)
        })
    };
    let job = Job {
        max_usd: Some(1.1),
        middleware: Middleware::default(),
        ..solo()
    };
    assert_eq!(fleet.run(job.clone()).await.run.status, Status::Unverified);
    assert_eq!(heard(), [true; 4]);
    let off = Middleware {
        local_context: false,
        checklist: false,
        loop_detection: false,
        budget_warnings: false,
        reasoning_sandwich: false,
    };
    assert_eq!(
        fleet
            .run(Job {
                middleware: off,
                ..job
            })
            .await
            .run
            .status,
        Status::Unverified
    );
    assert_eq!(heard(), [false; 4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_worker_goes_on_with_the_same_files_and_prompt_and_reports_the_lost_call() {
    let mut fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => bash("echo one > log; git add -A; git commit -qm First; echo data > app.db"),
            1 => bash("echo two >> log; touch /tmp/begun; sleep 600"),
            2 => bash("cat log app.db; git log --format=%s"),
            _ => done(),
        })
        .await;
    let id = fleet.submit(solo()).await;
    let before = fleet.asked("build-1", 1).await;
    eventually("the reply to be stored", async || {
        (fleet.runs.view(&id).await.unwrap().turns == 2).then_some(())
    })
    .await;
    fleet.workers[0].signal(Signal::SIGKILL);
    fleet.add_worker(Role::Generator).await;

    let run = fleet.settled(&id).await;
    let after = fleet.requests("build-1");
    assert_eq!((run.run.status, after.len()), (Status::Unverified, 4));
    assert!(after[2].extends(&before) && after[2].usage().unwrap().cache_read > 0);
    assert!(
        after[2].last_results()[0].contains("interrupted")
            && after[2].news().contains("All processes")
    );
    assert_eq!(after[3].last_results(), ["one\ndata\nFirst\n[exit code 0]"]);
    fleet.until_no_sandbox_is_left().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cap_pauses_a_run_which_goes_on_when_it_is_raised() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            turn @ 0..6 => {
                let usage = triyoke_replay::Usage {
                    input: 10,
                    output: request.max_tokens().min(10_000),
                    ..Default::default()
                };
                bash(&format!("touch {turn}")).usage(usage)
            }
            _ => done(),
        })
        .await;
    let paused = fleet
        .run(Job {
            max_usd: Some(0.5),
            ..solo()
        })
        .await
        .run;
    assert_eq!(
        (paused.status, paused.paused_for),
        (Status::Paused, Some(PauseKind::Cap))
    );
    assert!(
        (0.4..=0.5).contains(&paused.cost_usd.unwrap()),
        "{paused:?}"
    );
    fleet.until_no_sandbox_is_left().await;

    fleet
        .runs
        .resume(
            &paused.id,
            NewCaps {
                max_usd: Some(5.0),
                ..NewCaps::default()
            },
        )
        .await
        .unwrap();
    let run = fleet.settled(&paused.id).await;
    assert_eq!((run.run.status, run.run.turns), (Status::Unverified, 7));
    assert!(
        fleet
            .model
            .requests()
            .iter()
            .any(|request| request.news().contains("caps have been raised"))
    );
    assert_eq!(
        git(&fleet.delivered(&run).await, &["ls-files"]),
        "0\n1\n2\n3\n4\n5"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_reaches_the_next_turn_and_a_cancel_stops_the_call_and_the_sandbox() {
    let fleet = Setup::generator("")
        .start(|request| {
            match request
                .news()
                .contains("[Message from the user] Make it blue")
            {
                true => Answer::later(std::future::pending()),
                false => bash(&format!("sleep 0.1; echo {}", request.turn())),
            }
        })
        .await;
    let id = fleet.submit(solo()).await;
    fleet.asked("build-1", 1).await;
    fleet.runs.steer(&id, "Make it blue").await.unwrap();
    eventually("the message", async || {
        fleet
            .model
            .requests()
            .last()
            .unwrap()
            .news()
            .contains("blue")
            .then_some(())
    })
    .await;
    fleet.runs.cancel(&id).await.unwrap();
    fleet.until_no_sandbox_is_left().await;
    let run = fleet.runs.view(&id).await.unwrap();
    assert_eq!((run.status, run.live_steps.len()), (Status::Cancelled, 0));
    assert!(run.unconfirmed_usd > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn nested_repositories_dependencies_and_hooks_do_not_spoil_the_commit() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => bash(
                "mkdir -p web/node_modules/x .git/hooks; echo 1 > web/node_modules/x/i.js; echo 2 > 'web/ü b.js'; git -C web init -q
                 printf '#!/bin/sh\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
                 python3 -c \"import zlib,struct;c=lambda t,d:struct.pack('>I',len(d))+t+d+struct.pack('>I',zlib.crc32(t+d));\
                 open('/tmp/a.png','wb').write(b'\\x89PNG\\r\\n\\x1a\\n'+c(b'IHDR',struct.pack('>IIBBBBB',1,1,8,0,0,0,0))\
                 +c(b'IDAT',zlib.compress(b'\\0\\0'))+c(b'IEND',b''))\"",
            ),
            1 => Answer::call("read_file", json!({"path": "/tmp/a.png"})),
            _ => submit(json!({"summary": "It's `done`; $(touch pwned)"})),
        })
        .await;
    let run = fleet.run(solo()).await;
    let folder = fleet.delivered(&run).await;
    assert_eq!(
        git(&folder, &["-c", "core.quotePath=false", "ls-files"]),
        "web/ü b.js"
    );
    assert_eq!(
        git(&folder, &["log", "--format=%s"]),
        "It's `done`; $(touch pwned)"
    );
    assert!(fleet.requests("build-1")[2].last_results()[0].contains("[image]"));
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_cannot_be_committed_goes_back_to_the_generator() {
    let fleet = Setup::generator("")
        .start(|request| match request.turn() {
            0 => bash("echo 1 > locked; chmod 000 locked; touch .git/index.lock"),
            2 => bash("chmod 644 locked"),
            _ => done(),
        })
        .await;
    let run = fleet.run(solo()).await;
    assert!(
        fleet.requests("build-1")[2]
            .news()
            .contains("The work cannot be handed in")
    );
    assert_eq!(git(&fleet.delivered(&run).await, &["ls-files"]), "locked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quiet_browser_call_leaves_out_the_page() {
    let look = |quiet: bool| {
        (
            "browser",
            json!({"actions": [{"do": "goto", "url": "/"}], "quiet": quiet}),
        )
    };
    let serve = "touch listed.txt; python3 -m http.server 8000 & curl -s --retry 60 --retry-connrefused --retry-delay 1 127.0.0.1:8000";
    let fleet = Setup::generator("")
        .start(move |request| match request.turn() {
            0 => Answer::calls([
                ("bash", json!({ "command": serve })),
                look(true),
                look(false),
            ]),
            _ => done(),
        })
        .await;
    fleet.run(solo()).await;
    let shown = fleet.requests("build-1")[1]
        .last_results()
        .iter()
        .map(|it| it.contains("listed.txt"))
        .collect::<Vec<_>>();
    assert_eq!(shown, [true, false, true]);
}
