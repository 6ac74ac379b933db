use std::{fs, process::Command};

use redis::{Client, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::{
    free_port,
    process::{Process, is_listening},
    program,
};

/// A Redis or Valkey server of the test's own, which syncs every write to disk.
pub struct RedisServer {
    process: Option<Process>,
    port: u16,
    is_sentinel: bool,
    folder: TempDir,
}

impl RedisServer {
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// Starts with more lines of `redis.conf`.
    pub async fn start_with(config: &str) -> Self {
        let durable = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0";
        Self::create(&format!("{durable}\n{config}"), false).await
    }

    /// A Sentinel that watches `primary` under `name`, and fails over on its own say.
    pub async fn sentinel(name: &str, primary: &Self) -> Self {
        let config = format!(
            "sentinel monitor {name} 127.0.0.1 {} 1\nsentinel down-after-milliseconds {name} 2000\n\
             sentinel failover-timeout {name} 5000",
            primary.port
        );
        Self::create(&config, true).await
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs one command on a server that has no password.
    pub async fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_command(words)
            .await
            .unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    /// Ends the server with SIGKILL. Its data stays for `restart`.
    pub async fn kill(&mut self) {
        if let Some(process) = self.process.take() {
            process.kill(self.port).await;
        }
    }

    /// Kills the server if it runs, and starts it on the same port and data.
    pub async fn restart(&mut self) {
        self.kill().await;
        let mut command = Command::new(program("redis-server"));
        command
            .arg(self.folder.path().join("redis.conf"))
            .args(self.is_sentinel.then_some("--sentinel"));
        let mut process = Process::tethered(&command, self.folder.path());
        process
            .until("Redis to start", async || self.is_up().await)
            .await;
        self.process = Some(process);
    }

    async fn create(config: &str, is_sentinel: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        fs::write(
            folder.path().join("redis.conf"),
            format!("bind 127.0.0.1\nport {port}\n{config}\n"),
        )
        .unwrap();
        let mut server = Self {
            process: None,
            port,
            is_sentinel,
            folder,
        };
        server.restart().await;
        server
    }

    async fn is_up(&self) -> bool {
        let is_loading = |error: redis::RedisError| error.code() == Some("LOADING");
        is_listening(self.port).await
            && !self
                .try_command::<()>(&["PING"])
                .await
                .is_err_and(is_loading)
    }

    async fn try_command<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let patient = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let mut connection = Client::open(self.url())?
            .get_multiplexed_async_connection_with_config(&patient)
            .await?;
        redis::Cmd::new()
            .arg(words)
            .query_async(&mut connection)
            .await
    }
}
