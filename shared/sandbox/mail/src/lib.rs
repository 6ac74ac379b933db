//! Catches what an app sends by SMTP, and shows each message as a page.
//!
//! Invariant: no message leaves the worker, and a mailbox takes bounded memory whatever is sent.

mod page;
mod serve;
mod smtp;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::sync::{OnceCell, watch};
use triyoke_connection::{Sandbox, SandboxError};

use crate::{
    serve::{PageServer, SmtpServer},
    smtp::Message,
};

const SMTP_PORT: u16 = 2525;
/// Past either limit, the oldest messages go.
const MAX_MESSAGES: usize = 1000;
const MAX_BYTES: usize = 32 << 20;

/// The mail of one sandbox.
pub struct Mailbox {
    sandbox: Sandbox,
    contents: Shared,
    page_port: OnceCell<u16>,
}

type Shared = Arc<watch::Sender<Contents>>;

#[derive(Default)]
struct Contents {
    messages: VecDeque<Kept>,
    last_id: u64,
}

struct Kept {
    id: u64,
    message: Message,
    /// In small letters.
    subject: String,
    /// The recipients who have opened it.
    opened_by: Vec<String>,
}

impl Mailbox {
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            contents: Shared::default(),
            page_port: OnceCell::new(),
        }
    }

    /// Takes mail from now on, at the address that `SMTP_HOST` and `SMTP_PORT` give.
    pub async fn listen(&self) -> Result<(), SandboxError> {
        let server = Arc::new(SmtpServer(self.contents.clone()));
        let port = self.sandbox.serve_port(SMTP_PORT, server).await?;
        self.sandbox.set_env("SMTP_HOST", "127.0.0.1");
        self.sandbox.set_env("SMTP_PORT", port.to_string());
        Ok(())
    }

    pub fn empty(&self) {
        self.contents
            .send_modify(|contents| contents.messages.clear());
    }

    /// The address of a page with the newest message to `to` that has `subject` in its own, or with
    /// word that there is none. Mail takes a moment, so it first waits for one that `to` has not opened.
    pub async fn open(
        &self,
        to: &str,
        subject: &str,
        patience: Duration,
    ) -> Result<String, SandboxError> {
        let to = to.to_lowercase();
        let subject = subject.to_lowercase();
        let is_new = |contents: &Contents| {
            contents
                .newest(&to, &subject)
                .is_some_and(|at| !contents.messages[at].opened_by.contains(&to))
        };
        let mut changes = self.contents.subscribe();
        drop(tokio::time::timeout(patience, changes.wait_for(is_new)).await);

        let mut path = String::new();
        self.contents
            .send_modify(|contents| path = contents.open_newest(&to, &subject));
        let serve = || {
            self.sandbox
                .serve_port(0, Arc::new(PageServer(self.contents.clone())))
        };
        let port = self.page_port.get_or_try_init(serve).await?;
        // Not `localhost`: as from a real inbox, a link leads to another site.
        Ok(format!("http://127.0.0.1:{port}/{path}"))
    }
}

impl Contents {
    fn add(&mut self, message: Message) {
        self.last_id += 1;
        self.messages.push_back(Kept {
            id: self.last_id,
            subject: page::subject(&message.bytes).to_lowercase(),
            message,
            opened_by: Vec::new(),
        });
        let mut bytes: usize = self.messages.iter().map(|it| it.message.bytes.len()).sum();
        while bytes > MAX_BYTES || self.messages.len() > MAX_MESSAGES {
            bytes -= self
                .messages
                .pop_front()
                .map_or(0, |it| it.message.bytes.len());
        }
    }

    fn newest(&self, to: &String, subject: &str) -> Option<usize> {
        self.messages
            .iter()
            .rposition(|it| it.message.recipients.contains(to) && it.subject.contains(subject))
    }

    /// Returns the path of its page: its id, its number among the messages of `to`, and their count.
    fn open_newest(&mut self, to: &String, subject: &str) -> String {
        let Some(at) = self.newest(to, subject) else {
            return "none".to_owned();
        };
        let count = |end: usize| {
            self.messages
                .range(..end)
                .filter(|it| it.message.recipients.contains(to))
                .count()
        };
        let path = format!(
            "{}/{}/{}",
            self.messages[at].id,
            count(at + 1),
            count(self.messages.len())
        );
        let opened_by = &mut self.messages[at].opened_by;
        if !opened_by.contains(to) {
            opened_by.push(to.clone());
        }
        path
    }

    fn page(&self, path: &str) -> String {
        let numbers: Vec<u64> = path.split('/').filter_map(|it| it.parse().ok()).collect();
        let [id, number, count] = numbers[..] else {
            return page::of_no_mail();
        };
        let kept = self.messages.iter().find(|it| it.id == id);
        kept.map_or_else(page::of_no_mail, |it| {
            page::of_message(&it.message.bytes, number, count)
        })
    }
}
