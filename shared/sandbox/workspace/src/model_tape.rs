//! What a model answers an app while a check runs: recorded once, and played back ever after.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use triyoke_domain::proof::ModelReply;

/// Clones share one tape.
#[derive(Clone, Default)]
pub struct ModelTape(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    /// No check is running.
    #[default]
    Off,
    Recording(Vec<ModelReply>),
    /// With the replies that are not used yet.
    Playing(Vec<ModelReply>),
}

/// How to answer a call of the app's.
pub enum Played {
    /// Ask the model, and [`note`](ModelTape::note) its answer.
    Live,
    Reply(ModelReply),
    /// The check has no reply left.
    RunOut,
}

impl ModelTape {
    /// The reply to the request with this digest, or else the next one. A request may differ from
    /// run to run, as by the time of day.
    pub fn play(&self, request: &str) -> Played {
        match &mut *self.state() {
            State::Off | State::Recording(_) => Played::Live,
            State::Playing(left) if left.is_empty() => Played::RunOut,
            State::Playing(left) => {
                let same = left.iter().position(|reply| reply.request == request);
                Played::Reply(left.remove(same.unwrap_or(0)))
            }
        }
    }

    pub fn note(&self, reply: ModelReply) {
        if let State::Recording(replies) = &mut *self.state() {
            replies.push(reply);
        }
    }

    /// Plays `replies` back, or records if there are none to play.
    pub(crate) fn start(&self, replies: Option<&[ModelReply]>) {
        let playing = replies.map(|replies| State::Playing(replies.to_vec()));
        *self.state() = playing.unwrap_or(State::Recording(Vec::new()));
    }

    /// Returns what was recorded.
    pub(crate) fn stop(&self) -> Vec<ModelReply> {
        match std::mem::take(&mut *self.state()) {
            State::Recording(replies) => replies,
            State::Off | State::Playing(_) => Vec::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
