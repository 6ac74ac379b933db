//! The system calls that can change something, and what their arguments mean. No I/O.

use libc::c_long;

/// The same number on every architecture, and missing from `libc` on some.
const SYS_FCHMODAT2: c_long = 452;

/// A path as a call names it: a pointer to its text, from a folder's descriptor.
#[derive(Clone, Copy)]
pub struct Name {
    pub folder: i32,
    pub text: u64,
}

pub enum Call {
    Open(Name, i32),
    /// The flags are at this address.
    OpenHow(Name, u64),
    Truncate(Name),
    MakeFolder(Name),
    /// A link, pipe or device.
    Make(Name),
    Remove(Name),
    Rename(Name, Name),
    Link(Name, Name),
    SetMode(Name, u32),
    SetModeOf(i32, u32),
    Write(i32),
    Resize(i32),
    Bind(u64),
    Listen(i32),
    Connect(u64),
    Signal {
        target: i32,
        signal: i32,
    },
    SignalThrough {
        pidfd: i32,
        signal: i32,
    },
}

type Decode = fn([u64; 6]) -> Call;

const EVERYWHERE: &[(c_long, Decode)] = &[
    (libc::SYS_openat, |a| Call::Open(at(a[0], a[1]), a[2] as _)),
    (libc::SYS_openat2, |a| Call::OpenHow(at(a[0], a[1]), a[2])),
    (libc::SYS_truncate, |a| Call::Truncate(here(a[0]))),
    (libc::SYS_mkdirat, |a| Call::MakeFolder(at(a[0], a[1]))),
    (libc::SYS_mknodat, |a| Call::Make(at(a[0], a[1]))),
    (libc::SYS_symlinkat, |a| Call::Make(at(a[1], a[2]))),
    (libc::SYS_unlinkat, |a| Call::Remove(at(a[0], a[1]))),
    (SYS_RENAMEAT, rename_at),
    (libc::SYS_renameat2, rename_at),
    (libc::SYS_linkat, |a| {
        Call::Link(at(a[0], a[1]), at(a[2], a[3]))
    }),
    (libc::SYS_fchmodat, set_mode_at),
    (SYS_FCHMODAT2, set_mode_at),
    (libc::SYS_fchmod, |a| Call::SetModeOf(a[0] as _, a[1] as _)),
    (libc::SYS_write, write::<0>),
    (libc::SYS_writev, write::<0>),
    (libc::SYS_pwrite64, write::<0>),
    (libc::SYS_pwritev, write::<0>),
    (libc::SYS_pwritev2, write::<0>),
    (libc::SYS_fallocate, write::<0>),
    (SYS_SENDFILE, write::<0>),
    (libc::SYS_splice, write::<2>),
    (libc::SYS_copy_file_range, write::<2>),
    (libc::SYS_mmap, write::<4>),
    // Writes to standard output and error are not stopped, so a file that becomes one counts.
    (libc::SYS_dup3, write::<0>),
    (libc::SYS_ftruncate, |a| Call::Resize(a[0] as _)),
    (libc::SYS_bind, |a| Call::Bind(a[1])),
    (libc::SYS_listen, |a| Call::Listen(a[0] as _)),
    (libc::SYS_connect, |a| Call::Connect(a[1])),
    (libc::SYS_kill, signal::<1>),
    (libc::SYS_tkill, signal::<1>),
    (libc::SYS_rt_sigqueueinfo, signal::<1>),
    (libc::SYS_tgkill, signal::<2>),
    (libc::SYS_rt_tgsigqueueinfo, signal::<2>),
    (libc::SYS_pidfd_send_signal, |a| Call::SignalThrough {
        pidfd: a[0] as _,
        signal: a[1] as _,
    }),
];

#[cfg(target_arch = "x86_64")]
const OLDER: &[(c_long, Decode)] = &[
    (libc::SYS_open, |a| Call::Open(here(a[0]), a[1] as _)),
    (libc::SYS_creat, |a| {
        Call::Open(here(a[0]), libc::O_WRONLY | libc::O_CREAT)
    }),
    (libc::SYS_mkdir, |a| Call::MakeFolder(here(a[0]))),
    (libc::SYS_mknod, |a| Call::Make(here(a[0]))),
    (libc::SYS_symlink, |a| Call::Make(here(a[1]))),
    (libc::SYS_unlink, |a| Call::Remove(here(a[0]))),
    (libc::SYS_rmdir, |a| Call::Remove(here(a[0]))),
    (libc::SYS_rename, |a| Call::Rename(here(a[0]), here(a[1]))),
    (libc::SYS_link, |a| Call::Link(here(a[0]), here(a[1]))),
    (libc::SYS_chmod, |a| Call::SetMode(here(a[0]), a[1] as _)),
    (libc::SYS_dup2, write::<0>),
];
#[cfg(target_arch = "aarch64")]
const OLDER: &[(c_long, Decode)] = &[];

/// `libc` does not name these two for aarch64.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};
const SYS_SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };

pub fn numbers() -> impl Iterator<Item = c_long> {
    EVERYWHERE.iter().chain(OLDER).map(|(number, _)| *number)
}

pub fn decode(number: c_long, arguments: [u64; 6]) -> Option<Call> {
    let (_, decode) = EVERYWHERE.iter().chain(OLDER).find(|it| it.0 == number)?;
    Some(decode(arguments))
}

fn at(folder: u64, text: u64) -> Name {
    let folder = folder as i32;
    Name { folder, text }
}

fn here(text: u64) -> Name {
    at(libc::AT_FDCWD as u64, text)
}

fn rename_at(a: [u64; 6]) -> Call {
    Call::Rename(at(a[0], a[1]), at(a[2], a[3]))
}

fn set_mode_at(a: [u64; 6]) -> Call {
    Call::SetMode(at(a[0], a[1]), a[2] as _)
}

fn write<const DESCRIPTOR: usize>(a: [u64; 6]) -> Call {
    Call::Write(a[DESCRIPTOR] as _)
}

fn signal<const SIGNAL: usize>(a: [u64; 6]) -> Call {
    Call::Signal {
        target: a[0] as _,
        signal: a[SIGNAL] as _,
    }
}
