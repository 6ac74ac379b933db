//! Commands and background jobs, and what the model should hear about them.

pub mod capped;
pub mod processes;
pub mod spawn;

mod cgroup;
mod crowd;
mod disk;
mod family;
mod jobs;
mod log;
mod piped;
mod standby;

use std::{
    collections::HashMap,
    fs::File,
    io::{
        Seek, {self},
    },
    os::fd::AsFd,
    sync::{Arc, Mutex, atomic::AtomicU32},
    time::Duration,
};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use triyoke_protocol::{
    Channel, DaemonOptions, Exit, JobId, JobOutput, Output, PipedId, Reply, Script, limits,
};

use self::{
    jobs::{Job, Jobs},
    log::Log,
    processes::{Process, Processes},
    spawn::{Launcher, Streams, memory_file},
};
use crate::lock;

/// Of each kind in one reply, which keeps their sum below the protocol's limit.
const NOTICES_OF_A_KIND: usize = limits::NOTICES / 4;

pub struct Shell {
    options: DaemonOptions,
    processes: Arc<Processes>,
    jobs: Mutex<Jobs>,
    piped: Mutex<HashMap<PipedId, piped::Piped>>,
    last_piped: AtomicU32,
    standby: tokio::sync::Mutex<Option<standby::Standby>>,
    counters: Mutex<Vec<cgroup::Counter>>,
    notices: Mutex<Vec<String>>,
}

impl Shell {
    pub fn start(options: &DaemonOptions, proxy_port: u16) -> io::Result<Arc<Self>> {
        let shell = Arc::new(Self {
            options: options.clone(),
            processes: Processes::start(Launcher::new(options, proxy_port))?,
            jobs: Mutex::default(),
            piped: Mutex::default(),
            last_piped: AtomicU32::new(0),
            standby: Default::default(),
            counters: Mutex::new(cgroup::counters(options)),
            notices: Mutex::default(),
        });
        if let Some(limit) = options.disk_limit {
            tokio::spawn(disk::enforce(
                shell.clone(),
                options.workspace.clone(),
                limit,
            ));
        }
        if let Some(limit) = options.process_limit {
            tokio::spawn(crowd::enforce(shell.clone(), limit));
        }
        Ok(shell)
    }

    pub fn processes(&self) -> Arc<Processes> {
        self.processes.clone()
    }

    pub async fn run(
        &self,
        script: &Script,
        timeout: Duration,
        stdin_bytes: u64,
        output_cap: usize,
        channel: &mut Channel,
    ) -> Reply<Output> {
        let cap = output_cap.min(limits::OUTPUT_BYTES);
        let waiting = if stdin_bytes == 0 {
            self.start_on_standby(script, cap).await
        } else {
            None
        };
        let (process, log) = match waiting {
            Some(started) => started,
            None => {
                let input = receive_input(channel, stdin_bytes)
                    .await
                    .map_err(cannot_start)?;
                self.spawn_logged(script, input, cap)
                    .await
                    .map_err(cannot_start)?
            }
        };
        self.prepare_standby(&script.env).await;
        let outcome = async {
            tokio::select! {
                biased;
                Some(exit) = process.wait(|ends| ends.shell) => return exit,
                () = tokio::time::sleep(timeout) => {}
                () = abandoned(channel) => {}
            }
            self.processes.end(&process).await;
            Exit::TimedOut
        };
        let exit = tokio::select! {
            biased;
            exit = outcome => exit,
            exit = async { log.follow().await; std::future::pending().await } => exit,
        };
        let is_written_to = log.catch_up();
        let text = log.take_all(limits::VIEW_BYTES);
        let mut notices = self.take_notices();
        if is_written_to || process.has_members() {
            let id = lock(&self.jobs).add(
                Job {
                    process,
                    log,
                    end: |ends| ends.group,
                },
                &script.text,
            );
            notices.push(format!(
                "What this command left running is now background job {id}."
            ));
        }
        Ok(Output {
            text,
            exit,
            notices,
        })
    }

    pub async fn start_job(&self, script: &Script) -> Reply<JobId> {
        let input = no_input().map_err(cannot_start)?;
        let (process, log) = self
            .spawn_logged(script, input, limits::VIEW_BYTES)
            .await
            .map_err(cannot_start)?;
        Ok(lock(&self.jobs).add(
            Job {
                process,
                log,
                end: |ends| ends.shell,
            },
            &script.text,
        ))
    }

