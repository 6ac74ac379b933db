//! Reading, writing and editing single files.

pub mod edit;

mod view;

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use tokio::io::{AsyncReadExt, BufReader};
use triyoke_protocol::{Channel, Reply, limits, send};

use crate::{
    blocking::{lock, wait_for},
    size::size_in_words,
};

const TRANSFER_BYTES: usize = 256 << 10;

pub struct Files {
    workspace: PathBuf,
    /// Two edits of one file at once must both take effect.
    editing: Mutex<()>,
}

impl Files {
    pub fn new(workspace: PathBuf) -> Self {
        Self {
            workspace,
            editing: Mutex::default(),
        }
    }

    pub fn read_text(&self, path: &str, first_line: u64, max_lines: u64) -> Reply<String> {
        let full = self.workspace.join(path);
        let text = if full.is_dir() {
            view::listing(&full)
        } else {
            open_regular(&full, u64::MAX)
                .and_then(|(file, size)| view::numbered_lines(file, size, first_line, max_lines))
        };
        text.map_err(cannot("read", path))
    }

    pub async fn send_bytes(&self, path: &str, max: u64, mut channel: Channel) -> io::Result<()> {
        let (file, size) = match open_regular(&self.workspace.join(path), max) {
            Ok(opened) => opened,
            Err(error) => {
                return send(
                    &mut channel,
                    &Reply::<u64>::Err(cannot("read", path)(error)),
                )
                .await;
            }
        };
        send(&mut channel, &Reply::Ok(size)).await?;
        let mut reader =
            BufReader::with_capacity(TRANSFER_BYTES, tokio::fs::File::from_std(file).take(size));
        tokio::io::copy_buf(&mut reader, &mut channel)
            .await
            .map(drop)
    }

    pub fn write(&self, path: &str, length: u64, channel: &mut Channel) -> Reply<()> {
        let fill = |file: &mut File| {
            let mut buffer = vec![0; TRANSFER_BYTES.min(length as usize)];
            let mut left = length as usize;
            while left > 0 {
                let piece = &mut buffer[..left.min(TRANSFER_BYTES)];
                left -= wait_for(channel.read_exact(piece))?;
                file.write_all(piece)?;
            }
            Ok(())
        };
        if path.is_empty() || path.ends_with('/') {
            return Err(format!(
                "Cannot write {path:?}: the path must end in a file name."
            ));
        }
        replace(&self.workspace.join(path), fill).map_err(cannot("write", path))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str, replace_all: bool) -> Reply<String> {
        let _alone = lock(&self.editing);
        let full = self.workspace.join(path);
        let mut content = Vec::new();
        open_regular(&full, limits::EDIT_FILE_BYTES as u64)
            .and_then(|(file, size)| file.take(size).read_to_end(&mut content))
            .map_err(cannot("edit", path))?;
        let edited = edit::edit(&content, old, new, replace_all, limits::EDIT_FILE_BYTES)
            .map_err(|reason| format!("{path} is unchanged. {reason}"))?;
        replace(&full, |file| file.write_all(&edited.content)).map_err(cannot("edit", path))?;
        Ok(match edited.replacements {
            1 => format!("Edited {path} at line {}.", edited.line),
            count => format!(
                "Edited {path} in {count} places, from line {}.",
                edited.line
            ),
        })
    }
}

/// The file and its size. Never waits, even if a named pipe takes the file's place.
pub fn open_regular(path: &Path, max: u64) -> io::Result<(File, u64)> {
    require_regular(&path.metadata()?)?;
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let size = file.metadata()?.len();
    if size > max {
        return Err(io::Error::other(format!(
            "it has {}, over the limit of {}",
            size_in_words(size),
            size_in_words(max)
        )));
    }
    Ok((file, size))
}

fn require_regular(found: &Metadata) -> io::Result<()> {
    match (found.is_file(), found.is_dir()) {
        (true, _) => Ok(()),
        (_, true) => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other(
            "it is a pipe, socket or device, not a regular file",
        )),
    }
}

/// Fills a neighbour and renames it into place. A link is followed, and a mode is kept.
fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let existing = path.metadata().ok();
    existing.as_ref().map(require_regular).transpose()?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mut neighbour = tempfile::Builder::new()
        .prefix(".triyoke-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Some(existing) = existing {
        neighbour
            .as_file()
            .set_permissions(existing.permissions())?;
    }
    fill(neighbour.as_file_mut())?;
    neighbour.persist(&path)?;
    Ok(())
}

fn cannot(verb: &str, path: &str) -> impl Fn(io::Error) -> String {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => format!("Cannot {verb} {path}: there is no such file."),
        _ => format!("Cannot {verb} {path}: {error}."),
    }
}
