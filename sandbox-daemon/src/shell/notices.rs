//! Sentences about enforced limits, which wait for the next reply to the model.

use std::sync::Mutex;

use triyoke_protocol::limits;

use crate::blocking::lock;

/// The most notices of each kind in one reply, which keeps their sum below the protocol's limit.
pub const NOTICES_OF_A_KIND: usize = limits::NOTICES / 4;

#[derive(Default)]
pub struct Notices(Mutex<Vec<String>>);

impl Notices {
    /// Keeps `notice`, unless enough are waiting already.
    pub fn add(&self, notice: String) {
        let mut notices = lock(&self.0);
        if notices.len() < NOTICES_OF_A_KIND {
            notices.push(notice);
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut *lock(&self.0))
    }
}
