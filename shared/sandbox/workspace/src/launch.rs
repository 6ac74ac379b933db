//! Sets an app up, starts it and resets it, the same way every time.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Mutex;
use triyoke_browser::Clock;
use triyoke_connection::{Command, JobId, Output};
use triyoke_domain::{Launch, text::excerpt};

use crate::{
    Fault, Result, Workspace,
    fault::{FailedCommand, LOG_BYTES},
};

const PIP_LOG: &str = "/tmp/.triyoke-pip.log";
const READ_PIP_LOG: &str = include_str!("scripts/read-pip-log.sh");
const COMMAND_DEADLINE: Duration = Duration::from_secs(20 * 60);
const START_DEADLINE: Duration = Duration::from_secs(180);
/// A start command may exit and leave its server behind, which then gets this long to answer.
const DETACHED_START_DEADLINE: Duration = Duration::from_secs(15);

/// An app that has been set up, and can be returned to that state.
pub struct Running {
    pub workspace: Workspace,
    pub launch: Launch,
    /// Names the processes that the set-up left running, which were ended.
    pub ended_after_setup: Option<String>,
    server: Mutex<Option<JobId>>,
    /// Whether all its servers follow the sandbox's clock.
    pub(crate) follows_clock: bool,
}

impl Workspace {
    /// Fills in the conventional `setup.sh` and `init.sh`, where the workspace has them.
    pub async fn complete(&self, launch: Launch) -> Result<Launch> {
        let present = self
            .sandbox
            .run(Command::new("ls setup.sh init.sh 2>/dev/null"))
            .await?
            .text;
        let script = |name| {
            present
                .lines()
                .any(|line| line == name)
                .then(|| format!("bash {name}"))
        };
        Ok(launch.or(Launch {
            setup: script("setup.sh"),
            start: script("init.sh"),
            url: None,
        }))
    }

    /// Runs the set-up over whatever the sandbox holds.
    pub async fn set_up(&self, launch: &Launch) -> Result<Result<(), Fault>> {
        let Some(command) = &launch.setup else {
            return Ok(Ok(()));
        };
        self.install(&format!("Set-up `{command}`"), command).await
    }

    /// Runs a command that downloads packages. `name` is the subject of the sentence that says that
    /// it failed.
    pub async fn install(&self, name: &str, command: &str) -> Result<Result<(), Fault>> {
        let output = self
            .run_afresh(&format!("export PIP_LOG={PIP_LOG}; {command}"))
            .await?;
        if output.exit.success() {
            return Ok(Ok(()));
        }
        let reading =
            Command::new(format!("log={PIP_LOG}\n{READ_PIP_LOG}")).output_cap(LOG_BYTES / 2);
        let from_pip = self.sandbox.run(reading).await?.text;
        let what = format!("{name} failed ({}).", output.exit);
        let log = [vec![output.text, from_pip], output.notices]
            .concat()
            .join("\n");
        self.blame(FailedCommand {
            what: &what,
            log: &log,
            in_setup: true,
        })
        .await
        .map(Err)
    }

    /// Sets the app up, runs `tests` and starts it. `needs_page` makes an app with nothing to start
    /// a fault.
    pub async fn launch(
        &self,
        launch: &Launch,
        tests: &[String],
        needs_page: bool,
    ) -> Result<Result<Running, Fault>> {
        if needs_page && launch.start.is_none() {
            return self
                .fault(
                    "The app does not say how it starts: there is no init.sh.",
                    "",
                )
                .await
                .map(Err);
        }
        let ended_after_setup = match self.set_up_once(launch).await? {
            Ok(set_up) => set_up.ended,
            Err(fault) => return Ok(Err(fault)),
        };
        self.sandbox.mark().await?;
        self.browser.set_base_url(launch.url());
        let mut running = Running {
            workspace: self.clone(),
            launch: launch.clone(),
            ended_after_setup,
            server: Mutex::default(),
            follows_clock: false,
        };
        if let Err(fault) = running.start().await? {
            return Ok(Err(running.explained(fault)));
        }
        running.follows_clock = self.clock().obstacle().await?.is_none();
        for test in tests {
            if let Err(fault) = self.test(test).await? {
                return Ok(Err(running.explained(fault)));
            }
        }
        let fresh = if tests.is_empty() {
            Ok(())
        } else {
            running.reset().await?
        };
        Ok(fresh.map(|()| running))
    }

