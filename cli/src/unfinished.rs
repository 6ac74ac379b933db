//! The files of builds that were still under way when their run ended, from their last checkpoints.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::{
        ffi::OsStringExt,
        fs::{OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use futures::{StreamExt, TryStreamExt, stream};
use triyoke_domain::{Role, RunId, StepId, text::headline};
use triyoke_git::NOTES_FOLDER;
use triyoke_runs::{RunDetail, StepPhase, StepView};
use triyoke_snapshot::{Delta, Entry, Tree, decode_path, is_tree_path};
use triyoke_transcript as transcript;

use crate::{exit::Result, files::unwritable, reader::Reader, terminal::note, transcript::pages};

const FOLDER: &str = "unfinished";
const FILES_AT_ONCE: usize = 8;

/// The steps that may have left files which no commit holds.
pub fn steps(detail: &RunDetail) -> impl Iterator<Item = &StepView> {
    detail.steps.iter().filter(|step| {
        step.role == Some(Role::Generator) && step.phase == StepPhase::Stopped && step.turns > 0
    })
}

/// Gives each such step that has files a folder among the notes of `out`, and returns those
/// folders. One that exists is left as it is: it appears only when it is whole, and may hold the
/// user's changes since.
pub async fn deliver(reader: &Reader, detail: &RunDetail, out: &Path) -> Result<Vec<PathBuf>> {
    let id = &detail.run.id;
    let parent = out.join(NOTES_FOLDER).join(FOLDER);
    let mut folders = Vec::new();
    let refuse = |error| unwritable(&parent, error);
    for step in steps(detail).filter(|step| is_deliverable(&step.name) && !step.name.contains('/'))
    {
        let folder = parent.join(&step.name);
        if !folder.exists() {
            let tree = last_checkpoint(reader, &id.step(&step.name)).await?;
            if tree.is_empty() {
                continue;
            }
            let stage = fs::create_dir_all(&parent)
                .and_then(|()| tempfile::tempdir_in(&parent))
                .map_err(refuse)?;
            unpack(reader, id, &tree, stage.path()).await?;
            fs::rename(stage.path(), &folder).map_err(refuse)?;
        }
        folders.push(folder);
    }
    Ok(folders)
}

async fn last_checkpoint(reader: &Reader, step: &StepId) -> Result<Tree> {
    let mut tree = Tree::default();
    for delta in pages(reader, step, deltas).await?.try_concat().await? {
        tree.apply(&delta);
    }
    tree.entries.retain(|path, _| is_deliverable(path));
    Ok(tree)
}

fn deltas(entries: Vec<transcript::Entry>) -> Vec<Delta> {
    let files = |entry| {
        if let transcript::Entry::Answered(answer) = entry {
            Some(answer.files)
        } else {
            None
        }
    };
    entries.into_iter().filter_map(files).collect()
}

/// Whether a path may be written here.
///
/// The sandbox's `.git` stays behind, since git would obey its hooks and settings. Some file
/// systems ignore case and invisible characters in a name.
fn is_deliverable(path: &str) -> bool {
    let is_git = |name: &str| {
        name.chars()
            .filter(char::is_ascii)
            .map(|c| c.to_ascii_lowercase())
            .eq(".git".chars())
    };
    is_tree_path(path) && !path.split('/').any(is_git)
}

/// Writes `tree` below `root`. Every folder is made before any link, so nothing is ever written
/// through one.
async fn unpack(reader: &Reader, id: &RunId, tree: &Tree, root: &Path) -> Result<()> {
    let placed = |(path, entry)| (root.join(OsString::from_vec(decode_path(path))), entry);
    let entries: Vec<(PathBuf, &Entry)> = tree
        .entries
        .iter()
        .map(|(path, it)| placed((path.as_str(), it)))
        .collect();
    for (path, entry) in &entries {
        let folder = if entry.is_dir() {
            path
        } else {
            path.parent().unwrap_or(root)
        };
        fs::create_dir_all(folder).map_err(|error| unwritable(folder, error))?;
    }
    let writes = stream::iter(&entries).map(|(path, entry)| write(reader, id, path, entry));
    writes.buffer_unordered(FILES_AT_ONCE).try_collect().await
}

async fn write(reader: &Reader, id: &RunId, path: &Path, entry: &Entry) -> Result<()> {
    let made = match entry {
        Entry::Dir { .. } => Ok(()),
        Entry::Link { target } => symlink(OsString::from_vec(decode_path(target)), path),
        Entry::File { mode, chunks } => match create(path, *mode) {
            Ok(mut file) => {
                for hash in chunks {
                    file.write_all(&reader.blob(id, hash).await?)
                        .map_err(|error| unwritable(path, error))?;
                }
                Ok(())
            }
            Err(error) => Err(error),
        },
    };
    match made {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let name = headline(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
            note(format!(
                "The unfinished file {name} is left out, because another has taken its name here."
            ));
            Ok(())
        }
        made => made.map_err(|error| unwritable(path, error)),
    }
}

/// As in git, all that is kept of a file's mode is whether it is executable.
fn create(path: &Path, mode: u32) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(if mode & 0o100 == 0 { 0o666 } else { 0o777 })
        .open(path)
}
