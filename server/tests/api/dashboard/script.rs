//! Plays the workers' parts with the kind of content that real runs have. No model is involved.

use std::time::Duration;

use serde_json::{Value, json};
use triyoke_domain::{
    Amount, App, Build, Built, Charge, Commit, Contract, Criterion, Direction, EventKind, Goal,
    Job, Launch, Mode, Outcome, RunId, Spec, Spend, Sprint, Task, Usd,
};
use triyoke_runs::{Batch, Lease, Reserved, Runs, now};
use triyoke_transcript::describe;

use super::visitor::Visitor;

const LOOKS: [&str; 5] = [
    "--type: serif; --ground: #fff; --ink: #000; --accent: #888;",
    "--type: Inter; --ground: #f3f5fb; --ink: #223; --accent: #5566dd;",
    "--type: Inter; --ground: #f2f7f0; --ink: #17301f; --accent: #2f9e5b;",
    "--type: monospace; --ground: #1b1410; --ink: #ffe9d0; --accent: #ff8a2a;",
    "--type: serif; --ground: #ffd84d; --ink: #1c1a12; --accent: #c2271d;",
];
const CRITERIA: [(&str, &str); 6] = [
    (
        "Keep habits",
        "Add a habit by name, and reload\n- It is listed\n- It is still there after the reload",
    ),
    (
        "Keep habits",
        "An empty name is refused with a message beside the field",
    ),
    (
        "Tick off a day",
        "Tick today, and untick it\n- The streak rises by one\n- The streak falls back",
    ),
    (
        "Tick off a day",
        "Tick two days with a gap between them\n- Both days are ticked\n- The streak reads 1",
    ),
    ("See the week", "Each habit shows its last seven days"),
    ("See the week", "GET /api/export returns every tick as CSV"),
];

pub struct Script {
    /// How long each turn takes.
    pub pace: Duration,
    runs: Runs,
    commits: Vec<(String, Vec<u8>)>,
    pub screenshots: Vec<Vec<u8>>,
    /// Added to every text that a model or an app would write.
    suffix: String,
}

impl Script {
    /// The app's screenshots are real ones, of its page in each version.
    pub async fn new(runs: &Runs, visitor: &Visitor, suffix: &str) -> Self {
        let pages = LOOKS.map(|look| include_str!("apps/habits.html").replace("/* look */", look));
        let mut screenshots = Vec::new();
        for page in &pages {
            visitor.opens_file(page).await;
            screenshots.push(visitor.screenshot(false).await);
        }
        let commits = triyoke_samples::commits(&pages.map(|page| page + suffix));
        Self {
            pace: Duration::ZERO,
            runs: runs.clone(),
            commits,
            screenshots,
            suffix: suffix.to_owned(),
        }
    }

    /// Submits the job and plays at most so many steps, with the replays that follow them.
    pub async fn run(&self, job: Job, steps: usize) -> RunId {
        let id = self.runs.submit(job.into()).await.unwrap().id;
        self.play(&id, steps).await;
        id
    }

    pub async fn play(&self, id: &RunId, steps: usize) {
        for _ in 0..steps {
            let Some(lease) = self.claim(id).await else {
                return;
            };
            self.work(&lease).await;
            self.finish(&lease).await;
            self.play_replays(id).await;
        }
    }

    async fn play_replays(&self, id: &RunId) {
        let is_replay = |name: &String| name.starts_with("replay-");
        while self
            .runs
            .run(id)
            .await
            .unwrap()
            .live_steps
            .first()
            .is_some_and(is_replay)
        {
            self.finish(&self.claim(id).await.unwrap()).await;
        }
    }

    pub async fn claim(&self, id: &RunId) -> Option<Lease> {
        let name = self.runs.run(id).await.unwrap().live_steps.first()?.clone();
        self.runs
            .claim(&id.step(&name), "worker-7f9c")
            .await
            .unwrap()
    }

    /// Stores a short conversation.
    pub async fn work(&self, lease: &Lease) {
        let mut batch = Batch::default();
        let name = &lease.id.name;
        let shared = self.says(include_str!("apps/habits.md"));
        batch.entry(&json!({
            "opened": {
                "system": "Do your part.",
                "tools": [],
                "shared": shared,
                "name": name,
                "task": "Go.",
            },
        }));
        lease.store(batch).await.unwrap();
        let source = "def streak(days, today):\n    count = 0\n    \
            while today - count in days:\n        count += 1\n    return count\n";
        let actions = json!([
            {"do": "goto", "url": "/"},
            {"do": "click", "text": "Today"},
            {"do": "screenshot"},
        ]);
        let turns = [
            (
                "I will start from what is there.",
                "bash",
                json!({"command": "git log --oneline && ls"}),
                "index.html\ninit.sh",
            ),
            (
                "The streak belongs in one **pure** function, `streak`.",
                "write_file",
                json!({"path": "streaks.py", "content": source}),
                "Wrote 5 lines.",
            ),
            (
                "",
                "bash",
                json!({"command": "pytest -q"}),
                "FAILED test_streaks.py::test_a_gap_ends_it\n1 failed, 11 passed",
            ),
            (
                "Now the page, as a user would see it.",
                "browser",
                json!({"actions": actions}),
                "heading \"Streaks\"",
            ),
        ];
        let repeats = if matches!(lease.task(), Task::Build(build) if build.base.is_none()) {
            3
        } else {
            1
        };
        for (text, tool, input, result) in turns.iter().cycle().take(repeats * turns.len()) {
            self.turn(
                lease,
                text,
                json!({"id": "call", "name": tool, "input": input}),
                result,
            )
            .await;
        }
        if let Task::Evaluate(evaluation) = lease.task() {
            self.call_evaluators_tools(lease, evaluation).await;
        }
    }

