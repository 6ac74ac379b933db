//! Runs a check's command so that it can use the app, but not mend it.
//!
//! The daemon starts itself as a supervisor, which traces the command. A seccomp filter stops the
//! command at each call that could change something, and the first trespass ends it before that
//! call is made. The app's own processes are not traced, so their writes are never put down to it.
//!
//! This stops a careless or over-eager model. It is no wall against a program that sets out to
//! escape: the container is that.

mod calls;
mod filter;
mod path_set;
mod rules;
mod supervisor;
mod tracee;
mod watch;

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::unix::fs::FileExt,
    sync::Mutex,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use triyoke_protocol::{Channel, Confined, Confinement, Exit, Output, Reply, Script};

pub use self::rules::{Inventory, is_package_folder};
use self::rules::{Made, Rules};
use crate::{
    blocking::lock,
    places::Places,
    shell::{
        Shell,
        spawn::{cannot_start, memory_file},
    },
};

const SUPERVISE: &str = "--supervise";
const ENTER: &str = "--enter-confinement";

/// The part that the daemon's program plays when `flag` is its argument.
pub fn helper(flag: &str) -> Option<fn() -> io::Result<()>> {
    match flag {
        SUPERVISE => Some(supervisor::supervise),
        ENTER => Some(filter::enter),
        _ => None,
    }
}

pub struct Guard {
    places: Places,
    inventory: Inventory,
    made: Mutex<Made>,
}

pub struct Command {
    pub script: Script,
    pub timeout: Duration,
    pub confinement: Confinement,
    pub proxy_port: u16,
}

/// The supervisor's standard input is a file that holds this.
#[derive(Serialize, Deserialize)]
struct Order {
    script: String,
    proxy_port: u16,
    rules: Rules,
}

/// The supervisor writes this over its order.
#[derive(Serialize, Deserialize)]
struct Report {
    exit: Exit,
    trespass: Option<String>,
    made: Made,
}

impl Guard {
    pub fn new(places: Places, inventory: Inventory) -> Self {
        Self {
            places,
            inventory,
            made: Mutex::default(),
        }
    }

    pub fn forget_made(&self) {
        *lock(&self.made) = Made::default();
    }

    /// The inner error says why commands cannot be confined here.
    pub async fn run(
        &self,
        command: Command,
        shell: &Shell,
        channel: &mut Channel,
    ) -> Reply<Result<Confined, String>> {
        let supervised = self.supervise(command, shell, channel).await;
        let (mut output, file) = supervised.map_err(cannot_start)?;
        let mut trespass = None;
        match output.exit {
            Exit::Code(0) => {
                let report: Report = load(&file).map_err(cannot_start)?;
                *lock(&self.made) = report.made;
                (output.exit, trespass) = (report.exit, report.trespass);
            }
            // The deadline or a limit ended the supervisor, and the kernel the command with it.
            Exit::TimedOut | Exit::Signal(_) => {}
            Exit::Code(_) => {
                return Ok(Err(format!(
                    "this sandbox cannot confine a check's commands, which takes ptrace and seccomp filters; allow \
                     both in its runtime and seccomp profile ({})",
                    output.text.trim()
                )));
            }
        }
        Ok(Ok(Confined { output, trespass }))
    }

    async fn supervise(
        &self,
        command: Command,
        shell: &Shell,
        channel: &mut Channel,
    ) -> io::Result<(Output, File)> {
        let order = Order {
            script: command.script.text,
            proxy_port: command.proxy_port,
            rules: Rules {
                confinement: command.confinement,
                places: self.places.clone(),
                inventory: self.inventory.clone(),
                made: lock(&self.made).clone(),
            },
        };
        let file = memory_file()?;
        store(&file, &order)?;
        let program = std::env::current_exe()?.display().to_string();
        let script = Script {
            text: format!("exec '{}' {SUPERVISE}", program.replace('\'', r"'\''")),
            ..command.script
        };
        let output = shell
            .run_on(&script, file.try_clone()?, command.timeout, channel)
            .await?;
        Ok((output, file))
    }
}

fn store(file: &File, message: &impl Serialize) -> io::Result<()> {
    file.write_all_at(&postcard::to_stdvec(message).map_err(io::Error::other)?, 0)
}

fn load<T: DeserializeOwned>(mut file: &File) -> io::Result<T> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
