//! One run of a check, from a reset app.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::json;
use triyoke_action::{Action, ClockChange, Request};
use triyoke_browser::{CheckMode, Screenshot, Stop};
use triyoke_domain::{
    Check, Colour, Replay, StepResult,
    proof::{Attempt, CARRIED_FILES, Move, openings},
    text::excerpt,
};

use crate::{Fault, Freedom, Result, Running, Tried};

const REPORT_BYTES: usize = 1500;
const OUTPUT_BYTES: usize = 600;

pub(crate) struct Run<'a> {
    running: &'a Running,
    check: &'a Check,
    how: Attempt,
    /// Whether an agent waits for the result. It needs the page where the check failed, and no
    /// pictures but those that it asked for.
    is_new: bool,
    /// The places of the moves before which the app's first page is opened.
    openings: Vec<usize>,
    has_crashed: bool,
    tried: Tried,
}

/// A move, and its place among the check's.
type Placed = (usize, Move);

impl<'a> Run<'a> {
    pub fn new(
        running: &'a Running,
        check: &'a Check,
        commit: &str,
        how: Attempt,
        is_new: bool,
    ) -> Self {
        let tried = Tried::of(Replay::unrun(check, commit, Colour::Green, String::new()));
        Self {
            running,
            check,
            how,
            is_new,
            openings: Vec::new(),
            has_crashed: false,
            tried,
        }
    }

    /// None if the browser crashed.
    pub async fn run(mut self) -> Result<Option<Tried>> {
        match self.check.moves() {
            Err(problem) => self.refuse(problem),
            Ok(_) if self.check.uses_browser() && self.running.launch.start.is_none() => {
                self.refuse("the app has no start command, so it has no page".into());
            }
            Ok(moves) => match self.reset().await? {
                Ok(()) if self.how == Attempt::WithoutApp => self.run_without_app(moves).await?,
                Ok(()) => self.run_all(moves).await?,
                Err(fault) => {
                    self.tried.replay.colour = Colour::Red;
                    self.tried.replay.note = excerpt(&fault.report, REPORT_BYTES);
                }
            },
        }
        Ok((!self.has_crashed).then_some(self.tried))
    }

    /// Runs the moves with no reset. Only if it `opens` does it open the app's first page for them.
    /// None if the browser crashed.
    pub async fn go_on(mut self, opens: bool) -> Result<Option<Tried>> {
        let moves = self.check.moves().unwrap_or_default();
        if opens {
            self.run_all(moves).await?;
        } else {
            self.run_placed(moves.into_iter().enumerate().collect())
                .await?;
        }
        Ok((!self.has_crashed).then_some(self.tried))
    }

    async fn run_all(&mut self, moves: Vec<Move>) -> Result<()> {
        let is_left_out = |step: &Move| self.how == Attempt::WithoutInput && step.is_input();
        let moves: Vec<Placed> = moves
            .into_iter()
            .enumerate()
            .filter(|(_, it)| !is_left_out(it))
            .collect();
        let opens = openings(moves.iter().map(|(_, step)| step));
        let opening = moves.iter().zip(opens).filter(|(_, opens)| *opens);
        self.openings = opening.map(|((at, _), _)| *at).collect();
        self.run_placed(moves).await
    }

    async fn run_placed(&mut self, moves: Vec<Placed>) -> Result<()> {
        let uses_browser = self.check.uses_browser();
        let are_both_actions = |(_, one): &Placed, (_, next): &Placed| {
            uses_browser && one.action().and(next.action()).is_some()
        };
        let freedom = if uses_browser {
            Freedom::Scratch
        } else {
            Freedom::Tool
        };
        for group in moves.chunk_by(are_both_actions) {
            let (at, first) = &group[0];
            match first {
                Move::Act(request) => match &request.action {
                    Action::Clock(change) if !uses_browser => {
                        self.change_clock(*at, change).await?
                    }
                    _ => self.browse(group).await?,
                },
                Move::Shell { command, .. } => self.command(*at, command, freedom).await?,
                Move::Stop => self.running.stop().await.map(|()| self.done(*at))?,
                Move::Restart => self
                    .running
                    .restart()
                    .await
                    .map(|it| self.started(*at, it))?,
                Move::Reset => self.reset().await.map(|it| self.started(*at, it))?,
            }
            if !self.tried.replay.is_green() {
                break;
            }
        }
        if self.how == Attempt::First && uses_browser && !self.has_crashed {
            self.tried.leads = self.running.workspace.browser.leads().await?;
        }
        Ok(())
    }

    /// Runs only the commands. With no app left to write them, files that appear among a server's
    /// are the check's own work, so it is refused. A tool's check may make its inputs there.
    async fn run_without_app(&mut self, moves: Vec<Move>) -> Result<()> {
        let is_served = self.running.launch.start.is_some();
        let freedom = if is_served {
            Freedom::Scratch
        } else {
            Freedom::Tool
        };
        self.running.take_app_away().await?;
        for (at, step) in moves.iter().enumerate() {
            if let Move::Shell { command, .. } = step {
                self.command(at, command, freedom).await?;
            }
            match self.tried.replay.colour {
                Colour::Refused if !is_served => self.tried.replay.colour = Colour::Red,
                Colour::Refused => break,
                _ => {}
            }
        }
        // Whoever uses the sandbox next expects the app there, and learns if it does not start.
        self.running.reset().await.map(drop)
    }

