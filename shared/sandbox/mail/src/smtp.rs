//! The receiving side of SMTP, line by line. No I/O.

pub const GREETING: &str = "220 localhost ESMTP";
pub const MAX_MESSAGE_BYTES: usize = 10 << 20;
const MAX_RECIPIENTS: usize = 100;
const MAX_ADDRESS_BYTES: usize = 320;

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    /// Those of the envelope, which include blind copies, in small letters.
    pub recipients: Vec<String>,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Session {
    pub has_ended: bool,
    message: Message,
    is_in_data: bool,
}

impl Session {
    /// Takes one line with its ending. Returns the reply, which is empty inside a message, and the
    /// message that the line completes.
    pub fn take(&mut self, line: &[u8]) -> (&'static str, Option<Message>) {
        if !self.is_in_data {
            return (self.obey(String::from_utf8_lossy(line).trim()), None);
        }
        let bytes = &mut self.message.bytes;
        if line != b".\r\n" && line != b".\n" {
            if bytes.len() <= MAX_MESSAGE_BYTES {
                bytes.extend(line.strip_prefix(b".").unwrap_or(line));
            }
            return ("", None);
        }
        match std::mem::take(self).message {
            message if message.bytes.len() > MAX_MESSAGE_BYTES => {
                ("552 A message may have 10 MiB", None)
            }
            message => ("250 OK", Some(message)),
        }
    }

    fn obey(&mut self, command: &str) -> &'static str {
        let command = command.to_lowercase();
        let (verb, rest) = command.split_once(' ').unwrap_or((&command, ""));
        match verb {
            "ehlo" => "250-localhost\r\n250-8BITMIME\r\n250 SMTPUTF8",
            "helo" | "noop" => "250 OK",
            "mail" | "rset" => {
                self.message = Message::default();
                "250 OK"
            }
            "rcpt" if self.message.recipients.len() >= MAX_RECIPIENTS => "452 Too many recipients",
            "rcpt" => match recipient(rest) {
                Some(address) => {
                    self.message.recipients.push(address.to_owned());
                    "250 OK"
                }
                None => "501 Expected TO:<address>",
            },
            "data" if self.message.recipients.is_empty() => "503 No recipient",
            "data" => {
                self.is_in_data = true;
                "354 Go on"
            }
            "quit" => {
                self.has_ended = true;
                "221 Bye"
            }
            "starttls" | "auth" => "502 This server takes mail with no TLS and no login",
            _ => "500 Unknown command",
        }
    }
}

fn recipient(argument: &str) -> Option<&str> {
    let address = argument.strip_prefix("to:")?.split_whitespace().next()?;
    Some(address.trim_matches(['<', '>'])).filter(|it| (1..=MAX_ADDRESS_BYTES).contains(&it.len()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn send(session: &mut Session, body: &[String]) -> (&'static str, Option<Message>) {
        for command in [
            "MAIL FROM:<app@a.test>",
            "RCPT TO:<Ann@a.test> NOTIFY=NEVER",
            "DATA",
        ] {
            session.take(format!("{command}\r\n").as_bytes());
        }
        for line in body {
            let stuffing = if line.starts_with('.') { "." } else { "" };
            assert_eq!(
                session.take(format!("{stuffing}{line}\r\n").as_bytes()),
                ("", None)
            );
        }
        session.take(b".\r\n")
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_message_arrives_as_written_whatever_came_before(
            before in prop::collection::vec("(RCPT TO:<b@a.test>|RCPT|RSET|EHLO a|AUTH|\\PC{0,3})", 0..6),
            body in prop::collection::vec("(\\.{0,2}|QUIT|\\PC{0,20})", 0..8),
        ) {
            let mut session = Session::default();
            for line in before {
                prop_assert_eq!(session.take(line.as_bytes()).1, None);
            }
            let bytes = body.iter().flat_map(|line| format!("{line}\r\n").into_bytes()).collect();
            let message = Message { recipients: vec!["ann@a.test".into()], bytes };
            prop_assert_eq!(send(&mut session, &body), ("250 OK", Some(message)));
        }
    }

    #[test]
    fn a_message_past_the_limit_is_refused_and_the_next_is_taken() {
        let mut session = Session::default();
        let refused = send(&mut session, &vec!["x".repeat(1 << 20); 11]);
        assert_eq!(refused, ("552 A message may have 10 MiB", None));
        assert!(send(&mut session, &["Hello".into()]).1.is_some());
    }
}
