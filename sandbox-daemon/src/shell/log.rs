//! The reading end of a process's output.

use std::{
    io,
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use nix::fcntl::{FcntlArg, fcntl};
use tokio::net::unix::pipe;

use super::capped::Capped;
use crate::blocking::lock;

const READ_BYTES: usize = 16 << 10;
/// Slows a background process such as `yes` to some megabytes a second, so that it cannot take the
/// CPU.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);

pub struct Log {
    pipe: pipe::Receiver,
    kept: Mutex<Capped>,
}

impl Log {
    /// The log, and the end to give to the process.
    pub fn new(cap: usize) -> io::Result<(Arc<Self>, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        Ok((
            Arc::new(Self {
                pipe,
                kept: Mutex::new(Capped::new(cap)),
            }),
            writer.into(),
        ))
    }

    /// Reads until every writer has gone.
    pub async fn follow(&self) {
        while self.read_some().await.is_some() {
            tokio::task::coop::consume_budget().await;
        }
    }

    pub fn follow_in_background(self: &Arc<Self>) {
        let log = self.clone();
        tokio::spawn(async move {
            while let Some(length) = log.read_some().await {
                if length == READ_BYTES && lock(&log.kept).has_dropped() {
                    tokio::time::sleep(FLOOD_PAUSE).await;
                }
                tokio::task::coop::consume_budget().await;
            }
        });
    }

    /// Takes in all that has been written so far, and says whether a writer remains.
    pub fn catch_up(&self) -> bool {
        let mut buffer = [0; READ_BYTES];
        let capacity = fcntl(&self.pipe, FcntlArg::F_GETPIPE_SZ).unwrap_or_default() as usize;
        // Asks the kernel, since tokio may not have seen the last write yet.
        for _ in 0..capacity / READ_BYTES + 2 {
            match nix::unistd::read(&self.pipe, &mut buffer) {
                Ok(0) => return false,
                Ok(length) => lock(&self.kept).push(&buffer[..length]),
                Err(_) => break,
            }
        }
        true
    }

    pub fn text(&self) -> String {
        lock(&self.kept).text()
    }

    /// Returns what was kept, and keeps `cap` bytes of what comes next.
    pub fn take_all(&self, cap: usize) -> String {
        std::mem::replace(&mut *lock(&self.kept), Capped::new(cap)).text()
    }

    pub fn take_whole_characters(&self) -> String {
        lock(&self.kept).take_whole_characters()
    }

    async fn read_some(&self) -> Option<usize> {
        self.pipe.readable().await.ok()?;
        let mut buffer = [0; READ_BYTES];
        match self.pipe.try_read(&mut buffer) {
            Ok(length @ 1..) => {
                lock(&self.kept).push(&buffer[..length]);
                Some(length)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(0),
            _ => None,
        }
    }
}
