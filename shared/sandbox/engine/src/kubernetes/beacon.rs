//! A port of the worker's that accepts every connection, so that a sandbox can tell whether it is
//! cut off.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::EngineError;

const AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) struct Beacon {
    pub address: SocketAddr,
    _accepting: AbortOnDropHandle<()>,
}

impl Beacon {
    pub async fn open(address: IpAddr) -> Result<Self, EngineError> {
        let bound = async {
            TcpListener::bind((address, 0))
                .await
                .and_then(|port| Ok((port.local_addr()?, port)))
        };
        let (address, listener) = bound
            .await
            .map_err(|error| not_ours(format!("it cannot listen there: {error}")))?;
        let accepting = tokio::spawn(async move {
            loop {
                if listener.accept().await.is_err() {
                    tokio::time::sleep(AFTER_ERROR).await;
                }
            }
        });
        Ok(Self {
            address,
            _accepting: AbortOnDropHandle::new(accepting),
        })
    }

    /// A sandbox's silence proves something only about the address from which the worker reaches
    /// it.
    pub fn check_route(&self, source: IpAddr) -> Result<(), EngineError> {
        if source == self.address.ip() {
            Ok(())
        } else {
            Err(not_ours(format!("it reaches sandboxes from {source}")))
        }
    }
}

fn not_ours(cause: String) -> EngineError {
    let problem = format!("must be this worker's pod address, but {cause}");
    EngineError::Setting {
        name: "kubernetes.worker_address",
        problem,
    }
}
