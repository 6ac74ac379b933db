//! Files and folders as the model reads them.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use triyoke_protocol::limits::VIEW_BYTES;

use crate::size::size_in_words;

const LINE_BYTES: u64 = 2000;
/// How far into a file a view looks for its lines.
const SCAN_BYTES: u64 = 256 << 20;
const NAMES_LISTED: usize = 500;

pub fn numbered_lines(
    file: impl Read,
    size: u64,
    first_line: u64,
    max_lines: u64,
) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(64 << 10, file.take(SCAN_BYTES));
    let mut number = 1;
    let mut text = String::new();
    while number < first_line && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }
    let end = number.saturating_add(max_lines.max(1));
    while !reader.fill_buf()?.is_empty() {
        let line = if number < end {
            Some(read_line(&mut reader, number)?)
        } else {
            None
        };
        match line {
            Some(Some(line)) if text.len() + line.len() <= VIEW_BYTES => text.push_str(&line),
            Some(None) if text.is_empty() => {
                return Err(io::Error::other(format!(
                    "it is a binary file of {}",
                    size_in_words(size)
                )));
            }
            Some(None) => return Ok(text + &format!("[Binary data follows from line {number}.]\n")),
            _ => {
                return Ok(text
                    + &format!(
                        "[The file has {}. Read on from line {number}.]\n",
                        size_in_words(size)
                    ));
            }
        }
        number += 1;
    }
    if size > SCAN_BYTES {
        text += &format!(
            "[Only the first {} of a file can be viewed. Use the shell.]\n",
            size_in_words(SCAN_BYTES)
        );
    }
    Ok(match (text.is_empty(), number - 1) {
        (true, 0) => "[The file is empty.]\n".to_owned(),
        (true, lines) => format!("[The file ends at line {lines}.]\n"),
        (false, _) => text,
    })
}

pub fn listing(folder: &Path) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let suffix = if entry.file_type()?.is_dir() { "/" } else { "" };
        names.push(format!("{}{suffix}\n", entry.file_name().to_string_lossy()));
    }
    names.sort_unstable();
    let mut text = format!("[A folder with {} entries.]\n", names.len());
    for (listed, name) in names.iter().enumerate() {
        if listed == NAMES_LISTED || text.len() + name.len() > VIEW_BYTES {
            return Ok(text
                + &format!(
                    "[{} more. Use the shell to see them.]\n",
                    names.len() - listed
                ));
        }
        text.push_str(name);
    }
    Ok(text)
}

/// `None` for binary data.
fn read_line(reader: &mut impl BufRead, number: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    reader.take(LINE_BYTES).read_until(b'\n', &mut bytes)?;
    if bytes.contains(&0) {
        return Ok(None);
    }
    let rest = if bytes.ends_with(b"\n") {
        0
    } else {
        reader.skip_until(b'\n')?
    };
    let line = String::from_utf8_lossy(&bytes);
    let line = line
        .trim_end_matches(['\r', '\n'])
        .trim_start_matches('\u{feff}');
    let cut = if rest > 1 {
        format!("[... {rest} more bytes on this line]")
    } else {
        String::new()
    };
    Ok(Some(format!("{number}\t{line}{cut}\n")))
}
