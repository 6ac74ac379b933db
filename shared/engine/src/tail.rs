use std::collections::VecDeque;
use std::fmt;

const LINES: usize = 15;

/// The last lines of a build's output, where the reason for a failure stands.
#[derive(Default)]
pub(crate) struct Tail(VecDeque<String>);

impl Tail {
    pub fn push(&mut self, line: &str) {
        let line = line.replace(char::is_control, "");
        if line.trim().is_empty() {
            return;
        }
        if self.0.len() == LINES {
            self.0.pop_front();
        }
        self.0.push_back(line);
    }
}

impl fmt::Display for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from(self.0.clone()).join("\n"))
    }
}
