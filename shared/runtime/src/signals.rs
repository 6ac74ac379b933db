use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::SetupError;

/// Requests to stop. From the moment this exists, they no longer end the process by themselves.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self, SetupError> {
        let listen = |kind| signal(kind).map_err(SetupError::of);
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