    pub async fn turn(&self, lease: &Lease, text: &str, call: Value, result: &str) {
        tokio::time::sleep(self.pace).await;
        let output = 300 + 20 * text.len() as u64;
        let spend = Spend {
            usd: Usd(12_000 + 25 * output),
            calls: 1,
            input: 40,
            cache_read: 21_000,
            cache_write: 1_500,
            output,
            unpriced: false,
        };
        let mut batch = Batch::default();
        let size = |_| {
            Some((
                Amount {
                    usd: spend.usd,
                    tokens: spend.tokens(),
                },
                (),
            ))
        };
        let Reserved::Granted(ticket, ()) = lease.reserve(true, &mut batch, size).await.unwrap()
        else {
            panic!("the cap is too low")
        };
        let shots = self.screenshots[2..3]
            .iter()
            .filter(|_| call["name"] == "browser");
        let images: Vec<_> = shots
            .map(|shot| json!({"media_type": "image/jpeg", "blob": batch.blob(shot.clone())}))
            .collect();
        let action = self.says(&describe(&serde_json::from_value(call.clone()).unwrap()));
        let reply = json!({
            "text": self.says(text),
            "calls": [call],
            "stop": "tool_use",
            "model": lease.run.model,
        });
        let result = json!({
            "call_id": "call", "text": self.says(result), "is_error": result.contains("FAILED"),
            "millis": 340, "images": images,
        });
        batch.entry(
            &json!({"replied": {"at": now(), "millis": 2100, "spend": spend, "reply": reply}}),
        );
        batch.entry(&json!({"answered": {"results": [result]}}));
        batch.event(EventKind::Action {
            step: lease.id.name.clone(),
            role: lease.role(),
            action,
            cost_usd: None,
        });
        lease
            .settle(ticket, Charge::Reported(spend), batch)
            .await
            .unwrap();
    }

    pub async fn finish(&self, lease: &Lease) {
        let mut batch = Batch::default();
        let outcome = match lease.task() {
            Task::Plan { .. } => Outcome::Planned(self.spec(lease.job().mode)),
            Task::Propose { .. } => {
                let notes = self
                    .says("Flask and SQLite. Each criterion is tested from an **empty** database.");
                Outcome::Proposed(Contract {
                    notes,
                    criteria: self.criteria()[..4].to_vec(),
                })
            }
            Task::Review { proposal, .. } => Outcome::Reviewed {
                agreed: true,
                contract: proposal.clone(),
            },
            Task::Build(build) => Outcome::Built(self.built(build, &mut batch)),
            Task::Evaluate(evaluation) => Outcome::Assessed(self.assessed(evaluation, &mut batch)),
            Task::Replay { app, checks, .. } => {
                Outcome::Assessed(self.replayed(app, checks, &mut batch))
            }
            Task::Upgrade { .. } => Outcome::Assessed(Default::default()),
            other => panic!("no script for {other:?}"),
        };
        lease.store(batch).await.unwrap();
        lease.finish(outcome).await.unwrap();
    }

    pub fn says(&self, text: &str) -> String {
        format!("{text}{}", self.suffix)
    }

    fn criteria(&self) -> Vec<Criterion> {
        let criterion = |((story, text), number): (&(&str, &str), u32)| Criterion {
            id: format!("C{number}"),
            story: self.says(story),
            text: self.says(text),
            interface: !text.starts_with("GET"),
        };
        CRITERIA.iter().zip(1..).map(criterion).collect()
    }

    fn spec(&self, mode: Mode) -> Spec {
        let spec = Spec {
            title: self.says("Streaks"),
            markdown: self.says(include_str!("apps/habits.md")),
            ..Spec::default()
        };
        let sprint = |id: &str, title: &str, goal: &str, after: &[&str]| Sprint {
            id: id.to_owned(),
            title: self.says(title),
            goal: self.says(goal),
            depends_on: after.iter().map(ToString::to_string).collect(),
            criteria: Vec::new(),
        };
        let sprints = vec![
            sprint(
                "s1",
                "Habits and ticks",
                "Keep habits, tick them off and count streaks.",
                &[],
            ),
            sprint(
                "s2",
                "The week",
                "Show seven days, and export them.",
                &["s1"],
            ),
        ];
        if mode == Mode::Sprints {
            Spec { sprints, ..spec }
        } else {
            Spec {
                criteria: self.criteria(),
                ..spec
            }
        }
    }

    fn built(&self, build: &Build, batch: &mut Batch) -> Built {
        let version = build
            .base
            .as_ref()
            .map_or(0, |base| base.commit.bundles.len());
        let bundles = self.commits[..=version]
            .iter()
            .map(|(_, bundle)| batch.blob(bundle.clone()))
            .collect();
        let launch = Launch {
            start: Some("./init.sh".to_owned()),
            ..Launch::default()
        };
        let summaries = [
            "Habits, ticks and streaks, on Flask and SQLite",
            "Counted streaks in local days, and gave the page a grid",
            "Ended streaks at a gap, and calmed the colours",
            "Turned to a dark ledger with one ember accent",
            "Tried the ledger as a printed poster",
        ];
        let direction = if version == 3 {
            Direction::Pivot
        } else {
            Direction::Refine
        };
        Built {
            app: App {
                commit: Commit {
                    id: self.commits[version].0.clone(),
                    bundles,
                },
                launch,
            },
            summary: self.says(summaries[version]),
            tree: None,
            stalled: None,
            direction: (matches!(build.goal, Goal::Design { .. }) && version > 0)
                .then_some(direction),
            feature_passes: false,
        }
    }
}
