//! Sets an app up, starts it and resets it, the same way every time.

use std::time::Duration;

use tokio::sync::Mutex;
use triyoke_domain::{Launch, text::excerpt};
use triyoke_egress::Incident;
use triyoke_sandbox::{Command, JobId};

use crate::{Result, Workspace, WorkspaceError};

const COMMAND_DEADLINE: Duration = Duration::from_secs(20 * 60);
const START_DEADLINE: Duration = Duration::from_secs(180);
/// A start command may exit and leave its server behind, which then gets this long to answer.
const DETACHED_START_DEADLINE: Duration = Duration::from_secs(15);
const LOG_BYTES: usize = 6000;
/// How npm and pip report a registry's passing errors, which the proxy cannot see inside HTTPS.
const REGISTRY_TROUBLE: [&str; 6] =
    ["code E50", "code E429", "code ECONNRESET", "code ETIMEDOUT", "too many 50", "429 Client Error"];

/// Something that is wrong with the app, told in a first line and then its log.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub report: String,
    /// What the sandbox was not allowed to reach meanwhile, each with the setting that would allow it.
    pub refusals: Vec<String>,
}

/// An app that has been set up, and can be returned to that state.
pub struct Running {
    pub workspace: Workspace,
    pub launch: Launch,
    server: Mutex<Option<JobId>>,
}

impl Workspace {
    /// Fills in the conventional `setup.sh` and `init.sh`, where the workspace has them.
    pub async fn complete(&self, launch: Launch) -> Result<Launch> {
        let present = self.sandbox.run(Command::new("ls setup.sh init.sh 2>/dev/null")).await?.text;
        let script = |name| present.lines().any(|line| line == name).then(|| format!("bash {name}"));
        Ok(launch.or(Launch { setup: script("setup.sh"), start: script("init.sh"), url: None }))
    }

    pub async fn set_up(&self, launch: &Launch) -> Result<Result<(), Fault>> {
        match &launch.setup {
            Some(command) => {
                self.must_pass("Set-up", command).await?.map_or_else(unless_registry_is_down, |()| Ok(Ok(())))
            }
            None => Ok(Ok(())),
        }
    }

    /// Sets the app up, runs `tests` and starts it. `needs_page` makes an app with nothing to start a fault.
    pub async fn launch(&self, launch: &Launch, tests: &[String], needs_page: bool) -> Result<Result<Running, Fault>> {
        if needs_page && launch.start.is_none() {
            return self.fault("The app does not say how it starts: there is no init.sh.", "").map(Err);
        }
        if let Err(fault) = self.set_up(launch).await? {
            return Ok(Err(fault));
        }
        self.sandbox.stop_all().await?;
        self.sandbox.mark().await?;
        self.browser.set_base_url(launch.url());
        let running = Running { workspace: self.clone(), launch: launch.clone(), server: Mutex::default() };
        if let Err(fault) = running.start().await? {
            return Ok(Err(fault));
        }
        for test in tests {
            if let Err(fault) = self.must_pass("The test command", test).await? {
                return Ok(Err(fault));
            }
        }
        let fresh = if tests.is_empty() { Ok(()) } else { running.reset().await? };
        Ok(fresh.map(|()| running))
    }

    async fn must_pass(&self, what: &str, command: &str) -> Result<Result<(), Fault>> {
        self.proxy.take_incidents();
        let output = self.sandbox.run(Command::new(command).timeout(COMMAND_DEADLINE).output_cap(LOG_BYTES)).await?;
        if output.exit.success() {
            return Ok(Ok(()));
        }
        let log = [vec![output.text], output.notices].concat().join("\n");
        self.fault(&format!("{what} `{command}` failed ({}).", output.exit), &log).map(Err)
    }

    /// Blames the app only if every host that it was allowed to use answered.
    fn fault(&self, what: &str, log: &str) -> Result<Fault> {
        let incidents = self.proxy.take_incidents();
        if let Some(outage) = incidents.iter().find(|incident| matches!(incident, Incident::Unreachable { .. })) {
            return Err(WorkspaceError::Outage(format!("{what} A host that it needs is down: {outage}")));
        }
        let refusals: Vec<String> = incidents.iter().map(Incident::to_string).collect();
        let report = format!("{what}\n{}\n{}", excerpt(log.trim(), LOG_BYTES), refusals.join("\n"));
        Ok(Fault { report: report.trim().to_owned(), refusals })
    }
}

fn unless_registry_is_down(fault: Fault) -> Result<Result<(), Fault>> {
    match fault.report.lines().skip(1).find(|line| REGISTRY_TROUBLE.iter().any(|sign| line.contains(sign))) {
        Some(line) => Err(WorkspaceError::Outage(format!("A package registry is in trouble: {line}"))),
        None => Ok(Err(fault)),
    }
}

impl Running {
    /// Files as after set-up, a restart, and a new browser context.
    pub async fn reset(&self) -> Result<Result<(), Fault>> {
        self.workspace.browser.reset().await?;
        self.workspace.sandbox.stop_all().await?;
        self.workspace.sandbox.reset().await?;
        self.start().await
    }

    /// Restarts the app and leaves its files and the browser as they are.
    pub async fn restart(&self) -> Result<Result<(), Fault>> {
        self.workspace.sandbox.stop_all().await?;
        self.start().await
    }

    /// What the app has written since this was last asked.
    pub async fn log(&self) -> Result<String> {
        let Some(server) = *self.server.lock().await else { return Ok(String::new()) };
        Ok(self.workspace.sandbox.job_output(server, Duration::ZERO).await?.text)
    }

    async fn start(&self) -> Result<Result<(), Fault>> {
        let Some(command) = &self.launch.start else { return Ok(Ok(())) };
        let (sandbox, url) = (&self.workspace.sandbox, self.launch.url());
        let (port, path) = match Launch::local_address(url) {
            Ok(address) => address,
            Err(problem) => return self.workspace.fault(&format!("The app's URL {problem}."), "").map(Err),
        };
        self.workspace.proxy.take_incidents();
        let server = sandbox.start_job(command).await?;
        *self.server.lock().await = Some(server);

        let began = tokio::time::Instant::now();
        let (mut log, mut deadline, mut exit) = (String::new(), START_DEADLINE, None);
        let status = loop {
            let status = sandbox.wait_http(port, &path, Duration::from_millis(500)).await?;
            if status.is_some_and(|status| status < 500) {
                return Ok(Ok(()));
            }
            let output = sandbox.job_output(server, Duration::ZERO).await?;
            log = excerpt(&(log + &output.text + &output.notices.concat()), 4 * LOG_BYTES);
            if let (None, Some(ended)) = (exit, output.exit) {
                deadline = if ended.success() { began.elapsed() + DETACHED_START_DEADLINE } else { Duration::ZERO };
                exit = Some(ended);
            }
            if began.elapsed() >= deadline {
                break status;
            }
        };
        let ending = exit.map_or(format!("ran for {} s", deadline.as_secs()), |exit| format!("ended ({exit})"));
        let answer = status.map_or("never answered".to_owned(), |status| format!("answered with status {status}"));
        self.workspace
            .fault(&format!("The app did not start: `{command}` {ending}, and {url} {answer}."), &log)
            .map(Err)
    }
}
