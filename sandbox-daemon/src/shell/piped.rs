//! Processes whose standard input and output belong to the worker.

use std::{
    collections::HashMap,
    io,
    os::fd::AsFd,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::unix::pipe,
};
use triyoke_protocol::{Channel, PipedId, Reply, Script, send};

use super::{
    log::Log,
    process_limit::ProcessLimit,
    processes::{Process, Processes},
    spawn::{Streams, cannot_start},
};
use crate::blocking::lock;

const STDERR_BYTES: usize = 8 << 10;
const BUFFER_BYTES: usize = 64 << 10;
/// These lead to a folder that resets spare, since a piped process lives through them.
const FOLDER_VARIABLES: [(&str, &str); 3] = [
    ("TMPDIR", "tmp"),
    ("XDG_CACHE_HOME", "cache"),
    ("npm_config_cache", "npm"),
];

pub struct PipedProcesses {
    processes: Arc<Processes>,
    limit: ProcessLimit,
    folder: Option<PathBuf>,
    running: Mutex<HashMap<PipedId, Piped>>,
    next_id: AtomicU32,
}

struct Piped {
    process: Process,
    stderr: Arc<Log>,
}

impl PipedProcesses {
    pub fn new(processes: Arc<Processes>, limit: ProcessLimit, folder: Option<PathBuf>) -> Self {
        Self {
            processes,
            limit,
            folder,
            running: Mutex::default(),
            next_id: AtomicU32::new(0),
        }
    }

    /// Starts `script`, and joins `channel` to its standard input and output.
    pub async fn serve(&self, script: &Script, mut channel: Channel) -> io::Result<()> {
        let (id, mut input, output) = match self.spawn(script).await {
            Ok(spawned) => spawned,
            Err(error) => {
                return send(&mut channel, &Reply::<PipedId>::Err(cannot_start(error))).await;
            }
        };
        if let Err(error) = send(&mut channel, &Reply::Ok(id)).await {
            self.stop(id).await.map_err(io::Error::other)?;
            return Err(error);
        }
        let (mut from_worker, mut to_worker) = tokio::io::split(channel);
        // Owns `input`, so that the process sees its end as soon as the worker's side closes.
        let feeding = async move { tokio::io::copy(&mut from_worker, &mut input).await };
        let relaying = async move {
            tokio::io::copy_buf(
                &mut BufReader::with_capacity(BUFFER_BYTES, output),
                &mut to_worker,
            )
            .await?;
            to_worker.shutdown().await
        };
        tokio::join!(feeding, relaying).1
    }

    pub fn stderr(&self, id: PipedId) -> Reply<String> {
        let stderr = lock(&self.running)
            .get(&id)
            .ok_or("That process has been stopped.")?
            .stderr
            .clone();
        stderr.catch_up();
        Ok(stderr.text())
    }

    pub async fn stop(&self, id: PipedId) -> Reply<()> {
        let piped = lock(&self.running)
            .remove(&id)
            .ok_or("That process has been stopped.")?;
        self.processes.end(&piped.process).await;
        Ok(())
    }

    fn with_own_folders(&self, script: &Script) -> io::Result<Script> {
        let mut script = script.clone();
        if let Some(parent) = &self.folder {
            for (variable, name) in FOLDER_VARIABLES {
                let folder = parent.join(name);
                std::fs::create_dir_all(&folder)?;
                let value = folder.display().to_string();
                script.env.push((variable.to_owned(), value));
            }
        }
        Ok(script)
    }

    async fn spawn(&self, script: &Script) -> io::Result<(PipedId, pipe::Sender, pipe::Receiver)> {
        let script = &self.with_own_folders(script)?;
        let (its_input, input) = io::pipe()?;
        let (output, its_output) = io::pipe()?;
        let input = pipe::Sender::from_owned_fd(input.into())?;
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let (stderr, its_error) = Log::new(STDERR_BYTES)?;
        let streams = Streams {
            input: its_input.as_fd(),
            output: its_output.as_fd(),
            error: its_error.as_fd(),
        };
        let process = self.limit.spawn_making_room(script, &streams).await?;
        self.processes.spare(&process);
        stderr.follow_in_background();
        let id = PipedId(self.next_id.fetch_add(1, Ordering::Relaxed));
        lock(&self.running).insert(id, Piped { process, stderr });
        Ok((id, input, output))
    }
}
