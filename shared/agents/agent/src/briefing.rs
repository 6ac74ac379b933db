//! Writes the handoff artifacts as the text that agents read.

mod materials;

use triyoke_domain::{
    Colour, Contract, Criterion, CriterionResult, Job, Launch, Mode, Replay, Rubric, Sprint,
    Standing, Verdict,
};
use triyoke_step::{Result, StepContext};
use triyoke_workspace::Workspace;

use crate::prompt;

const DEFAULT_STACK: &str =
    "React with Vite for the frontend, FastAPI for the backend, and SQLite.";

/// Markdown sections. One with no text is left out.
#[derive(Default)]
pub struct Briefing(Vec<String>);

impl Briefing {
    /// What every role of the run is told: the request, and what is fixed about how it is met.
    pub fn of_run(step: &StepContext) -> Self {
        let job = step.job();
        let progress = step.progress();
        let is_new = progress.base.is_none();
        Self::default()
            .section("The request", &job.prompt)
            .section("Attachments", materials::attachments(step))
            .section(
                "Stack",
                job.stack
                    .as_deref()
                    .or(is_new.then_some(DEFAULT_STACK))
                    .unwrap_or_default(),
            )
            .section(
                "An existing repository",
                if is_new || job.mode == Mode::Evaluate {
                    ""
                } else {
                    prompt!(step, "existing-repository")
                },
            )
            .section(
                "The repository's own instructions",
                progress.guidance.as_deref().unwrap_or_default(),
            )
            .section(
                "AI features",
                if job.ai_features {
                    prompt!(step, "ai-features")
                } else {
                    ""
                },
            )
            .section("The app's folder", materials::workdir(job))
            .section("The app's variables", materials::env(job))
            .section("Commands that the job fixes", fixed_commands(job))
            .section(
                "The spec",
                progress.spec.as_ref().map_or("", |spec| &spec.markdown),
            )
    }

    pub fn section(mut self, heading: &str, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim();
        if !text.is_empty() {
            self.0.push(format!("# {heading}\n\n{text}"));
        }
        self
    }

    /// The rules that an evaluator holds any app to, whatever its criteria.
    pub fn with_app_rules(self, step: &StepContext) -> Self {
        self.section("Rules for any app", prompt!(step, "app-rules"))
    }

    pub fn with_design_skill(self, step: &StepContext) -> Self {
        self.section("Skill: frontend design", prompt!(step, "frontend-design"))
    }

    pub async fn with_local_context(
        self,
        step: &StepContext,
        workspace: &Workspace,
    ) -> Result<Self> {
        let survey = if step.job().middleware.local_context {
            workspace.survey().await?
        } else {
            String::new()
        };
        Ok(self.section("Your sandbox", survey))
    }

    pub fn text(self) -> String {
        self.0.join("\n\n")
    }
}

pub fn criteria(criteria: &[Criterion]) -> String {
    bullets(criteria.iter().map(|criterion| {
        let Criterion {
            id,
            story,
            interface,
            ..
        } = criterion;
        let story = if story.is_empty() {
            String::new()
        } else {
            format!(" ({story})")
        };
        let no_browser = if *interface {
            ""
        } else {
            " [no browser needed]"
        };
        format!(
            "{id}{story}{no_browser}: {}",
            with_numbered_outcomes(criterion)
        )
    }))
}

/// A criterion's words, with the numbers by which a check names its outcomes.
fn with_numbered_outcomes(criterion: &Criterion) -> String {
    let (doing, outcomes) = criterion.parts();
    if outcomes.len() == 1 {
        return criterion.text.clone();
    }
    let numbered = (1..)
        .zip(outcomes)
        .map(|(number, text)| format!("\n{number}. {text}"));
    doing + &numbered.collect::<String>()
}

/// A check that is not green: its steps in words, and where it went wrong.
pub fn replay(replay: &Replay) -> String {
    format!("{}\n{}", replay.listing(), replay.account())
}

pub fn rubric(Rubric(lines): &Rubric) -> String {
    let weighted = lines.iter().any(|line| line.weight != lines[0].weight);
    bullets(lines.iter().map(|line| {
        let weight = if weighted {
            format!(", weight {}", line.weight)
        } else {
            String::new()
        };
        format!(
            "{} (at least {} of 10{weight}): {}",
            line.name,
            line.threshold(),
            line.asks
        )
    }))
}

pub fn sprint(sprint: &Sprint) -> String {
    format!("{}: {}\n\n{}", sprint.id, sprint.title, sprint.goal)
}

pub fn contract(contract: &Contract) -> String {
    format!("{}\n\n{}", contract.notes, criteria(&contract.criteria))
}

/// What a verdict asks to have mended.
pub fn feedback(verdict: &Verdict) -> String {
    if let Some(blocker) = &verdict.blocker {
        return format!("In a fresh sandbox, nothing could be judged.\n\n{blocker}");
    }
    let open = bullets(
        verdict
            .results
            .iter()
            .filter(|it| !it.passed())
            .map(complaint),
    );
    let defect = |it: &CriterionResult| {
        format!(
            "{}\nIt must hold that: {}",
            complaint(it),
            it.criterion.text
        )
    };
    let defects = bullets(verdict.open_defects().map(defect));
    let grades = bullets(verdict.grades.iter().filter_map(|grade| {
        let level = if grade.passed() { "enough" } else { "too low" };
        Some(format!(
            "{}: {} ({level}). {}",
            grade.name, grade.score?, grade.reason
        ))
    }));
    let parts = [
        ("Criteria to mend", open),
        ("Defects to mend", defects),
        ("Scores", grades),
        ("Other findings", bullets(&verdict.findings)),
    ];
    let parts = parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| format!("\n\n## {title}\n\n{text}"));
    format!(
        "{}. {}{}",
        verdict.gist(),
        verdict.summary,
        parts.collect::<String>()
    )
}

fn complaint(result: &CriterionResult) -> String {
    let CriterionResult {
        criterion: Criterion { id, .. },
        note,
        ..
    } = result;
    if result.standing != Standing::Failed {
        return format!(
            "{id} could not be confirmed. Make sure that it holds, every time, and is easy to reach. {note}"
        );
    }
    let red = result.replays.iter().filter(|it| it.colour == Colour::Red);
    let red: String = red.map(|it| format!("\n{}", replay(it))).collect();
    format!("{id} failed: {note}{red}")
}

pub fn launch(launch: &Launch) -> String {
    let setup = launch
        .setup
        .iter()
        .map(|command| format!("Set-up: `{command}`"));
    bullets(
        setup.chain(
            launch
                .start
                .iter()
                .map(|command| format!("Start: `{command}`, ready at {}", launch.url())),
        ),
    )
}

pub fn bullets(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines
        .into_iter()
        .map(|line| format!("- {}\n", line.as_ref().replace('\n', "\n  ")))
        .collect::<String>()
        .trim_end()
        .to_owned()
}

fn fixed_commands(job: &Job) -> String {
    let tests = bullets(
        job.tests
            .iter()
            .map(|test| format!("Must pass before the finished app is judged: `{test}`")),
    );
    format!("{}\n{tests}", launch(&Launch::of_job(job)))
}
