//! Traces one command and all that it starts, until its shell ends or it trespasses.

use std::{
    collections::HashSet,
    fs::File,
    io,
    os::{
        fd::AsFd,
        unix::{fs::FileExt, process::CommandExt},
    },
    process::Command,
};

use nix::{
    errno::Errno,
    sys::{
        ptrace::{self, Options},
        signal::{Signal, kill},
    },
    unistd::Pid,
};
use triyoke_protocol::Exit;

use super::{ENTER, Order, Report, load, store, tracee::Tracee, watch::Watch};
use crate::shell::spawn::memory_file;

const OPTIONS: Options = Options::PTRACE_O_TRACESECCOMP
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACECLONE)
    .union(Options::PTRACE_O_TRACEEXEC)
    // If the supervisor dies, nothing goes on unwatched.
    .union(Options::PTRACE_O_EXITKILL);

enum Event {
    Ended(Exit),
    Signal(i32),
    Trace(i32),
}

struct Supervisor {
    watch: Watch,
    shell: Pid,
    /// The threads that have had their first stop, and still live.
    live: HashSet<Pid>,
    /// The shell itself has started, so the filter is in place.
    is_confined: bool,
}

pub fn supervise() -> io::Result<()> {
    let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let order: Order = load(&file)?;
    let script = memory_file()?;
    script.write_all_at(order.script.as_bytes(), 0)?;
    // Orphans become its children, so that it can wait for the last of them.
    nix::sys::prctl::set_child_subreaper(true)?;
    let child = Command::new(std::env::current_exe()?)
        .arg(ENTER)
        .stdin(script)
        .process_group(0)
        .spawn()?;
    let mut supervisor = Supervisor {
        watch: Watch::new(order.rules, order.proxy_port),
        shell: Pid::from_raw(child.id() as i32),
        live: HashSet::new(),
        is_confined: false,
    };
    let ending = supervisor.follow();
    supervisor.end_all();
    let (exit, trespass) = ending?;
    let report = Report {
        exit,
        trespass,
        made: supervisor.watch.into_made(),
    };
    store(&file, &report)
}

impl Supervisor {
    fn follow(&mut self) -> io::Result<(Exit, Option<String>)> {
        loop {
            let (pid, event) = next_event()?;
            let mut signal = 0;
            match event {
                Event::Ended(exit) => {
                    self.live.remove(&pid);
                    if pid != self.shell {
                        continue;
                    }
                    return match (self.is_confined, exit) {
                        (false, Exit::Code(_)) => Err(io::Error::other("the command was not run")),
                        _ => Ok((exit, None)),
                    };
                }
                // Each thread begins with a stop that is meant for its tracer alone.
                Event::Signal(libc::SIGSTOP) if self.live.insert(pid) => {
                    self.watch.adopt(pid);
                    if pid == self.shell {
                        ptrace::setoptions(pid, OPTIONS)?;
                    }
                }
                Event::Signal(number) => signal = number,
                Event::Trace(libc::PTRACE_EVENT_SECCOMP) => {
                    if let Err(trespass) = self.watch.judge(&Tracee(pid)) {
                        // A call whose thread is killed at this stop is never made.
                        let _ = kill(pid, Signal::SIGKILL);
                        return Ok((Exit::Signal(libc::SIGKILL), Some(trespass)));
                    }
                }
                Event::Trace(libc::PTRACE_EVENT_EXEC) => {
                    self.is_confined = true;
                    // A thread that runs a program takes its process's id.
                    if let Some(former) = other_thread(pid).filter(|it| *it != pid) {
                        self.live.remove(&former);
                    }
                }
                Event::Trace(_) => other_thread(pid)
                    .into_iter()
                    .for_each(|new| self.watch.adopt(new)),
            }
            resume(pid, signal);
        }
    }

    /// A signal fails only if its process has just gone.
    fn end_all(&self) {
        for pid in &self.live {
            let _ = kill(*pid, Signal::SIGKILL);
        }
        while let Ok((pid, event)) = next_event() {
            if !matches!(event, Event::Ended(_)) {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
    }
}

/// The thread that the event at which `pid` has stopped is about.
fn other_thread(pid: Pid) -> Option<Pid> {
    ptrace::getevent(pid).ok().map(|id| Pid::from_raw(id as _))
}

/// Calls libc itself, as [`resume`] does, because nix cannot name real-time signals, which threads
/// use.
#[allow(unsafe_code)]
fn next_event() -> nix::Result<(Pid, Event)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the status, and nothing else is passed by address.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) })?;
    let event = match status >> 16 {
        _ if libc::WIFEXITED(status) => Event::Ended(Exit::Code(libc::WEXITSTATUS(status))),
        _ if libc::WIFSIGNALED(status) => Event::Ended(Exit::Signal(libc::WTERMSIG(status))),
        0 => Event::Signal(libc::WSTOPSIG(status)),
        event => Event::Trace(event),
    };
    Ok((Pid::from_raw(pid), event))
}

/// It fails only for a thread that has been killed, whose end is the next event.
#[allow(unsafe_code)]
fn resume(pid: Pid, signal: i32) {
    // SAFETY: PTRACE_CONT takes two numbers, and touches no memory of this process.
    unsafe { libc::ptrace(libc::PTRACE_CONT, pid.as_raw(), 0usize, signal as usize) };
}
