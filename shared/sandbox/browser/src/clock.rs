//! The one clock of a sandbox's browser, app and database. `deploy/sandbox/clock.c` is its other
//! half.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp};
use triyoke_action::{ClockChange, text::quote};
use triyoke_connection::{Command, Sandbox, SandboxError};

const LIBRARY: &str = "/usr/local/lib/triyoke-clock.so";
/// A reset spares it, so Chromium's mapping of it stays good.
const SHIFT_FILE: &str = "/tmp/.triyoke-clock";

pub struct Clock {
    sandbox: Sandbox,
    /// Nanoseconds ahead of the real time.
    shift: AtomicI64,
}

impl Clock {
    pub(crate) fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            shift: AtomicI64::new(0),
        }
    }

    /// `script`, with all that it starts on this clock. Set-ups stay on the real one, since
    /// registries' certificates hold only for a time.
    pub fn follow(script: &str) -> String {
        let file = format!("[[ -s {SHIFT_FILE} ]] || truncate -s 8 {SHIFT_FILE}");
        let preload = format!(r#"export LD_PRELOAD="{LIBRARY}${{LD_PRELOAD:+:$LD_PRELOAD}}""#);
        format!("if [[ -e {LIBRARY} ]]; then {file}; {preload}; fi; {script}")
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_nanos(self.shift.load(Ordering::Relaxed))
    }

    /// Lets the clock run on from `time`, or from the real time.
    pub async fn set(&self, time: Option<Timestamp>) -> Result<(), SandboxError> {
        let shift = time.map_or(0, |time| {
            time.duration_since(Timestamp::now()).as_nanos() as i64
        });
        if self.shift.swap(shift, Ordering::Relaxed) == shift {
            return Ok(());
        }
        // In place, because running processes have it mapped.
        let write =
            Command::new(format!("cat 1<>{SHIFT_FILE}")).stdin(shift.to_le_bytes().to_vec());
        let output = self.sandbox.run(write).await?;
        if output.exit.success() {
            return Ok(());
        }
        Err(SandboxError::Refused(format!(
            "The clock cannot be set: {}",
            quote(&output.text, 200)
        )))
    }

    /// Returns the new time, or why the clock stays as it is.
    pub async fn change(
        &self,
        change: &ClockChange,
    ) -> Result<Result<Timestamp, String>, SandboxError> {
        let time = self
            .obstacle()
            .await?
            .map_or_else(|| change.after(self.now()), Err);
        if let Ok(time) = time {
            self.set(Some(time)).await?;
        }
        Ok(time)
    }

    /// Why setting the clock would leave one of the servers that run now at another time.
    pub async fn obstacle(&self) -> Result<Option<String>, SandboxError> {
        let script = format!("library={LIBRARY}\n{}", include_str!("find-unclocked.sh"));
        let found = self.sandbox.run(Command::new(script)).await?.text;
        let (kind, name) = found.trim().split_once(' ').unwrap_or((found.trim(), ""));
        let server = format!("the clock cannot reach the server {}", quote(name, 40));
        Ok(match kind {
            "" => None,
            "go" => Some(format!("{server}, since Go asks the kernel for the time")),
            "apart" => Some(format!(
                "{server}. It is statically linked, has lost LD_PRELOAD, or was started by neither \
                 the app's start command nor `background`"
            )),
            _ => Some("this sandbox's image has no clock that can be set".into()),
        })
    }
}
