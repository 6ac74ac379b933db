//! Files that the user names. `-` is standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use triyoke_domain::{
    job::{Attachment, Format, MAX_ATTACHED_BYTES, MAX_SENT_BYTES},
    text::{as_typed, headline},
};

use crate::exit::{CommandError, Result};

/// UTF-8 text without its byte-order mark, and with plain line ends.
pub fn text(path: &Path, limit: usize) -> Result<String> {
    let text = String::from_utf8(bytes(path, limit)?).map_err(|error| {
        CommandError::refused(format!("{error}; save the file as UTF-8")).at(name(path))
    })?;
    Ok(as_typed(&text))
}

/// The file, under its own name.
pub fn attachment(path: &Path) -> Result<Attachment> {
    if is_stdin(path) {
        return Err(CommandError::refused(
            "--attach needs a file's name, and cannot read standard input",
        ));
    }
    let content = bytes(path, MAX_ATTACHED_BYTES)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Attachment::new(name, &content))
}

/// Refuses a file of over `limit` bytes, and reads no further.
fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let refuse = |problem: String| CommandError::refused(problem).at(name(path));
    let source: io::Result<Box<dyn Read>> = if is_stdin(path) {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    let read = source.and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(format!("cannot read it: {error}")))? > limit {
        let size = if limit >= 1 << 20 {
            format!("{} MiB", limit >> 20)
        } else {
            format!("{} KiB", limit >> 10)
        };
        return Err(refuse(format!(
            "it is larger than the limit of {size}; shorten it"
        )));
    }
    Ok(bytes)
}

/// JSON, YAML or TOML by the file's extension. Without one it is JSON if it opens with a brace, and
/// else YAML.
pub fn structured<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = text(path, MAX_SENT_BYTES)?;
    let format = match path.extension() {
        None if text.trim_start().starts_with('{') => Format::Json,
        extension => Format::of_extension(&extension.unwrap_or_default().to_string_lossy()),
    };
    format
        .parse(text.as_bytes())
        .map_err(|error| CommandError::from(error).at(name(path)))
}

pub fn name(path: &Path) -> String {
    if is_stdin(path) {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// For flags that take `KEY=VALUE`.
pub fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("it needs an = in the middle")
}

/// The names and values that `--env` flags give. One with no value takes this process's own.
pub fn variables(flags: &[String]) -> Result<Vec<(String, String)>> {
    let variable = |flag: &String| {
        let own = || Some((flag.clone(), std::env::var(flag).ok()?));
        pair(flag).ok().or_else(own).ok_or_else(|| {
            let name = headline(flag, 60);
            CommandError::refused(format!(
                "--env {name}: you have no such variable; export it, or write {name}=VALUE"
            ))
        })
    };
    flags.iter().map(variable).collect()
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}
