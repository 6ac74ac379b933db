use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
    task::{JoinHandle, JoinSet},
};

/// A TCP relay to a server on loopback, which a test can break.
pub struct FaultProxy {
    url: url::Url,
    state: watch::Sender<State>,
    listener: JoinHandle<()>,
}

#[derive(Clone, Copy, Default)]
struct State {
    fault: Option<Fault>,
    /// A connection closes when this changes, even if the link is healed before it notices.
    cuts: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Cut,
    Silent,
    RepliesDropped,
}

impl FaultProxy {
    /// Relays to the loopback port in `url`.
    pub async fn start(url: &str) -> Self {
        let mut url = url::Url::parse(url).unwrap();
        let target = url.port().expect("the URL needs a port");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        let (state, watched) = watch::channel(State::default());
        Self {
            url,
            state,
            listener: tokio::spawn(serve(listener, target, watched)),
        }
    }

    /// The server's URL, leading through the proxy.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// Closes every connection, and each new one, until healed.
    pub fn cut(&self) {
        self.state.send_modify(|state| {
            *state = State {
                fault: Some(Fault::Cut),
                cuts: state.cuts + 1,
            }
        });
    }

    /// Discards traffic both ways, and tells neither end.
    pub fn drop_silently(&self) {
        self.set(Some(Fault::Silent));
    }

    /// Lets requests through, and discards the server's answers.
    pub fn drop_replies(&self) {
        self.set(Some(Fault::RepliesDropped));
    }

    /// Lets traffic through again. A connection that has lost bytes stays silent, as when a
    /// firewall forgets it.
    pub fn heal(&self) {
        self.set(None);
    }

    fn set(&self, fault: Option<Fault>) {
        self.state.send_modify(|state| state.fault = fault);
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn serve(listener: TcpListener, target: u16, state: watch::Receiver<State>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let State { fault, cuts } = *state.borrow();
        if fault != Some(Fault::Cut) {
            connections.spawn(relay(client, target, state.clone(), cuts));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    client: TcpStream,
    target: u16,
    state: watch::Receiver<State>,
    cuts: u64,
) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (from_server, to_server) = server.into_split();
    let requests = pass(from_client, to_server, || {
        state.borrow().fault == Some(Fault::Silent)
    });
    let replies = pass(from_server, to_client, || state.borrow().fault.is_some());
    let mut watched = state.clone();
    tokio::select! {
        biased;
        _ = async { watched.wait_for(|state| state.cuts != cuts).await.is_ok() } => {}
        _ = async { tokio::join!(requests, replies) } => {}
    }
    Ok(())
}

/// Copies one direction. Once it has lost anything it passes nothing more, not even the end of the
/// stream.
async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    is_dropping: impl Fn() -> bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        if is_dropping() {
            to.forget();
            return io::copy(&mut from, &mut io::sink()).await.map(drop);
        }
        if length == 0 {
            return Ok(());
        }
        to.write_all(&buffer[..length]).await?;
    }
}
