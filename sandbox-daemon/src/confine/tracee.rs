//! What can be learnt about a thread that has stopped at a system call.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use nix::{sys::ptrace, unistd::Pid};

use super::calls::{self, Call, Name};

const LINKS_FOLLOWED: usize = 40;

pub struct Tracee(pub Pid);

/// Whether a link at the end of a path is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Last {
    Followed,
    Itself,
}

pub enum Address {
    Port(u16),
    File(PathBuf),
    Other,
}

impl Tracee {
    /// `None` if the thread has been killed.
    pub fn call(&self) -> Option<Call> {
        let r = ptrace::getregs(self.0).ok()?;
        #[cfg(target_arch = "x86_64")]
        let (number, arguments) = (r.orig_rax, [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9]);
        #[cfg(target_arch = "aarch64")]
        let (number, arguments) = (r.regs[8], std::array::from_fn(|index| r.regs[index]));
        calls::decode(number as _, arguments)
    }

    /// Zeros stand for what is not mapped, which fails the call too. An error means that the
    /// process has closed its memory to others.
    pub fn memory<const LENGTH: usize>(&self, address: u64) -> io::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        match File::open(self.proc("mem")) {
            Ok(memory) => drop(memory.read_at(&mut bytes, address)),
            Err(_) if self.call().is_none() => {}
            Err(error) => return Err(error),
        }
        Ok(bytes)
    }

    pub fn path(&self, name: Name, last: Last) -> io::Result<PathBuf> {
        let text = self.memory::<{ libc::PATH_MAX as usize }>(name.text)?;
        Ok(self.resolve(name.folder, until_nul(&text), last))
    }

    /// Something in `/proc` if the descriptor is no file's.
    pub fn path_of(&self, descriptor: i32) -> PathBuf {
        self.resolve(descriptor, Path::new(""), Last::Followed)
    }

    pub fn address(&self, pointer: u64) -> io::Result<Address> {
        let bytes = self.memory::<{ size_of::<libc::sockaddr_un>() }>(pointer)?;
        Ok(match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
            libc::AF_INET | libc::AF_INET6 => {
                Address::Port(u16::from_be_bytes([bytes[2], bytes[3]]))
            }
            libc::AF_UNIX if bytes[2] != 0 => {
                Address::File(self.resolve(libc::AT_FDCWD, until_nul(&bytes[2..]), Last::Itself))
            }
            _ => Address::Other,
        })
    }

    pub fn is_unix_socket(&self, descriptor: i32) -> bool {
        let Ok(socket) = self.proc(&format!("fd/{descriptor}")).metadata() else {
            return false;
        };
        let inode = socket.ino().to_string();
        let table = fs::read(self.proc("net/unix")).unwrap_or_default();
        String::from_utf8_lossy(&table)
            .lines()
            .any(|line| line.split_whitespace().nth(6) == Some(&inode))
    }

    /// The process behind a pidfd.
    pub fn process_of(&self, pidfd: i32) -> Option<i32> {
        self.field(&format!("fdinfo/{pidfd}"), "Pid:")?.parse().ok()
    }

    /// Whether its program, or that of an ancestor, has this name.
    pub fn is_run_by(&self, program: &str) -> bool {
        let parent = |child: &Self| {
            let id: u32 = child.field("status", "PPid:")?.parse().ok()?;
            (id != std::process::id()).then(|| Self(Pid::from_raw(id as i32)))
        };
        std::iter::successors(Some(Self(self.0)), parent).any(|it| {
            let file = it.proc("exe").read_link();
            file.is_ok_and(|file| file.ends_with(program))
        })
    }

    /// The path with no links or dots in it, as the thread's own call would find it.
    fn resolve(&self, folder: i32, path: &Path, last: Last) -> PathBuf {
        let start = match folder {
            libc::AT_FDCWD => self.proc("cwd"),
            descriptor => self.proc(&format!("fd/{descriptor}")),
        };
        let reversed = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let mut left = reversed(&start.join(path));
        let mut resolved = PathBuf::new();
        let mut links = 0;
        while let Some(name) = left.pop() {
            if name == ".." {
                resolved.pop();
            } else if resolved == Path::new("/proc") && (name == "self" || name == "thread-self") {
                resolved.push(self.0.to_string());
            } else if name != "." {
                resolved.push(name);
                let follows =
                    links < LINKS_FOLLOWED && (last == Last::Followed || !left.is_empty());
                if follows && let Ok(target) = resolved.read_link() {
                    links += 1;
                    resolved.pop();
                    left.extend(reversed(&target));
                }
            }
        }
        resolved
    }

    fn field(&self, file: &str, label: &str) -> Option<String> {
        let bytes = fs::read(self.proc(file)).ok()?;
        String::from_utf8_lossy(&bytes)
            .lines()
            .find_map(|line| Some(line.strip_prefix(label)?.trim().to_owned()))
    }

    fn proc(&self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0).into()
    }
}

fn until_nul(bytes: &[u8]) -> &Path {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    Path::new(OsStr::from_bytes(&bytes[..end]))
}