    pub async fn job_output(
        &self,
        id: JobId,
        wait: Duration,
        channel: &mut Channel,
    ) -> Reply<JobOutput> {
        let job = lock(&self.jobs).get(id)?;
        if !wait.is_zero() {
            tokio::select! {
                Some(_) = job.process.wait(job.end) => {}
                () = tokio::time::sleep(wait) => {}
                // The output stays for the next reader.
                () = abandoned(channel) => return Err("The call was abandoned.".to_owned()),
            }
        }
        Ok(self.report(id, &job))
    }

    pub async fn stop_job(&self, id: JobId) -> Reply<JobOutput> {
        let job = lock(&self.jobs).get(id)?;
        self.processes.end(&job.process).await;
        let mut output = self.report(id, &job);
        if output.exit.is_none() {
            output.notices.push(format!(
                "Job {id} moved to a session of its own. End it with `kill` if it still runs."
            ));
        }
        Ok(output)
    }

    pub async fn stop_all(&self) -> Reply<()> {
        let all_went = self.processes.end_unspared().await;
        lock(&self.jobs).note_all_heard();
        if all_went {
            Ok(())
        } else {
            Err("Some processes in the sandbox could not be ended.".to_owned())
        }
    }

    fn report(&self, id: JobId, job: &Job) -> JobOutput {
        let exit = job.exit();
        let text = if job.log.catch_up() {
            job.log.take_whole_characters()
        } else {
            job.log.take_all(0)
        };
        if exit.is_some() {
            lock(&self.jobs).note_heard(id);
        }
        JobOutput {
            text,
            exit,
            notices: self.take_notices(),
        }
    }

    async fn spawn_logged(
        &self,
        script: &Script,
        input: File,
        cap: usize,
    ) -> io::Result<(Process, Arc<Log>)> {
        let (log, output) = Log::new(cap)?;
        let streams = Streams {
            input: input.as_fd(),
            output: output.as_fd(),
            error: output.as_fd(),
        };
        Ok((self.spawn(script, &streams).await?, log))
    }

    /// With every process slot taken the model could not even run `kill`, so room is made for it.
    async fn spawn(&self, script: &Script, streams: &Streams<'_>) -> io::Result<Process> {
        match self.processes.spawn(script, streams).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.processes.kill_unspared().await;
                let reached = cgroup::process_limit_reached(&self.options);
                self.notify(format!(
                    "{reached} All background processes were ended to make room."
                ));
                self.processes.spawn(script, streams).await
            }
            spawned => spawned,
        }
    }

    fn notify(&self, notice: String) {
        let mut notices = lock(&self.notices);
        if notices.len() < NOTICES_OF_A_KIND {
            notices.push(notice);
        }
    }

    fn take_notices(&self) -> Vec<String> {
        let mut notices = std::mem::take(&mut *lock(&self.notices));
        notices.extend(
            lock(&self.counters)
                .iter_mut()
                .filter_map(cgroup::Counter::notice),
        );
        notices.extend(disk::full_notice(&self.options.workspace));
        notices.extend(lock(&self.jobs).ended(NOTICES_OF_A_KIND));
        notices
    }
}

pub fn no_input() -> io::Result<File> {
    File::open("/dev/null")
}

async fn receive_input(channel: &mut Channel, length: u64) -> io::Result<File> {
    if length == 0 {
        return no_input();
    }
    if length > limits::STDIN_BYTES as u64 {
        return Err(io::Error::other(format!(
            "its input is over the limit of {} bytes",
            limits::STDIN_BYTES
        )));
    }
    let mut file = tokio::fs::File::from_std(memory_file()?);
    if tokio::io::copy(&mut channel.take(length), &mut file).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    file.flush().await?;
    let mut file = file.into_std().await;
    file.rewind()?;
    Ok(file)
}

/// The worker sends nothing while it waits, so any news means that it dropped the call.
async fn abandoned(channel: &mut Channel) {
    let _ = channel.read_u8().await;
}

fn cannot_start(error: io::Error) -> String {
    format!("The command could not start: {error}.")
}
