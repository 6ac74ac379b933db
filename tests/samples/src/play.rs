//! Plays the workers' parts in `continuous` and `solo`. The first round fails and the second
//! passes.

use serde_json::json;
use triyoke_domain::{
    Amount, App, Assessment, Build, Built, Charge, Check, CheckStep, Claim, Colour, Commit,
    Criterion, Evaluation, EventKind, Launch, Outcome, Replay, RubricLine, RunId, Score, Spec,
    Spend, StepResult, Task, Usd,
};
use triyoke_runs::{Batch, Lease, Reserved, Runs, now};
use triyoke_transcript::{
    Answer, CallResult, Entry, Opening, Reply, Stop, ToolCall, Turn, describe,
};

use crate::history::COMMITS;

/// A PNG of one pixel.
pub const SCREENSHOT: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

const SPEC: &str = "# Notes\n\n## Criteria\n\n- The page has a heading\n- A note can be added\n";
const TURN: Spend = Spend {
    usd: Usd(2000),
    unpriced: false,
    calls: 1,
    input: 20,
    cache_read: 5000,
    cache_write: 300,
    output: 100,
};

/// Plays steps until the run ends, pauses or waits for a place.
pub async fn play(runs: &Runs, id: &RunId) {
    while let Some(lease) = claim(runs, id).await {
        play_step(&lease).await;
    }
}

/// The run's first live step, if a worker could take it now.
pub async fn claim(runs: &Runs, id: &RunId) -> Option<Lease> {
    let run = runs.run(id).await.unwrap();
    runs.claim(&id.step(run.live_steps.first()?), "sample")
        .await
        .unwrap()
}

pub async fn play_step(lease: &Lease) {
    let mut batch = Batch::default();
    let outcome = match lease.task() {
        Task::Import => Outcome::Imported {
            app: lease.job_record.seed.clone().unwrap().app,
            guidance: None,
            heritage: None,
        },
        Task::Plan { .. } => Outcome::Planned(Spec::from_markdown(SPEC, true).unwrap()),
        Task::Build(build) => Outcome::Built(built(build, &mut batch)),
        Task::Evaluate(evaluation) => Outcome::Assessed(assessed(evaluation, &mut batch)),
        Task::Replay { app, checks, .. } => Outcome::Assessed(replayed(app, checks, &mut batch)),
        Task::Upgrade { .. } => Outcome::Assessed(Assessment::default()),
        other => panic!("no sample for {other:?}"),
    };
    lease.store(batch).await.unwrap();
    lease.finish(outcome).await.unwrap();
}

/// Stores a conversation: its opening, and for each turn a reply, 2 KB of tool output, an event and
/// the spend.
pub async fn talk(lease: &Lease, turns: usize) {
    let mut batch = Batch::default();
    batch.entry(&Entry::Opened(Opening {
        system: "You build web apps.".to_owned(),
        tools: Vec::new(),
        shared: SPEC.to_owned(),
        pictures: Vec::new(),
        name: lease.id.name.clone(),
        task: "Build the app.".to_owned(),
        carried: None,
    }));
    for number in 0..turns {
        let size = |_| {
            Some((
                Amount {
                    usd: TURN.usd,
                    tokens: TURN.tokens(),
                },
                (),
            ))
        };
        let Reserved::Granted(ticket, ()) = lease.reserve(true, &mut batch, size).await.unwrap()
        else {
            panic!("the run's cap is too low for {turns} turns");
        };
        lease
            .settle(ticket, Charge::Reported(TURN), turn(lease, number))
            .await
            .unwrap();
    }
}

fn turn(lease: &Lease, number: usize) -> Batch {
    let input = json!({ "command": format!("pytest -k case_{number}") });
    let call = ToolCall {
        id: format!("call-{number}"),
        name: "bash".to_owned(),
        input,
        malformed: None,
    };
    let result = CallResult {
        call_id: call.id.clone(),
        text: "test_notes.py PASSED\n".repeat(100),
        ..Default::default()
    };
    let mut batch = Batch::default();
    batch.event(EventKind::Action {
        step: lease.id.name.clone(),
        role: lease.role(),
        action: describe(&call),
        cost_usd: None,
    });
    let reply = Reply {
        calls: vec![call],
        stop: Stop::ToolUse,
        model: lease.run.model.clone(),
        ..Reply::default()
    };
    batch.entry(&Entry::Replied(Turn {
        at: now(),
        millis: 900,
        spend: TURN,
        reply,
    }));
    batch.entry(&Entry::Answered(Answer {
        results: vec![result],
        ..Answer::default()
    }));
    batch
}

fn built(build: &Build, batch: &mut Batch) -> Built {
    let round = usize::from(build.base.is_some());
    let bundles = COMMITS[..=round]
        .iter()
        .map(|(_, bundle)| batch.blob(bundle.clone()))
        .collect();
    let launch = Launch {
        start: Some("python3 -m http.server".to_owned()),
        ..Launch::default()
    };
    let app = App {
        commit: Commit {
            id: COMMITS[round].0.clone(),
            bundles,
        },
        launch,
    };
    Built {
        app,
        summary: "Built the page".to_owned(),
        tree: None,
        stalled: None,
        direction: None,
        feature_passes: false,
    }
}

fn assessed(evaluation: &Evaluation, batch: &mut Batch) -> Assessment {
    let score = |line: &RubricLine| Score {
        name: line.name.clone(),
        score: 8.0,
        reason: "Plain".to_owned(),
    };
    let mut assessment = Assessment {
        scores: evaluation.rubric.0.iter().map(score).collect(),
        screenshots: vec![batch.blob(SCREENSHOT)],
        ..Assessment::default()
    };
    for criterion in &evaluation.criteria {
        let check = check(criterion);
        if !works(&evaluation.app) {
            let note = "The heading is missing.".to_owned();
            assessment
                .claims
                .push(Claim::failure(criterion.id.clone(), note.clone()));
            assessment.checks.push(Check {
                failure: Some(note),
                ..check.clone()
            });
        }
        assessment.checks.push(check);
    }
    assessment
}

fn check(criterion: &Criterion) -> Check {
    let actions = vec![
        json!({"do": "goto", "url": "/"}),
        json!({"do": "expect", "role": "heading", "name": "Notes"}),
    ];
    Check::new(criterion, vec![CheckStep::Browser(actions)])
}

fn replayed(app: &App, checks: &[Check], batch: &mut Batch) -> Assessment {
    let picture = batch.blob(SCREENSHOT);
    let replay = |check| {
        let mut replay = Replay::unrun(check, &app.commit.id, Colour::Green, String::new());
        for step in &mut replay.steps {
            step.result = StepResult::Done;
            step.picture = step.asserts.then(|| picture.clone());
            if step.asserts && !works(app) {
                replay.colour = Colour::Red;
                step.result = StepResult::Failed;
                step.found = Some("nothing visible matches heading \"Notes\"".to_owned());
            }
        }
        replay
    };
    Assessment {
        replays: checks.iter().map(replay).collect(),
        ..Assessment::default()
    }
}

fn works(app: &App) -> bool {
    app.commit.id == COMMITS[1].0
}
