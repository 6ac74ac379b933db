//! Relays that fail at a chosen moment.

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use triyoke_testbed::soon;

/// A way to Redis on which the first commit that holds a word gets no answer. Other connections are
/// left alone.
pub struct Tripwire {
    pub url: String,
    tripped: watch::Sender<bool>,
    _serving: JoinSet<()>,
}

/// What the tripwire loses of that commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lost {
    Request,
    Answer,
}

impl Tripwire {
    pub async fn start(port: u16, word: &'static str, lost: Lost) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let tripped = watch::Sender::new(false);
        let mut serving = JoinSet::new();
        let wire = tripped.clone();
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay_until(client, port, word, lost, wire.clone()));
            }
        });
        Self {
            url,
            tripped,
            _serving: serving,
        }
    }

    pub async fn tripped(&self) {
        soon(
            "the commit",
            self.tripped.subscribe().wait_for(|tripped| *tripped),
        )
        .await
        .unwrap();
    }
}

async fn relay_until(
    mut client: TcpStream,
    port: u16,
    word: &str,
    lost: Lost,
    wire: watch::Sender<bool>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let mut request = vec![0; 1 << 16];
    let mut answer = vec![0; 1 << 16];
    let mut sent = Vec::new();
    let last = loop {
        tokio::select! {
            length = server.read(&mut answer) => client.write_all(filled(&answer, length?)?).await?,
            length = client.read(&mut request) => {
                let bytes = filled(&request, length?)?;
                sent = [&sent[sent.len().saturating_sub(word.len())..], bytes].concat();
                if !*wire.borrow() && String::from_utf8_lossy(&sent).contains(word) {
                    break bytes;
                }
                server.write_all(bytes).await?;
            }
        }
    };
    if lost == Lost::Answer {
        server.write_all(last).await?;
        // The rest of a long commit may still be on its way.
        while let Ok(length) = tokio::time::timeout(
            std::time::Duration::from_millis(200),
            client.read(&mut answer),
        )
        .await
        {
            server.write_all(filled(&answer, length?)?).await?;
        }
    }
    wire.send_replace(true);
    io::copy(&mut client, &mut io::sink()).await.map(drop)
}

fn filled(buffer: &[u8], length: usize) -> io::Result<&[u8]> {
    if length == 0 {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(&buffer[..length])
    }
}
