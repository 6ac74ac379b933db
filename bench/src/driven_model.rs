//! A model whose every reply is given by the section that is running.

use std::time::Instant;

use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::PATIENCE;

/// Lines of six bytes, which make 2 KB.
const LINES: usize = 341;

pub struct DrivenModel(mpsc::UnboundedReceiver<Call>);

/// A request that waits for its reply. One that is dropped is never answered.
pub struct Call {
    pub arrived: Instant,
    pub turn: usize,
    /// All the text since the last reply.
    pub news: String,
    reply: oneshot::Sender<Answer>,
}

impl DrivenModel {
    /// Also the script to give a model server.
    pub fn new() -> (Self, impl Fn(&Request) -> Answer + Send + Sync + 'static) {
        let (calls, receiver) = mpsc::unbounded_channel();
        let script = move |request: &Request| {
            let (reply, answer) = oneshot::channel();
            let _ = calls.send(Call {
                arrived: request.arrived(),
                turn: request.turn(),
                news: request.news(),
                reply,
            });
            Answer::later(async {
                match answer.await {
                    Ok(answer) => answer,
                    Err(_) => std::future::pending().await,
                }
            })
        };
        (Self(receiver), script)
    }

    pub async fn next(&mut self) -> Call {
        tokio::time::timeout(PATIENCE, self.0.recv())
            .await
            .ok()
            .flatten()
            .expect("the model got no request")
    }
}

impl Call {
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }

    /// Has `tool` print 2 KB that no other turn prints, and then do `more`.
    pub fn print(self, tool: &str, turn: usize, more: &str) {
        let command = format!(
            "seq {} {}{more}",
            last_line(turn) + 1 - LINES,
            last_line(turn)
        );
        self.answer(Answer::call(tool, json!({ "command": command })).without_thinking());
    }

    pub fn assert_printed(&self, turn: usize) {
        assert!(
            self.news.contains(&last_line(turn).to_string()),
            "turn {turn} gave {}",
            self.news
        );
    }
}

fn last_line(turn: usize) -> usize {
    20_000 + turn
}
