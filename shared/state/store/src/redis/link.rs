//! One shared connection, replaced whenever it fails or falls silent.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use redis::{Cmd, FromRedisValue, RedisResult, aio::MultiplexedConnection};
use tokio::sync::Mutex;

use super::dial::{Dialer, within};
use crate::{StoreError, StoreSettings, backend::Result};

pub struct Link {
    dialer: Dialer,
    current: Mutex<Option<Arc<MultiplexedConnection>>>,
    timeout: Duration,
    retry_for: Duration,
}

impl Link {
    pub async fn open(dialer: Dialer, settings: &StoreSettings) -> Result<Self> {
        let current = Mutex::new(Some(Arc::new(dialer.dial().await?)));
        Ok(Self {
            dialer,
            current,
            timeout: settings.timeout,
            retry_for: settings.retry_for,
        })
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.retry(|mut connection| async move { command.query_async(&mut connection).await })
            .await
    }

    /// Repeats `operation` through an outage, so it must be safe to repeat.
    pub async fn retry<T, F>(
        &self,
        mut operation: impl FnMut(MultiplexedConnection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let started = Instant::now();
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_jitter();
        let mut pauses = backoff
            .with_max_delay(Duration::from_millis(500))
            .without_max_times()
            .build();
        let mut timeout = self.timeout;
        loop {
            match self.attempt(&mut timeout, &mut operation).await {
                Err(StoreError::Unavailable(cause)) if started.elapsed() < self.retry_for => {
                    tracing::debug!(cause, "trying Redis again");
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Tries without waiting, and once more if it was only the connection that had died unnoticed.
    pub async fn probe<T, F>(
        &self,
        mut operation: impl FnMut(MultiplexedConnection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let started = Instant::now();
        let mut timeout = self.timeout;
        match self.attempt(&mut timeout, &mut operation).await {
            Err(_) if started.elapsed() < self.timeout => {
                self.attempt(&mut timeout, &mut operation).await
            }
            outcome => outcome,
        }
    }

    /// Doubles `timeout` when it runs out, so that a large transfer on a slow link gets through in
    /// the end.
    async fn attempt<T, F>(
        &self,
        timeout: &mut Duration,
        operation: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let connection = within(self.dialer.patience(), self.connection()).await?;
        let sent = Instant::now();
        let answer = operation((*connection).clone());
        let outcome = within(*timeout, async { Ok(answer.await?) }).await;
        if let Err(StoreError::Unavailable(cause)) = &outcome {
            self.discard(&connection, cause);
            if sent.elapsed() >= *timeout {
                *timeout *= 2;
            }
        }
        outcome
    }

    async fn connection(&self) -> Result<Arc<MultiplexedConnection>> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(connection) => Ok(connection.clone()),
            None => Ok(current.insert(Arc::new(self.dialer.dial().await?)).clone()),
        }
    }

    /// The lock is held for long only by someone who is replacing the connection already.
    fn discard(&self, broken: &Arc<MultiplexedConnection>, cause: &str) {
        if let Ok(mut current) = self.current.try_lock()
            && current
                .take_if(|current| Arc::ptr_eq(current, broken))
                .is_some()
        {
            tracing::warn!(cause, "reconnecting to Redis");
        }
    }
}
