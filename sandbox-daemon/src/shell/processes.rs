//! Starts, reaps and ends every process in the sandbox.

use std::{
    collections::{HashMap, HashSet},
    io,
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    sync::{Arc, Mutex},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{Instant, sleep},
};
use triyoke_protocol::{Exit, Script};

use super::{
    descendants::{Member, descendants},
    spawn::{Gate, Launcher, Streams},
};
use crate::blocking::lock;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// How long processes may take to go after SIGKILL.
const KILL_WAIT: Duration = Duration::from_secs(20);
const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(50);

pub struct Processes {
    launcher: Launcher,
    /// Each shell whose process group still has members.
    groups: Mutex<HashMap<Pid, watch::Sender<Ends>>>,
    /// Sessions that only their owner ends.
    spared: Mutex<HashSet<Pid>>,
    /// Held while all unspared processes are being ended, which must not catch the next command
    /// too.
    sweep: tokio::sync::Mutex<()>,
}

/// A shell, whose id is also that of its group and session.
#[derive(Clone)]
pub struct Process {
    pub pid: Pid,
    ends: watch::Receiver<Ends>,
}

#[derive(Clone, Copy, Default)]
pub struct Ends {
    pub shell: Option<Exit>,
    /// How the last member of the group ended.
    pub group: Option<Exit>,
}

impl Process {
    pub fn ends(&self) -> Ends {
        *self.ends.borrow()
    }

    /// `None` if that end can no longer be seen, because the processes left the group.
    pub async fn wait(&self, which: fn(&Ends) -> Option<Exit>) -> Option<Exit> {
        self.ends
            .clone()
            .wait_for(|ends| which(ends).is_some())
            .await
            .ok()
            .and_then(|ends| which(&ends))
    }

    pub fn has_members(&self) -> bool {
        self.ends.has_changed().is_ok()
    }
}

impl Processes {
    pub fn start(launcher: Launcher) -> io::Result<Arc<Self>> {
        let processes = Arc::new(Self {
            launcher,
            groups: Mutex::default(),
            spared: Mutex::default(),
            sweep: Default::default(),
        });
        let reaper = processes.clone();
        let mut deaths = signal(SignalKind::child())?;
        tokio::spawn(async move {
            while deaths.recv().await.is_some() {
                reaper.reap();
            }
        });
        Ok(processes)
    }

    pub async fn spawn(&self, script: &Script, streams: &Streams<'_>) -> io::Result<Process> {
        let (process, gate) = self.spawn_gated(script, streams).await?;
        gate.open(&script.text)?;
        Ok(process)
    }

    /// A shell in the script's folder and environment, which has yet to be given a text.
    pub async fn spawn_gated(
        &self,
        script: &Script,
        streams: &Streams<'_>,
    ) -> io::Result<(Process, Gate)> {
        let _between_sweeps = self.sweep.lock().await;
        // Held throughout, so that the reaper cannot meet the child before it is listed.
        let mut groups = lock(&self.groups);
        let (pid, gate) = self.launcher.launch(script, streams)?;
        let (sender, ends) = watch::channel(Ends::default());
        groups.insert(pid, sender);
        Ok((Process { pid, ends }, gate))
    }

    /// Keeps a process and its descendants out of [`Self::unspared`].
    pub fn spare(&self, process: &Process) {
        lock(&self.spared).insert(process.pid);
    }

    pub async fn stop_sparing(&self, process: &Process) {
        let _between_sweeps = self.sweep.lock().await;
        lock(&self.spared).remove(&process.pid);
    }

    pub fn unspared(&self) -> Vec<Member> {
        let mut members = descendants(&lock(&self.spared).clone());
        members.retain(|member| !member.within);
        members
    }

    /// Ends a shell's session, and the sessions that its members started.
    pub async fn end(&self, process: &Process) {
        let mut sessions = HashSet::from([process.pid]);
        end_found(GRACE, || {
            let mut members = descendants(&sessions);
            members.retain(|member| member.within);
            // A child that outlives its parent is then still known by its session.
            sessions.extend(members.iter().map(|member| member.session));
            members
        })
        .await;
        lock(&self.spared).remove(&process.pid);
    }

    /// Ends every process that is not spared, and returns whether they all went.
    pub async fn end_unspared(&self) -> bool {
        let _sweep = self.sweep.lock().await;
        end_found(GRACE, || self.unspared()).await
    }

    /// Kills every process that is not spared, with no grace: they do harm for as long as they
    /// live.
    pub async fn kill_unspared(&self) {
        let _sweep = self.sweep.lock().await;
        end_found(Duration::ZERO, || self.unspared()).await;
    }

    pub async fn end_everything(&self) {
        let _sweep = self.sweep.lock().await;
        end_found(Duration::ZERO, || descendants(&HashSet::new())).await;
    }

    fn reap(&self) {
        let mut groups = lock(&self.groups);
        // Zombies are members. So a group that is empty already lost its last one to another group.
        groups.retain(|group, ends| ends.borrow().shell.is_none() || has_members(*group));
        while let Some((pid, exit)) = reap_one() {
            if let Some(ends) = groups.get(&pid) {
                ends.send_modify(|ends| ends.shell = Some(exit));
            }
            let is_over = |group: &Pid, ends: &mut watch::Sender<Ends>| {
                ends.borrow().shell.is_some() && !has_members(*group)
            };
            for (_, ends) in groups.extract_if(is_over) {
                ends.send_modify(|ends| ends.group = Some(exit));
            }
        }
    }
}

/// Ends the processes that `find` lists, and returns whether they all went.
///
/// It signals whole groups, which a fork bomb cannot outrun. A descendant's group holds only
/// descendants, because every child starts a session.
async fn end_found(grace: Duration, mut find: impl FnMut() -> Vec<Member>) -> bool {
    let started = Instant::now();
    let mut poll = FIRST_POLL;
    let mut asked = HashSet::new();
    while started.elapsed() < grace + KILL_WAIT {
        let groups: HashSet<Pid> = find().iter().map(|member| member.group).collect();
        if groups.is_empty() {
            return true;
        }
        for group in groups {
            // A signal fails only when its group has just gone.
            if started.elapsed() >= grace {
                let _ = killpg(group, Signal::SIGKILL);
            } else if asked.insert(group) {
                let _ = killpg(group, Signal::SIGTERM);
            }
        }
        sleep(poll).await;
        poll = LONGEST_POLL.min(poll * 2);
    }
    false
}

fn has_members(group: Pid) -> bool {
    killpg(group, None).is_ok()
}

/// Reaps one child that has ended. Calls libc itself, because nix loses the id of a child that a
/// real-time signal killed.
#[allow(unsafe_code)]
fn reap_one() -> Option<(Pid, Exit)> {
    let mut raw = 0;
    // SAFETY: `raw` is a valid place for the status, and nothing else is passed by address.
    let pid = unsafe { libc::waitpid(-1, &raw mut raw, libc::WNOHANG) };
    let status = ExitStatus::from_raw(raw);
    let exit = status
        .code()
        .map(Exit::Code)
        .or(status.signal().map(Exit::Signal))?;
    (pid > 0).then_some((Pid::from_raw(pid), exit))
}
