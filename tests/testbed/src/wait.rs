use std::time::Duration;

/// How long a test waits for anything: enough on a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// Polls `probe` until it gives a value, and fails the test after [`PATIENCE`].
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        let mut pause = Duration::from_millis(5);
        loop {
            if let Some(value) = probe().await {
                return value;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    };
    soon(what, polling).await
}

/// Awaits `future`, and fails the test after [`PATIENCE`].
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
