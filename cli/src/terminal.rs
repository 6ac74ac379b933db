//! All that the command prints.

use std::{
    io::{self, ErrorKind, Write},
    sync::LazyLock,
    time::Duration,
};

use console::{Alignment, Style, measure_text_width, pad_str};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Serialize;
use tracing_subscriber::{EnvFilter, Layer};
use triyoke_domain::text::inert;

use crate::exit::{CommandError, Result};

const BLOCK_BYTES: usize = 256;

/// The lines on stderr that change in place. They are hidden unless it is a terminal.
static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a result for people on stdout.
pub fn say(text: impl AsRef<str>) -> Result<()> {
    write_out(&painted(text.as_ref(), Style::new().for_stdout()))
}

pub fn say_json(value: &impl Serialize) -> Result<()> {
    write_out(&escaped(
        &serde_json::to_string_pretty(value).map_err(CommandError::error)?,
    ))
}

/// Prints progress or advice on stderr. A run goes on even if nobody reads it.
pub fn note(text: impl AsRef<str>) {
    let line = painted(text.as_ref(), Style::new().for_stderr()) + "\n";
    let _ = LIVE.suspend(|| io::stderr().write_all(line.as_bytes()));
}

pub fn is_live() -> bool {
    !LIVE.is_hidden()
}

/// A line above the other live ones, which goes when it is dropped. `template` is in indicatif's
/// words.
pub fn live_line(template: &str, elapsed: Duration) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let line = LIVE.insert(
        0,
        ProgressBar::new_spinner()
            .with_style(style)
            .with_elapsed(elapsed),
    );
    if is_live() {
        line.enable_steady_tick(Duration::from_millis(120));
    }
    line
}

pub async fn with_spinner<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
    let _line =
        live_line("{spinner:.cyan} {msg} {elapsed:.dim}", Duration::ZERO).with_message(doing);
    work.await
}

/// Lines up the cells of each column.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Shows warnings and the building of the image as notes. `RUST_LOG` asks for more.
pub fn log_as_notes() {
    let usual = |_| EnvFilter::new("warn,lapin=off,rmcp=off,triyoke_engine=info");
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(usual);
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_level(false)
        .with_ansi(false);
    triyoke_runtime::telemetry::log_with(lines.with_writer(|| Notes).with_filter(filter));
}

struct Notes;

impl Write for Notes {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        note(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The text made inert, with its marks in colour. Colour is added after the text is made
/// inert, so no caller can forget that.
fn painted(text: &str, style: Style) -> String {
    let marks = [("✓", style.clone().green()), ("✗", style.red())];
    let paint = |text: String, (mark, style): &(&str, Style)| {
        text.replace(mark, &style.apply_to(mark).to_string())
    };
    rewritten(text, |block| marks.iter().fold(inert(block), paint))
}

/// Escapes the characters that a terminal obeys and that JSON lets stand in its strings.
fn escaped(json: &str) -> String {
    let escape = |c: char| match inert(c.encode_utf8(&mut [0; 4])) {
        kept if kept.is_empty() => format!("\\u{:04x}", u32::from(c)),
        kept => kept,
    };
    rewritten(json, |block| match inert(block) {
        kept if kept.len() == block.len() => kept,
        _ => block.chars().map(escape).collect(),
    })
}

/// Copies blocks of plain ASCII as they are, and so spares most of a long text the look at each
/// character.
fn rewritten(mut text: &str, rewrite: impl Fn(&str) -> String) -> String {
    let mut result = String::with_capacity(text.len() + 1);
    while !text.is_empty() {
        let (block, rest) = text.split_at(text.ceil_char_boundary(BLOCK_BYTES));
        // With no early exit, the compiler checks many bytes at once.
        if block.bytes().fold(true, |plain, byte| {
            plain & ((b' '..=b'~').contains(&byte) | (byte == b'\n'))
        }) {
            result.push_str(block);
        } else {
            result.push_str(&rewrite(block));
        }
        text = rest;
    }
    result
}

/// Prints a line on stdout. A reader that has seen enough, as `head` does, is no fault.
fn write_out(text: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::error(error).at("cannot write to stdout"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "\u{1b}[2J\u{7f}\u{9b}\u{202e}\r\té✓\n";

    #[test]
    fn text_is_inert_wherever_a_block_ends() {
        for before in 0..=2 * BLOCK_BYTES {
            let text = [
                "x".repeat(before),
                AWKWARD.to_owned(),
                "y".repeat(BLOCK_BYTES),
            ]
            .concat();
            assert_eq!(
                painted(&text, Style::new().force_styling(false)),
                inert(&text)
            );
        }
    }

    #[test]
    fn json_is_inert_and_keeps_its_value() {
        let json = escaped(&serde_json::to_string(AWKWARD).unwrap());
        assert_eq!(
            (inert(&json), serde_json::from_str(&json).unwrap()),
            (json, AWKWARD.to_owned())
        );
    }
}
