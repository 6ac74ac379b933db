//! The script's evaluator and its replays. The first version fails three criteria and has a defect,
//! the second fails one and still has the defect, and the later ones are right.

use serde_json::{Value, json};
use triyoke_domain::{
    App, Assessment, Check, CheckStep, Claim, Colour, Criterion, Evaluation, Replay, Score,
    StepResult,
};
use triyoke_runs::{Batch, Lease};

use super::script::Script;

const SCORES: [[f64; 4]; 5] = [
    [5.0, 4.0, 3.0, 6.5],
    [6.5, 6.0, 7.0, 7.5],
    [8.0, 9.0, 8.5, 7.5],
    [9.0, 9.0, 8.0, 8.5],
    [8.0, 8.5, 6.5, 7.0],
];
const NOTE: &str = "The streak still reads 4. It counts all ticks, not days in a row.";
const DEFECT: &str = "A double click on Add makes one habit";

impl Script {
    pub fn assessed(&self, evaluation: &Evaluation, batch: &mut Batch) -> Assessment {
        let version = version(&evaluation.app);
        let picture = batch.blob(self.screenshots[version].clone());
        let mut assessment = Assessment {
            scores: self.scores(evaluation),
            findings: vec![self.says("A name of 200 letters pushes the week out of view.")],
            summary: self.says("I added habits, ticked days across a gap, and read the export."),
            screenshots: vec![picture.clone()],
            ..Assessment::default()
        };
        for criterion in &evaluation.criteria {
            let check = Check {
                judged: vec![picture.clone()],
                ..Check::new(criterion, self.steps(criterion))
            };
            if is_broken(&check, version) {
                let note = self.note_on(criterion);
                let claim = Claim::failure(criterion.id.clone(), note.clone());
                assessment.claims.push(claim);
                assessment.checks.push(Check {
                    failure: Some(note),
                    ..check.clone()
                });
            }
            assessment.checks.push(check);
        }
        if evaluation.explores && version == 0 && !evaluation.criteria.is_empty() {
            let subject = Criterion::written("", &self.says(DEFECT), true);
            let steps = self.steps(&subject);
            let note = self.note_on(&subject);
            assessment.defects = vec![Check::of_defect(subject.text, note, steps)];
        }
        assessment
    }

    /// A broken check is red at its last step.
    pub fn replayed(&self, app: &App, checks: &[Check], batch: &mut Batch) -> Assessment {
        let version = version(app);
        let picture = batch.blob(self.screenshots[version].clone());
        let replay = |check: &Check| {
            let mut replay = Replay::unrun(check, &app.commit.id, Colour::Green, String::new());
            for step in &mut replay.steps {
                step.result = StepResult::Done;
                step.picture = (step.asserts && check.uses_browser()).then(|| picture.clone());
                step.found = (!check.uses_browser()).then(|| self.says("habit,day"));
            }
            if is_broken(check, version) {
                replay.colour = Colour::Red;
                replay.note = self.says("Uncaught TypeError: days is undefined");
                let last = replay.steps.last_mut().unwrap();
                last.result = StepResult::Failed;
                last.found = Some(self.says("the text beside \"Run before work\" says \"4\""));
            }
            replay
        };
        Assessment {
            replays: checks.iter().map(replay).collect(),
            ..Assessment::default()
        }
    }

    pub async fn call_evaluators_tools(&self, lease: &Lease, evaluation: &Evaluation) {
        let Some(criterion) = evaluation.criteria.first() else {
            return;
        };
        let steps = self.steps(criterion);
        let id = &criterion.id;
        let note = self.says(NOTE);
        let title = self.says(DEFECT);
        for (name, input, result) in [
            ("check", json!({"criterion": id, "steps": steps}), "FAILED"),
            ("fail", json!({"criterion": id, "note": note}), "Noted."),
            (
                "defect",
                json!({"title": title, "note": note, "steps": steps}),
                "Noted.",
            ),
        ] {
            let call = json!({"id": "call", "name": name, "input": input});
            self.turn(lease, "", call, result).await;
        }
    }

    fn note_on(&self, criterion: &Criterion) -> String {
        let is_defect = criterion.text.starts_with(DEFECT);
        self.says(if is_defect {
            "The habit is listed twice."
        } else {
            NOTE
        })
    }

    fn steps(&self, criterion: &Criterion) -> Vec<CheckStep> {
        if !criterion.interface {
            let shell = self.says("curl -s localhost:8000/api/export | grep habit,day");
            return vec![CheckStep::Shell { shell, shows: None }];
        }
        let habit = self.says("Run before work");
        let mut actions: Vec<Value> = vec![
            json!({"do": "goto", "url": "/"}),
            json!({"do": "type", "role": "textbox", "name": "Habit", "text": habit, "enter": true}),
            json!({"do": "click", "role": "checkbox", "name": "Today", "within": habit}),
        ];
        let expect = |number: usize| json!({"do": "expect", "text": number.to_string(), "within": habit, "shows": number});
        actions.extend((1..=criterion.outcomes().len()).map(expect));
        if criterion.text.contains("seven days") {
            actions.push(json!({"do": "look", "for": "seven squares, with today last"}));
        }
        vec![CheckStep::Browser(actions)]
    }

    fn scores(&self, evaluation: &Evaluation) -> Vec<Score> {
        let scores = SCORES[version(&evaluation.app)];
        let lines = evaluation.rubric.0.iter().zip(scores);
        let scores = lines.map(|(line, score)| Score {
            name: line.name.clone(),
            score,
            reason: self.says(if score < 7.0 {
                "It holds on the easy path, and little beyond."
            } else {
                "Carried through, with sound empty and error states."
            }),
        });
        scores.collect()
    }
}

fn version(app: &App) -> usize {
    app.commit.bundles.len() - 1
}

fn is_broken(check: &Check, version: usize) -> bool {
    let id = check.criterion.as_str();
    let is_defect = check.proves.starts_with(DEFECT);
    match version {
        0 => is_defect || ["C2", "C3", "C4"].contains(&id),
        1 => is_defect || id == "C4",
        _ => false,
    }
}
