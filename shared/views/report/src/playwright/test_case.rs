//! One check as one test.

use base64::prelude::{BASE64_STANDARD, Engine};
use triyoke_action::Action;
use triyoke_domain::{
    Check, Criterion, Launch,
    proof::{CARRIED_FILES, Move, objection, openings},
    text::headline,
};

use super::{
    literal::{comment, string},
    statement,
};
use crate::files::json;

const LONGEST_TITLE: usize = 160;
const LONGEST_REASON: usize = 500;

pub struct TestCase {
    pub title: String,
    /// The files that the check carries, by their paths in the support folder.
    pub carried: Vec<(String, Vec<u8>)>,
    comments: Vec<String>,
    fixtures: Vec<&'static str>,
    body: Vec<String>,
}

impl TestCase {
    /// `refusal` is why a replay refused the check, if one did.
    pub fn of(
        check: &Check,
        criterion: &Criterion,
        launch: &Launch,
        refusal: Option<&str>,
    ) -> Self {
        let mut case = Self::about(criterion);
        if let Some(note) = &check.failure {
            case.comments.push(comment("What went wrong", note));
            case.title += if check.defect {
                " (a defect)"
            } else {
                " (a failure)"
            };
        }
        let moves = match runnable(check, launch, refusal) {
            Ok(moves) => moves,
            Err(reason) => return case.skipped(&reason),
        };
        case.prepare(check, &moves);
        case.add_steps(check, &moves, &criterion.outcomes(), launch);
        match objection(check, criterion) {
            Some(why) => case.skipped(&format!("Its steps held, but are no proof: {why}.")),
            None if moves.iter().any(Move::is_look) => {
                case.skipped("Not judged: its steps held, but the attached picture needs an eye.")
            }
            None => case,
        }
    }

    pub fn without_check(criterion: &Criterion) -> Self {
        Self::about(criterion).skipped("The criterion has no check of its own.")
    }

    pub fn source(&self, title: &str) -> String {
        let fixtures = match self.fixtures[..] {
            [] => String::new(),
            _ => format!("{{ {} }}", self.fixtures.join(", ")),
        };
        let opening = format!("test({}, async ({fixtures}) => {{", string(title));
        let body = self.body.iter().map(|line| format!("  {line}"));
        let lines = self.comments.iter().cloned().chain([opening]).chain(body);
        lines.map(|line| line + "\n").collect::<String>() + "});\n"
    }

    fn about(criterion: &Criterion) -> Self {
        let (doing, outcomes) = criterion.parts();
        let title = headline(&format!("{}: {doing}", criterion.id), LONGEST_TITLE);
        let mut comments = Vec::new();
        if !criterion.story.is_empty() {
            comments.push(comment("Story", &criterion.story));
        }
        if title.ends_with('…') {
            comments.push(comment("Criterion", &doing));
        }
        let listed = (1..).zip(&outcomes).filter(|(_, it)| **it != doing);
        comments.extend(listed.map(|(number, it)| comment(&format!("Outcome {number}"), it)));
        Self {
            title,
            carried: Vec::new(),
            comments,
            fixtures: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Whatever came before, it does not end as passed.
    fn skipped(mut self, reason: &str) -> Self {
        let reason = string(&headline(reason, LONGEST_REASON));
        self.body.push(format!("test.skip(true, {reason});"));
        self
    }

    fn prepare(&mut self, check: &Check, moves: &[Move]) {
        let own = check
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(CARRIED_FILES) && !path.contains("/../"));
        for (number, (path, contents)) in (1..).zip(own) {
            // As in a replay, a file that cannot be read is missing when it is uploaded.
            if let Ok(bytes) = BASE64_STANDARD.decode(contents) {
                let source = format!("files/{}-{number}", check.digest());
                let carry = format!("app.carry({}, {});", string(path), string(&source));
                self.body.push(carry);
                self.carried.push((source, bytes));
            }
        }
        if !check.replies.is_empty() {
            let source = format!("files/{}-replies.json", check.digest());
            let play = format!("await app.playModelReplies({});", string(&source));
            self.body.push(play);
            self.carried.push((source, json(&check.replies).into()));
        }
        if check.uses_browser() && check.seed != 0 {
            self.body.push(format!("user.seedRandom({});", check.seed));
        }
        let uses_app = !self.carried.is_empty() || moves.iter().any(|it| it.action().is_none());
        let looks = |step: &Move| step.action().is_some_and(Action::only_looks);
        let fixtures = [
            uses_app.then_some("app"),
            check.uses_browser().then_some("user"),
            moves.iter().any(looks).then_some("screen"),
        ];
        self.fixtures.extend(fixtures.into_iter().flatten());
    }

    fn add_steps(&mut self, check: &Check, moves: &[Move], outcomes: &[String], launch: &Launch) {
        for ((number, step), opens) in (1..).zip(moves).zip(openings(moves)) {
            if opens {
                let opening = Action::Goto(launch.url().to_owned());
                self.body
                    .extend(statement::of_action("Open the app", &opening));
            }
            if outcomes.len() > 1 {
                let shown = step.shows(outcomes).unwrap_or_default().into_iter();
                self.body.extend(shown.map(|outcome| {
                    comment(&format!("Shows outcome {outcome}"), &outcomes[outcome - 1])
                }));
            }
            let title = format!("{number}. {}", step.words());
            self.body
                .extend(statement::of_move(&title, step, check.uses_browser()));
        }
    }
}

/// The check's moves, or why Playwright cannot run them.
fn runnable(check: &Check, launch: &Launch, refusal: Option<&str>) -> Result<Vec<Move>, String> {
    let moves = check
        .moves()
        .map_err(|problem| format!("The check cannot be read: {problem}."))?;
    let uses_refs = |step: &Move| matches!(step, Move::Act(request) if request.uses_refs());
    if let Some(why) = refusal {
        Err(format!("Triyoke refused the check: {why}."))
    } else if moves.iter().any(uses_refs) {
        Err("The check names an element by a ref, which means nothing in a new browser.".into())
    } else if let Some(what) = moves.iter().find_map(only_in_sandbox) {
        Err(format!(
            "The check uses {what}, which only Triyoke's sandbox has."
        ))
    } else if check.uses_browser() && launch.start.is_none() {
        Err("The app has no start command, so it has no page.".into())
    } else {
        Ok(moves)
    }
}

fn only_in_sandbox(step: &Move) -> Option<&'static str> {
    match step.action()? {
        Action::Clock(_) => Some("the server's clock"),
        Action::Mail { .. } => Some("the app's mail"),

        _ => None,
    }
}
