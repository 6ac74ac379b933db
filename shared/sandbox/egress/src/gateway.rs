//! The proxy on the worker's own loopback, for a program that can be held to the rules in no other
//! way.

use std::{io, net::Ipv4Addr};

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{net::TcpListener, task::JoinSet};
use triyoke_connection::{Tunnel, limits::OPEN_CHANNELS};

use crate::{Incident, Policy, Proxy, Reach};

/// Applies the rules of a sandbox with [`Reach::Public`], and serves only those who know its random
/// password. It listens until it is dropped, so open one for each operation.
pub struct Gateway {
    url: String,
    proxy: Proxy,
    _serving: JoinSet<()>,
}

impl Gateway {
    pub async fn open(policy: &Policy) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let login = format!("triyoke:{:032x}", rand::random::<u128>());
        let url = format!("http://{login}@{}", listener.local_addr()?);
        let header = format!("Basic {}", BASE64_STANDARD.encode(login));
        let proxy = Proxy::new(policy.clone(), Reach::Public).requiring(&header);
        let mut serving = JoinSet::new();
        serving.spawn(serve(listener, proxy.clone()));
        Ok(Self {
            url,
            proxy,
            _serving: serving,
        })
    }

    /// What to give a client as its HTTP proxy. It holds the password, so keep it out of a
    /// command's arguments.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The latest request that did not get through, which explains a client's failure better than
    /// the client can.
    pub fn incident(&self) -> Option<Incident> {
        self.proxy.take_incidents().pop()
    }
}

/// Accepts no more than the proxy serves at once, so that other users cannot use up the worker's
/// file descriptors.
async fn serve(listener: TcpListener, proxy: Proxy) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let proxy = proxy.clone();
        connections.spawn(async move { proxy.serve(Box::new(stream)).await });
        if connections.len() >= OPEN_CHANNELS {
            connections.join_next().await;
        }
    }
}
