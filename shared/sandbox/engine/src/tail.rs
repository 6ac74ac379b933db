//! The last lines of a tool's output, for error messages.

use std::{collections::VecDeque, fmt};

const LINES: usize = 15;

/// The last lines of a build's output, where the reason for a failure stands.
#[derive(Default)]
pub(crate) struct Tail(VecDeque<String>);

impl Tail {
    /// Keeps a line. Also logs the line. Tools quote the addresses of mirrors and proxies,
    /// passwords included.
    pub fn push(&mut self, line: &str) {
        let words = line.split(' ').map(|word| {
            if word.contains("://") && word.contains('@') {
                "<URL>"
            } else {
                word
            }
        });
        let line = words
            .collect::<Vec<_>>()
            .join(" ")
            .replace(char::is_control, "");
        if line.trim().is_empty() {
            return;
        }
        tracing::debug!("{line}");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_the_output_is_kept_without_logins() {
        let mut tail = Tail::default();
        (0..100).for_each(|number| tail.push(&number.to_string()));
        tail.push("deb http://me:marker@mirror.test/debian bookworm\r");
        let text = tail.to_string();
        assert!(
            text.starts_with("86\n") && text.ends_with("\n99\ndeb <URL> bookworm"),
            "{text}"
        );
    }
}
