//! What a browser shares with the app around it: the time, the mail, and named values.

use std::sync::{Mutex, MutexGuard, PoisonError};

use triyoke_action::Values;
use triyoke_connection::Sandbox;
use triyoke_mail::Mailbox;

use crate::Clock;

pub struct Surroundings {
    pub clock: Clock,
    pub mailbox: Mailbox,
    values: Mutex<Values>,
}

impl Surroundings {
    pub(crate) fn new(sandbox: &Sandbox) -> Self {
        Self {
            clock: Clock::new(sandbox.clone()),
            mailbox: Mailbox::new(sandbox.clone()),
            values: Mutex::default(),
        }
    }

    pub fn values(&self) -> MutexGuard<'_, Values> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
