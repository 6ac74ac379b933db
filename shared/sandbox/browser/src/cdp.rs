//! A DevTools protocol client over one byte stream of NUL-delimited JSON.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot, watch},
};

use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead},
    task::AbortOnDropHandle,
};

use crate::{action_error::ActionError, state::State};

/// Longer messages are dropped unread, so a page cannot fill the worker's memory.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Dropping it closes the pipe, upon which Chromium exits.
pub struct Connection {
    shared: Arc<Shared>,
    _pump: AbortOnDropHandle<()>,
}

struct Shared {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    calls: Mutex<Calls>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Value, String>>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    method: String,
    session_id: String,
    params: Value,
}

impl Connection {
    pub fn new(pipe: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let shared = Arc::new(Shared {
            outgoing,
            calls: Mutex::default(),
            state: Mutex::default(),
            changed: watch::Sender::new(()),
        });
        let pumped = Arc::clone(&shared);
        let pump = tokio::spawn(async move {
            let (reader, mut writer) = tokio::io::split(pipe);
            let write = async {
                let mut batch = Vec::new();
                while queue.recv_many(&mut batch, 256).await > 0 {
                    writer
                        .write_all(&std::mem::take(&mut batch).concat())
                        .await?;
                    writer.flush().await?;
                }
                std::io::Result::Ok(())
            };
            let read = async {
                let mut messages = FramedRead::new(reader, Messages::default());
                while let Some(Ok(message)) = messages.next().await {
                    pumped.receive(&message);
                }
            };
            tokio::select! { _ = write => {}, () = read => {} }
            lock(&pumped.state).exited = true;
            pumped.changed.send_replace(());
        });
        Self {
            shared,
            _pump: AbortOnDropHandle::new(pump),
        }
    }

    /// Sends at once, before the reply is awaited, so that several calls share one round trip.
    ///
    /// An empty `session` addresses the browser itself.
    pub fn call(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, ActionError>> {
        let (answer, reply) = oneshot::channel();
        self.shared.send(session, method, params, Some(answer));
        async move {
            tokio::select! {
                biased;
                Ok(reply) = reply => reply.map_err(ActionError::Protocol),
                () = self.until(|state| state.exited.then_some(())) => Err(ActionError::Crashed),
            }
        }
    }

    /// Sends a command whose outcome does not matter.
    pub fn tell(&self, session: &str, method: &str, params: Value) {
        self.shared.send(session, method, params, None);
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }

    /// Waits for the first state of which `look` makes something.
    pub async fn until<T>(&self, mut look: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut changes = self.shared.changed.subscribe();
        loop {
            if let Some(found) = look(&mut self.state()) {
                return found;
            }
            // The sender lives in `self`, so this cannot fail.
            let _ = changes.changed().await;
        }
    }
}

impl Shared {
    fn send(
        &self,
        session: &str,
        method: &str,
        params: Value,
        answer: Option<oneshot::Sender<Result<Value, String>>>,
    ) {
        let mut calls = lock(&self.calls);
        calls.last_id += 1;
        let id = calls.last_id;
        calls.waiting.retain(|_, waiter| !waiter.is_closed());
        calls.waiting.extend(answer.map(|answer| (id, answer)));
        let mut message = json!({"id": id, "method": method, "params": params});
        if !session.is_empty() {
            message["sessionId"] = session.into();
        }
        // If the pump has ended, callers learn it from `State::exited`.
        let _ = self.outgoing.send(format!("{message}\0").into_bytes());
    }

    fn receive(&self, bytes: &[u8]) {
        let Ok(message) = serde_json::from_slice::<Message>(bytes) else {
            return self.refuse(bytes);
        };
        let Some(id) = message.id else {
            let commands =
                lock(&self.state).apply(&message.session_id, &message.method, &message.params);
            for (session, method, params) in commands {
                self.send(&session, method, params, None);
            }
            return self.changed.send_replace(());
        };
        self.answer(
            id,
            match message.error {
                Some(error) => Err(error["message"].as_str().unwrap_or_default().into()),
                None => Ok(message.result),
            },
        );
    }

    /// Fails the call that an unreadable or cut message was the reply to, instead of leaving it to
    /// time out.
    fn refuse(&self, bytes: &[u8]) {
        let digits = bytes
            .strip_prefix(br#"{"id":"#)
            .and_then(|rest| rest.split(|byte| *byte == b',').next());
        if let Some(id) = digits.and_then(|digits| serde_json::from_slice(digits).ok()) {
            self.answer(
                id,
                Err("the reply is over 16 MiB or is not valid text".into()),
            );
        }
    }

    fn answer(&self, id: u64, reply: Result<Value, String>) {
        if let Some(waiter) = lock(&self.calls).waiting.remove(&id) {
            let _ = waiter.send(reply);
        }
    }
}

/// Yields each message, or only the first bytes of one that is too long.
struct Messages(AnyDelimiterCodec);

impl Default for Messages {
    fn default() -> Self {
        Self(AnyDelimiterCodec::new_with_max_length(
            vec![0],
            Vec::new(),
            MAX_MESSAGE_BYTES,
        ))
    }
}

impl Decoder for Messages {
    type Item = Bytes;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Self::Item>> {
        match self.0.decode(buffer) {
            Ok(message) => Ok(message),
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                Ok(Some(buffer[..32].to_vec().into()))
            }
            Err(AnyDelimiterCodecError::Io(error)) => Err(error),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
