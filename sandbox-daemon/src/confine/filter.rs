//! The traced side: it submits to the supervisor, and becomes the command's shell.

use std::{collections::BTreeMap, error::Error, io, os::unix::process::CommandExt, process};

use libc::c_long;
use nix::sys::{
    ptrace,
    signal::{Signal, raise},
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::calls;

/// The script is the standard input, so that a `pkill -f` in it does not match its own shell.
const PRELUDE: &str = r#"IFS= read -r -N 9999999 __text; exec </dev/null; eval "$__text""#;
const STANDARD_ERROR: u64 = 2;

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Returns only if it fails, and then the command has not run.
pub fn enter() -> io::Result<()> {
    ptrace::traceme().map_err(|errno| io::Error::other(format!("ptrace: {errno}")))?;
    raise(Signal::SIGSTOP)?;
    install().map_err(|error| io::Error::other(format!("seccomp: {error}")))?;
    Err(process::Command::new("bash").args(["-c", PRELUDE]).exec())
}

fn install() -> Result<(), Box<dyn Error>> {
    let traced = calls::numbers().map(|number| Ok((number, when(number)?)));
    let traced = traced.collect::<Result<Rules, BackendError>>()?;
    apply(traced, SeccompAction::Trace(0))?;
    // A ring's work passes no filter. Programs that use one can do without.
    let rings = Rules::from([(libc::SYS_io_uring_setup, Vec::new())]);
    apply(rings, SeccompAction::Errno(libc::ENOSYS as u32))
}

fn apply(rules: Rules, action: SeccompAction) -> Result<(), Box<dyn Error>> {
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, architecture)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Spares the commonest calls a stop where they cannot change a file. No rules means always.
fn when(number: c_long) -> Result<Vec<SeccompRule>, BackendError> {
    let compare =
        |argument, how, value| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, how, value);
    let has =
        |argument, flag: i32| compare(argument, SeccompCmpOp::MaskedEq(flag as u64), flag as u64);
    let opens_to_change = |argument| {
        [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC]
            .into_iter()
            .map(|flag| SeccompRule::new(vec![has(argument, flag)?]))
            .collect()
    };
    let conditions = match number {
        libc::SYS_openat => return opens_to_change(2),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => return opens_to_change(1),
        libc::SYS_write | libc::SYS_writev => vec![compare(0, SeccompCmpOp::Gt, STANDARD_ERROR)?],
        libc::SYS_mmap => vec![has(2, libc::PROT_WRITE)?, has(3, libc::MAP_SHARED)?],
        libc::SYS_dup3 => vec![compare(1, SeccompCmpOp::Le, STANDARD_ERROR)?],
        #[cfg(target_arch = "x86_64")]
        libc::SYS_dup2 => vec![compare(1, SeccompCmpOp::Le, STANDARD_ERROR)?],
        _ => return Ok(Vec::new()),
    };
    Ok(vec![SeccompRule::new(conditions)?])
}
