//! Commands and background jobs, and what the model should hear about them.

pub mod capped;
pub mod processes;
pub mod spawn;

mod cgroup;
mod descendants;
mod disk;
mod jobs;
mod log;
mod notices;
mod piped;
mod process_limit;
mod standby;

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use triyoke_protocol::{
    Channel, DaemonOptions, Exit, JobId, JobOutput, Output, Reply, Script, limits,
};

use self::{
    jobs::{Job, Jobs},
    log::Log,
    notices::{NOTICES_OF_A_KIND, Notices},
    piped::PipedProcesses,
    process_limit::ProcessLimit,
    processes::{Process, Processes},
    spawn::{Launcher, Streams, cannot_start, memory_file, no_input},
    standby::Standby,
};
use crate::{blocking::lock, places::Places};

pub struct Shell {
    pub piped: PipedProcesses,
    workspace: PathBuf,
    processes: Arc<Processes>,
    process_limit: ProcessLimit,
    jobs: Mutex<Jobs>,
    standby: Standby,
    counters: Mutex<Vec<cgroup::Counter>>,
    notices: Arc<Notices>,
}

impl Shell {
    pub fn start(
        options: &DaemonOptions,
        places: &Places,
        proxy_port: u16,
    ) -> io::Result<Arc<Self>> {
        let processes = Processes::start(Launcher::new(options, proxy_port))?;
        let notices = Arc::new(Notices::default());
        let process_limit = ProcessLimit::new(options, processes.clone(), notices.clone());
        if let Some(limit) = options.disk_limit {
            tokio::spawn(disk::enforce(
                processes.clone(),
                notices.clone(),
                options.workspace.clone(),
                limit,
            ));
        }
        if let Some(limit) = options.process_limit {
            tokio::spawn(process_limit.clone().enforce(limit));
        }
        Ok(Arc::new(Self {
            piped: PipedProcesses::new(
                processes.clone(),
                process_limit.clone(),
                places.for_piped(),
            ),
            workspace: options.workspace.clone(),
            standby: Standby::new(options, processes.clone()),
            processes,
            process_limit,
            jobs: Mutex::default(),
            counters: Mutex::new(cgroup::counters(options)),
            notices,
        }))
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
            self.standby.start(script, cap).await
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
        self.standby.prepare(&script.env).await;
        Ok(self.finish(script, process, log, timeout, channel).await)
    }

    /// Runs a script whose standard input is `file`, and ends what it leaves running.
    pub async fn run_on(
        &self,
        script: &Script,
        file: File,
        timeout: Duration,
        channel: &mut Channel,
    ) -> io::Result<Output> {
        let (process, log) = self.spawn_logged(script, file, limits::VIEW_BYTES).await?;
        let output = self
            .finish(script, process.clone(), log, timeout, channel)
            .await;
        self.processes.end(&process).await;
        Ok(output)
    }

    /// Waits for a command's shell. What it leaves running becomes a job.
    async fn finish(
        &self,
        script: &Script,
        process: Process,
        log: Arc<Log>,
        timeout: Duration,
        channel: &mut Channel,
    ) -> Output {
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
            let job = Job {
                process,
                log,
                end: |ends| ends.group,
            };
            let id = lock(&self.jobs).add(job, &script.text);
            notices.push(format!(
                "What this command left running is now background job {id}."
            ));
        }
        Output {
            text,
            exit,
            notices,
        }
    }

    pub async fn start_job(&self, script: &Script) -> Reply<JobId> {
        let input = no_input().map_err(cannot_start)?;
        let (process, log) = self
            .spawn_logged(script, input, limits::VIEW_BYTES)
            .await
            .map_err(cannot_start)?;
        let job = Job {
            process,
            log,
            end: |ends| ends.shell,
        };
        Ok(lock(&self.jobs).add(job, &script.text))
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
        let process = self
            .process_limit
            .spawn_making_room(script, &streams)
            .await?;
        Ok((process, log))
    }

    fn take_notices(&self) -> Vec<String> {
        let mut notices = self.notices.take();
        for counter in lock(&self.counters).iter_mut() {
            notices.extend(counter.take_notice());
        }
        notices.extend(disk::full_notice(&self.workspace));
        notices.extend(lock(&self.jobs).take_ended(NOTICES_OF_A_KIND));
        notices
    }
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

/// Returns when the worker drops the call. It sends nothing while it waits, so any news means that.
async fn abandoned(channel: &mut Channel) {
    let _ = channel.read_u8().await;
}
