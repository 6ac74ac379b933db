//! The proxy on the worker's own loopback, for addresses that a job names.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use triyoke_sandbox::Tunnel;

use crate::{Incident, Policy, Proxy, Reach};

/// Puts the worker's own HTTP client, or git, under the rules of a sandbox with [`Reach::Public`].
/// It listens until it is dropped, so open one for each operation.
#[derive(Debug)]
pub struct Gateway {
    address: SocketAddr,
    proxy: Proxy,
    _serving: JoinSet<()>,
}

impl Gateway {
    pub async fn open(policy: &Policy) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, proxy) = (listener.local_addr()?, Proxy::new(policy.clone(), Reach::Public));
        let mut serving = JoinSet::new();
        serving.spawn(serve(listener, proxy.clone()));
        Ok(Self { address, proxy, _serving: serving })
    }

    /// What to give a client as its HTTP proxy.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The latest request that did not get through, which explains a client's failure better than the client can.
    pub fn incident(&self) -> Option<Incident> {
        self.proxy.take_incidents().pop()
    }
}

async fn serve(listener: TcpListener, proxy: Proxy) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let proxy = proxy.clone();
        connections.spawn(async move { proxy.serve(Box::new(stream)).await });
    }
}
