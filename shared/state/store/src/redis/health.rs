//! What Redis says of its memory and its persistence.

use std::collections::HashMap;

use redis::{InfoDict, RedisResult, aio::MultiplexedConnection, cmd};

use crate::{Health, StoreError, backend::Result};

pub async fn ask(mut connection: MultiplexedConnection) -> RedisResult<Health> {
    // While the data is loading, PING fails, whereas INFO answers and says that the append-only log
    // is off.
    let mut asked = redis::pipe();
    asked
        .cmd("PING")
        .ignore()
        .cmd("INFO")
        .arg("memory")
        .cmd("INFO")
        .arg("persistence");
    let (memory, persistence): (String, String) = asked.query_async(&mut connection).await?;
    let info = InfoDict::new(&(memory + &persistence));
    // Hosted services often forbid CONFIG.
    let config = cmd("CONFIG")
        .arg("GET")
        .arg("appendfsync")
        .query_async(&mut connection)
        .await;
    Ok(health(&info, config.unwrap_or_default()))
}

/// A server with its append-only log on passes if it does not reveal how often it syncs.
pub fn require_durable(health: &Health) -> Result<()> {
    match (health.durable, &health.persistence) {
        (Some(false), Some(persistence)) => Err(StoreError::Settings(format!(
            "Redis has `{persistence}`, so a crash can lose jobs that were accepted and work that was paid for; \
             give it `appendonly yes` and `appendfsync always`, or set store.accept_data_loss = true"
        ))),
        _ => Ok(()),
    }
}

fn health(info: &InfoDict, config: HashMap<String, String>) -> Health {
    let (persistence, durable) = match (
        info.get("aof_enabled") == Some(1),
        config.get("appendfsync"),
    ) {
        (false, _) => ("appendonly no".into(), Some(false)),
        (true, Some(sync)) => (format!("appendfsync {sync}"), Some(sync == "always")),
        (true, None) => ("appendonly yes".into(), None),
    };
    Health {
        reachable: true,
        problem: None,
        eviction_policy: info.get("maxmemory_policy"),
        memory_used: info.get("used_memory"),
        memory_limit: info.get("maxmemory").filter(|limit| *limit > 0),
        persistence: Some(persistence),
        durable,
    }
}