    async fn test(&self, command: &str) -> Result<Result<(), Fault>> {
        let output = self.run_afresh(command).await?;
        if output.exit.success() {
            return Ok(Ok(()));
        }
        let log = [vec![output.text], output.notices].concat().join("\n");
        self.fault(
            &format!("The test command `{command}` failed ({}).", output.exit),
            &log,
        )
        .await
        .map(Err)
    }

    /// Forgets the proxy's earlier incidents, so that a failure is put down only to those of this
    /// command.
    async fn run_afresh(&self, command: &str) -> Result<Output> {
        self.proxy.take_incidents();
        Ok(self
            .sandbox
            .run(
                Command::new(command)
                    .timeout(COMMAND_DEADLINE)
                    .output_cap(LOG_BYTES),
            )
            .await?)
    }
}

impl Running {
    /// Ends every command, puts all files back as after set-up, and starts the app anew, with a new
    /// browser context.
    pub async fn reset(&self) -> Result<Result<(), Fault>> {
        self.reset_at(None).await
    }

    /// The same, with the clock at `time` if the app follows it.
    pub(crate) async fn reset_at(&self, time: Option<Timestamp>) -> Result<Result<(), Fault>> {
        self.workspace.browser.reset().await?;
        self.stop().await?;
        self.workspace.sandbox.reset().await?;
        self.workspace.browser.surroundings.mailbox.empty();
        self.workspace
            .clock()
            .set(time.filter(|_| self.follows_clock))
            .await?;
        self.start().await
    }

    /// Restarts the app and leaves its files and the browser as they are.
    pub async fn restart(&self) -> Result<Result<(), Fault>> {
        self.stop().await?;
        self.start().await
    }

    /// Ends the app's processes, until the next restart or reset.
    pub async fn stop(&self) -> Result<()> {
        Ok(self.workspace.sandbox.stop_all().await?)
    }

    /// What the app has written since this was last asked.
    pub async fn log(&self) -> Result<String> {
        let Some(server) = *self.server.lock().await else {
            return Ok(String::new());
        };
        Ok(self
            .workspace
            .sandbox
            .job_output(server, Duration::ZERO)
            .await?
            .text)
    }

    /// `fault`, with what the app may have missed of its set-up.
    fn explained(&self, mut fault: Fault) -> Fault {
        if let Some(ended) = &self.ended_after_setup {
            fault.report += &format!("\n{ended}");
        }
        fault
    }

    async fn start(&self) -> Result<Result<(), Fault>> {
        self.start_as(&self.launch).await
    }

    pub(crate) async fn start_as(&self, launch: &Launch) -> Result<Result<(), Fault>> {
        let Some(command) = &launch.start else {
            return Ok(Ok(()));
        };
        let sandbox = &self.workspace.sandbox;
        let url = launch.url();
        let (port, path) = match Launch::local_address(url) {
            Ok(address) => address,
            Err(problem) => {
                return self
                    .workspace
                    .fault(&format!("The app's URL {problem}."), "")
                    .await
                    .map(Err);
            }
        };
        self.workspace.proxy.take_incidents();
        let server = sandbox.start_job(Clock::follow(command)).await?;
        *self.server.lock().await = Some(server);

        let began = tokio::time::Instant::now();
        let mut log = String::new();
        let mut deadline = START_DEADLINE;
        let mut exit = None;
        let status = loop {
            let status = match self.launch.scheme() {
                "https" => sandbox.ask_https(port, &path).await?,
                _ => {
                    sandbox
                        .wait_http(port, &path, Duration::from_millis(500))
                        .await?
                }
            };
            if status.is_some_and(|status| status < 500) {
                return Ok(Ok(()));
            }
            let output = sandbox.job_output(server, Duration::ZERO).await?;
            log = excerpt(
                &(log + &output.text + &output.notices.concat()),
                4 * LOG_BYTES,
            );
            if exit.is_none()
                && let Some(ended) = output.exit
            {
                deadline = if ended.success() {
                    began.elapsed() + DETACHED_START_DEADLINE
                } else {
                    Duration::ZERO
                };
                exit = Some(ended);
            }
            if began.elapsed() >= deadline {
                break status;
            }
        };
        let ending = exit.map_or(format!("ran for {} s", deadline.as_secs()), |exit| {
            format!("ended ({exit})")
        });
        let answer = status.map_or("never answered".to_owned(), |status| {
            format!("answered with status {status}")
        });
        let what = format!("The app did not start: `{command}` {ending}, and {url} {answer}.");
        self.workspace.fault(&what, &log).await.map(Err)
    }
}
