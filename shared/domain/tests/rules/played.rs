//! Plays runs whose evaluators and replays follow a test's script.

use serde_json::json;
use triyoke_domain::{
    App, Assessment, Built, Check, CheckStep, Claim, Colour, Commit, Criterion, Evaluation,
    Finished, Job, Launch, Mode, Outcome, Progress, Replay, Rubric, Score, Standing, Status,
    StepResult, Task, Verdict, decide,
};

pub struct Played {
    pub status: Status,
    pub progress: Progress,
    /// The steps of evaluator workers, in the order in which they were wanted.
    pub steps: Vec<(String, Task)>,
}

/// A job with these criteria, which has no rubric unless it is a design.
pub fn job(mode: Mode, spec: &str, rounds: u32) -> Job {
    Job {
        mode,
        spec: Some(spec.to_owned()),
        page: Some(true),
        repo: (mode == Mode::Evaluate).then(|| "r".to_owned()),
        rubric: (mode != Mode::Design).then(Vec::new),
        max_rounds: Some(rounds),
        ..Job::new("a")
    }
}

/// A commit is named after its step. `run` gives a check's replay on a commit.
pub fn play(
    job: &Job,
    evaluate: impl Fn(&str, &Evaluation) -> Assessment,
    run: impl Fn(&str, &Check) -> Replay,
) -> Played {
    let mut finished = Vec::new();
    let mut steps = Vec::new();
    loop {
        let decision = decide(job, &finished);
        let Some((name, task)) = decision.wanted.first().cloned() else {
            let status = decision.ending.unwrap().status;
            return Played {
                status,
                progress: decision.progress,
                steps,
            };
        };
        let outcome = match &task {
            Task::Import => Outcome::Imported {
                app: app(&name),
                guidance: None,
                heritage: None,
            },
            Task::Build(_) => Outcome::Built(built(&name)),
            Task::Evaluate(evaluation) => Outcome::Assessed(evaluate(&name, evaluation)),
            Task::Replay { app, checks, .. } => Outcome::Assessed(Assessment {
                replays: checks
                    .iter()
                    .map(|check| run(&app.commit.id, check))
                    .collect(),
                leads: vec![format!("seen by {name}")],
                ..Assessment::default()
            }),
            other => panic!("{other:?}"),
        };
        if matches!(outcome, Outcome::Assessed(_)) {
            steps.push((name.clone(), task));
        }
        finished.push(end(&name, outcome));
    }
}

impl Played {
    pub fn names(&self) -> Vec<&str> {
        self.steps.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn evaluation(&self, step: &str) -> &Evaluation {
        match self.steps.iter().find(|(name, _)| name == step) {
            Some((_, Task::Evaluate(evaluation))) => evaluation,
            _ => panic!("no {step} among {:?}", self.names()),
        }
    }

    pub fn verdict(&self) -> &Verdict {
        self.progress.verdict().unwrap()
    }

    pub fn standings(&self) -> Vec<Standing> {
        self.verdict()
            .results
            .iter()
            .map(|result| result.standing)
            .collect()
    }
}

pub fn end(name: &str, outcome: Outcome) -> Finished {
    Finished {
        name: name.into(),
        role: None,
        outcome,
        started_at: None,
        finished_at: 0,
        spend: Default::default(),
    }
}

pub fn app(commit: &str) -> App {
    App {
        commit: Commit {
            id: commit.into(),
            bundles: Vec::new(),
        },
        launch: Launch::default(),
    }
}

pub fn built(commit: &str) -> Built {
    Built {
        app: app(commit),
        summary: String::new(),
        tree: None,
        stalled: None,
        direction: None,
        feature_passes: false,
    }
}

/// A click on `label`, and an assertion.
pub fn steps(label: &str) -> Vec<CheckStep> {
    let click = json!({"do": "click", "text": label});
    vec![CheckStep::Browser(vec![
        click,
        json!({"do": "expect", "text": "Done"}),
    ])]
}

pub fn clicks(check: &Check, label: &str) -> bool {
    check.steps == steps(label)
}

/// A check for each criterion, which clicks `label`, and a 9 for each line of the rubric.
pub fn checks(evaluation: &Evaluation, label: &str) -> Assessment {
    let check = |criterion| Check::new(criterion, steps(label));
    Assessment {
        checks: evaluation.criteria.iter().map(check).collect(),
        scores: scores(&evaluation.rubric, 9.0),
        ..Assessment::default()
    }
}

/// Adds a failure of `criterion`, with steps that click `label` if there is one.
pub fn failing(
    mut assessment: Assessment,
    criterion: &Criterion,
    label: Option<&str>,
) -> Assessment {
    let note = "It is wrong.".to_owned();
    let check = |label| Check {
        failure: Some(note.clone()),
        ..Check::new(criterion, steps(label))
    };
    assessment.checks.extend(label.map(check));
    assessment
        .claims
        .push(Claim::failure(criterion.id.clone(), note));
    assessment
}

pub fn scores(rubric: &Rubric, score: f64) -> Vec<Score> {
    let line = |name: &String| Score {
        name: name.clone(),
        score,
        reason: String::new(),
    };
    rubric.0.iter().map(|it| line(&it.name)).collect()
}

/// A replay of this colour. One that is red or flaky fails at its last step.
pub fn replay(commit: &str, check: &Check, colour: Colour) -> Replay {
    let mut replay = Replay::unrun(check, commit, colour, String::new());
    replay
        .steps
        .iter_mut()
        .for_each(|step| step.result = StepResult::Done);
    if let (Colour::Red | Colour::Flaky, Some(last)) = (colour, replay.steps.last_mut()) {
        last.result = StepResult::Failed;
    }
    replay
}

pub fn green_if(is_green: bool, commit: &str, check: &Check) -> Replay {
    replay(
        commit,
        check,
        if is_green { Colour::Green } else { Colour::Red },
    )
}

pub fn all_green(commit: &str, check: &Check) -> Replay {
    green_if(true, commit, check)
}
