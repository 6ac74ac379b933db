//! Transcript entries for unit tests.

use serde_json::Value;
use triyoke_domain::Spend;
use triyoke_transcript::{
    Answer, CallResult, Entry, Note, NoteKind, Opening, Reply, ToolCall, Turn,
};

pub fn opening() -> Opening {
    Opening {
        system: "Be brief.".into(),
        tools: Vec::new(),
        shared: "A notes app".into(),
        pictures: Vec::new(),
        name: "build-1".into(),
        task: "Build it.".into(),
        carried: None,
    }
}

pub fn opened() -> Entry {
    Entry::Opened(opening())
}

pub fn call(name: &str, input: Value) -> ToolCall {
    ToolCall {
        id: "call".into(),
        name: name.into(),
        input,
        malformed: None,
    }
}

pub fn replied(text: &str, calls: Vec<ToolCall>) -> Entry {
    let reply = Reply {
        text: text.into(),
        calls,
        ..Reply::default()
    };
    Entry::Replied(Turn {
        at: 0,
        millis: 0,
        spend: Spend::default(),
        reply,
    })
}

pub fn result(text: &str) -> CallResult {
    CallResult {
        text: text.into(),
        ..CallResult::default()
    }
}

pub fn answered(result: CallResult) -> Entry {
    Entry::Answered(Answer {
        results: vec![result],
        ..Answer::default()
    })
}

pub fn noted(kind: NoteKind, text: &str) -> Entry {
    Entry::Answered(Answer {
        notes: vec![Note::new(kind, text)],
        ..Answer::default()
    })
}
