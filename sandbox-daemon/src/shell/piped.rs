//! Processes whose standard input and output belong to the worker.

use std::{
    io,
    os::fd::AsFd,
    sync::{Arc, atomic::Ordering},
};

use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::unix::pipe,
};
use triyoke_protocol::{Channel, PipedId, Reply, Script, send};

use super::{Shell, cannot_start, log::Log, processes::Process, spawn::Streams};
use crate::lock;

const STDERR_BYTES: usize = 8 << 10;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Piped {
    process: Process,
    stderr: Arc<Log>,
}

impl Shell {
    pub async fn serve_piped(&self, script: &Script, mut channel: Channel) -> io::Result<()> {
        let (id, mut input, output) = match self.spawn_piped(script).await {
            Ok(spawned) => spawned,
            Err(error) => {
                return send(&mut channel, &Reply::<PipedId>::Err(cannot_start(error))).await;
            }
        };
        if let Err(error) = send(&mut channel, &Reply::Ok(id)).await {
            self.stop_piped(id).await.map_err(io::Error::other)?;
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

    pub fn piped_stderr(&self, id: PipedId) -> Reply<String> {
        let stderr = lock(&self.piped)
            .get(&id)
            .ok_or("That process has been stopped.")?
            .stderr
            .clone();
        stderr.catch_up();
        Ok(stderr.text())
    }

    pub async fn stop_piped(&self, id: PipedId) -> Reply<()> {
        let piped = lock(&self.piped)
            .remove(&id)
            .ok_or("That process has been stopped.")?;
        self.processes.end(&piped.process).await;
        Ok(())
    }

    async fn spawn_piped(
        &self,
        script: &Script,
    ) -> io::Result<(PipedId, pipe::Sender, pipe::Receiver)> {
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
        let process = self.spawn(script, &streams).await?;
        self.processes.spare(&process);
        stderr.follow_in_background();
        let id = PipedId(self.last_piped.fetch_add(1, Ordering::Relaxed));
        lock(&self.piped).insert(id, Piped { process, stderr });
        Ok((id, input, output))
    }
}