    async fn reset(&mut self) -> Result<Result<(), Fault>> {
        let started = self.running.reset_at(self.check.start_time()).await?;
        let own = self
            .check
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(CARRIED_FILES) && !path.contains("/../"));
        for (path, contents) in own {
            // A file that cannot be read is missing when it is uploaded, and the check says so.
            if let Ok(bytes) = BASE64_STANDARD.decode(contents) {
                self.running
                    .workspace
                    .sandbox
                    .write_file(path, bytes)
                    .await?;
            }
        }
        Ok(started)
    }

    async fn browse(&mut self, group: &[Placed]) -> Result<()> {
        let actions = self.with_opening(group);
        let requests: Vec<Request> = actions.iter().map(|(_, request)| request.clone()).collect();
        let mode = CheckMode {
            seed: self.check.seed,
            empty_pages: self.how == Attempt::OnEmptyPages,
            pictures: self.how == Attempt::First && !self.is_new,
            shows_page: self.is_new,
        };
        let checked = self
            .running
            .workspace
            .browser
            .check(&requests, mode)
            .await?;
        let mut last = group[0].0;
        for ((at, request), picture) in actions.iter().zip(checked.pictures) {
            last = *at;
            self.done(*at);
            if let Some(picture) = picture {
                self.keep_picture(*at, request, picture);
            }
        }
        self.tried.screenshots.extend(checked.report.screenshots);
        self.tell(&checked.report.text);
        match checked.stop {
            None => {}
            Some(Stop::Failed(found)) => {
                self.fail(last, &found);
                if !self.is_new {
                    self.tried.replay.note = excerpt(checked.report.text.trim(), REPORT_BYTES);
                }
            }
            Some(Stop::Refused(why)) => self.refuse(format!("step {}: {why}", last + 1)),
            Some(Stop::Crashed) => {
                self.has_crashed = true;
                self.tried.replay.colour = Colour::Red;
            }
        }
        Ok(())
    }

    /// The group's actions. Opening the app's first page is a part of the action that needs it.
    fn with_opening(&self, group: &[Placed]) -> Vec<(usize, Request)> {
        let goto = json!({"do": "goto", "url": self.running.launch.url()});
        let goto = triyoke_action::request(&goto).ok();
        let mut actions = Vec::new();
        for (at, step) in group {
            let opening = goto.iter().filter(|_| self.openings.contains(at));
            actions.extend(opening.map(|goto| (*at, goto.clone())));
            if let Move::Act(request) = step {
                actions.push((*at, (**request).clone()));
            }
        }
        actions
    }

    async fn change_clock(&mut self, at: usize, change: &ClockChange) -> Result<()> {
        match self.running.workspace.clock().change(change).await? {
            Ok(_) => self.done(at),
            Err(why) => self.refuse(format!("step {}: {why}", at + 1)),
        }
        Ok(())
    }

    async fn command(&mut self, at: usize, command: &str, freedom: Freedom) -> Result<()> {
        let confined = self.running.run_confined(command, freedom).await?;
        let output = confined.output;
        let text = output.text.trim();
        if let Some(trespass) = confined.trespass {
            self.refuse(format!("step {}: {trespass}", at + 1));
        } else if output.exit.success() {
            self.done(at);
            let shown = (!text.is_empty()).then(|| excerpt(text, OUTPUT_BYTES));
            self.tell(
                &shown
                    .iter()
                    .map(|it| format!("Step {}: {it}", at + 1))
                    .collect::<String>(),
            );
            self.tried.replay.steps[at].found = shown;
        } else {
            self.fail(at, format!("{}\n{text}", output.exit).trim());
        }
        Ok(())
    }

    fn keep_picture(&mut self, at: usize, request: &Request, picture: Screenshot) {
        self.tried.replay.steps[at].picture = Some(blake3::hash(&picture.bytes).to_string());
        self.tried.pictures.push(Bytes::from(picture.bytes.clone()));
        if matches!(request.action, Action::Look(_)) {
            self.tried.screenshots.push(picture);
        }
    }

    fn started(&mut self, at: usize, started: Result<(), Fault>) {
        match started {
            Ok(()) => self.done(at),
            Err(fault) => self.fail(at, &fault.report),
        }
    }

    fn done(&mut self, at: usize) {
        self.tried.replay.steps[at].result = StepResult::Done;
    }

    fn fail(&mut self, at: usize, found: &str) {
        let replay = &mut self.tried.replay;
        replay.colour = Colour::Red;
        replay.steps[at].result = StepResult::Failed;
        replay.steps[at].found = Some(excerpt(found, REPORT_BYTES));
    }

    fn refuse(&mut self, why: String) {
        self.tried.replay.colour = Colour::Refused;
        self.tried.replay.note = why;
    }

    fn tell(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.tried.output += &format!("\n{}", text.trim());
        }
    }
}
