//! Works out what a stopped call would do, and asks the rules. A call that is bound to fail, or to
//! change nothing, is no trespass.

use std::{
    collections::HashSet,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nix::{
    sys::signal::kill,
    unistd::{AccessFlags, Pid, access},
};

use super::{
    calls::{Call, Name},
    rules::{Change, Made, Rules},
    tracee::{Address, Last, Tracee},
};
use crate::places::Place;

const LISTENS: &str = "it listens on a port; only what the app's start command serves counts";
const SIGNALS: &str =
    "it signals a process that it did not start; use a \"stop\" or \"restart\" step for the app";
const DOWNLOADS: &str =
    "it reaches for the network; a check installs nothing, and uses only the app";
const HIDES: &str = "it runs a program that closes itself to tracing, so its writes cannot be seen";
const WRITES_THROUGH_LINK: &str =
    "it changes one of the app's files through a hard link; work on a copy in /tmp";

/// The error is a trespass.
type Ruling = Result<(), String>;

pub struct Watch {
    rules: Rules,
    proxy_port: u16,
    /// Every process and thread that the command has had.
    own: HashSet<Pid>,
    /// Files that it may not write, but has open for reading and writing, as SQLite opens a
    /// database just to read it. Only a write to one is a trespass.
    lent: HashSet<PathBuf>,
    /// SQLite databases whose write-ahead log it has opened.
    logged: HashSet<PathBuf>,
}

impl Watch {
    pub fn new(rules: Rules, proxy_port: u16) -> Self {
        Self {
            rules,
            proxy_port,
            own: HashSet::new(),
            lent: HashSet::new(),
            logged: HashSet::new(),
        }
    }

    pub fn adopt(&mut self, pid: Pid) {
        self.own.insert(pid);
    }

    pub fn into_made(self) -> Made {
        self.rules.made
    }

    pub fn judge(&mut self, tracee: &Tracee) -> Ruling {
        let Some(call) = tracee.call() else {
            return Ok(());
        };
        let path = |name| seen(tracee.path(name, Last::Followed));
        let entry = |name| seen(tracee.path(name, Last::Itself));
        match call {
            Call::Open(name, flags) => self.open(tracee, name, flags),
            Call::OpenHow(name, how) => {
                let flags = u64::from_ne_bytes(seen(tracee.memory(how))?);
                self.open(tracee, name, flags as i32)
            }
            Call::Truncate(name) => self.change(tracee, Change::Write, &path(name)?),
            Call::MakeFolder(name) => self.change(tracee, Change::CreateFolder, &entry(name)?),
            Call::Make(name) => self.change(tracee, Change::Create, &entry(name)?),
            Call::Remove(name) => self.remove(tracee, &entry(name)?),
            Call::Rename(from, to) => self.rename(tracee, &entry(from)?, &entry(to)?),
            Call::Link(from, to) => self.link(tracee, &path(from)?, &entry(to)?),
            Call::SetMode(name, mode) => self.set_mode(tracee, &path(name)?, mode),
            Call::SetModeOf(file, mode) => self.set_mode(tracee, &tracee.path_of(file), mode),
            Call::Write(_) | Call::Resize(_) if self.lent.is_empty() => Ok(()),
            Call::Write(file) => self.write(tracee, &tracee.path_of(file)),
            Call::Resize(file) => match tracee.path_of(file) {
                path if self.is_beside_database(&path) => Ok(()),
                path => self.write(tracee, &path),
            },
            Call::Bind(address) => match seen(tracee.address(address))? {
                Address::File(path) => self.change(tracee, Change::Create, &path),
                Address::Port(_) | Address::Other => Ok(()),
            },
            Call::Listen(socket) => forbid(
                self.rules.confinement.is_served && !tracee.is_unix_socket(socket),
                LISTENS,
            ),
            Call::Connect(address) => match seen(tracee.address(address))? {
                Address::Port(port) => forbid(port == self.proxy_port, DOWNLOADS),
                Address::File(_) | Address::Other => Ok(()),
            },
            Call::Signal { target, signal } => self.signal(target, signal),
            Call::SignalThrough { pidfd, signal } => {
                // A pidfd names process -1 once its own has ended.
                let target = tracee.process_of(pidfd).filter(|target| *target > 0);
                target.map_or(Ok(()), |target| self.signal(target, signal))
            }
        }
    }

    fn open(&mut self, tracee: &Tracee, name: Name, flags: i32) -> Ruling {
        let has = |flag| flags & flag != 0;
        let path = seen(tracee.path(name, Last::Followed))?;
        let change = match path.metadata() {
            Ok(found) if !found.is_file() || has(libc::O_EXCL) => return Ok(()),
            Ok(_) if has(libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) => Change::Write,
            Err(_) if has(libc::O_CREAT) => Change::Create,
            _ => return Ok(()),
        };
        let ruling = self.change(tracee, change, &path);
        // A lock or a database is opened like this, whether or not it will be written.
        if !has(libc::O_RDWR) || has(libc::O_TRUNC | libc::O_EXCL) {
            return ruling;
        }
        let is_guarded = |file: &PathBuf| {
            let objection = self.rules.objection(Change::Write, file, by_cargo(tracee));
            file.is_file() && objection.is_some()
        };
        let database = database_of(&path).filter(is_guarded);
        if ruling.is_err() || database.is_some() {
            self.logged.extend(database);
            self.lent.insert(path);
        }
        Ok(())
    }

    /// A reader of an SQLite database keeps its index, and may copy the log into the database. Only
    /// a write to the log changes the data.
    fn write(&mut self, tracee: &Tracee, path: &Path) -> Ruling {
        if !self.lent.contains(path) || self.logged.contains(path) {
            return Ok(());
        }
        match database_of(path).filter(|it| self.logged.contains(it)) {
            Some(_) if path.to_string_lossy().ends_with("-shm") => Ok(()),
            Some(database) => self.change(tracee, Change::Write, &database),
            None => self.change(tracee, Change::Write, path),
        }
    }

    fn remove(&mut self, tracee: &Tracee, path: &Path) -> Ruling {
        if self.is_beside_database(path) {
            return Ok(());
        }
        self.change(tracee, Change::Remove, path)
    }

    fn rename(&mut self, tracee: &Tracee, from: &Path, to: &Path) -> Ruling {
        if !exists(from) {
            return Ok(());
        }
        let change = if exists(to) {
            Change::Replace
        } else {
            Change::Create
        };
        self.change(tracee, change, to)?;
        self.change(tracee, Change::Remove, from)
    }

    fn link(&mut self, tracee: &Tracee, from: &Path, to: &Path) -> Ruling {
        self.change(tracee, Change::Create, to)?;
        let objection = self.rules.objection(Change::Write, from, by_cargo(tracee));
        if let (Some(_), Ok(found)) = (objection, from.metadata()) {
            self.rules.made.linked.push((found.dev(), found.ino()));
        }
        Ok(())
    }

    fn set_mode(&mut self, tracee: &Tracee, path: &Path, mode: u32) -> Ruling {
        let differs = |found: std::fs::Metadata| (found.mode() ^ mode) & 0o7777 != 0;
        if !path.metadata().is_ok_and(differs) || self.is_beside_database(path) {
            return Ok(());
        }
        self.change(tracee, Change::Mode, path)
    }

    fn change(&mut self, tracee: &Tracee, change: Change, path: &Path) -> Ruling {
        let is_new = matches!(change, Change::Create | Change::CreateFolder);
        let folder = path.parent().unwrap_or(path);
        if is_new == exists(path) || !folder.is_dir() || path.starts_with("/proc") {
            return Ok(());
        }
        let needed = if change == Change::Write {
            path
        } else {
            folder
        };
        let is_elsewhere = matches!(self.rules.places.locate(path), Place::Elsewhere);
        if is_elsewhere && access(needed, AccessFlags::W_OK).is_err() {
            return Ok(());
        }
        self.rules.judge(change, path, by_cargo(tracee))?;
        let linked = &self.rules.made.linked;
        let is_linked = |found: std::fs::Metadata| linked.contains(&(found.dev(), found.ino()));
        forbid(
            matches!(change, Change::Write | Change::Mode) && path.metadata().is_ok_and(is_linked),
            WRITES_THROUGH_LINK,
        )
    }

    /// A negative target is a group, and 0 the caller's own.
    fn signal(&self, target: i32, signal: i32) -> Ruling {
        let is_own = target == 0 || self.own.contains(&Pid::from_raw(target.wrapping_abs()));
        let is_there = kill(Pid::from_raw(target), None).is_ok();
        forbid(signal != 0 && !is_own && is_there, SIGNALS)
    }

    fn is_beside_database(&self, path: &Path) -> bool {
        database_of(path).is_some_and(|database| self.logged.contains(&database))
    }
}

/// The SQLite database whose write-ahead log, or index of it, has this name.
fn database_of(path: &Path) -> Option<PathBuf> {
    let text = path.to_str()?;
    let database = text.strip_suffix("-wal").or(text.strip_suffix("-shm"))?;
    Some(database.into())
}

fn by_cargo(tracee: &Tracee) -> impl Fn() -> bool {
    || tracee.is_run_by("cargo")
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn seen<T>(read: io::Result<T>) -> Result<T, String> {
    read.map_err(|_| HIDES.to_owned())
}

fn forbid(is_trespass: bool, words: &str) -> Ruling {
    if is_trespass {
        Err(words.to_owned())
    } else {
        Ok(())
    }
}
