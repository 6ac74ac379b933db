//! Writes files into a folder of the user's.

use std::{fs, io, path::Path};

use crate::exit::{CommandError, Result};

pub fn write_files(
    folder: &Path,
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
) -> Result<()> {
    for (name, bytes) in files {
        let path = folder.join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, bytes))
            .map_err(|error| unwritable(folder, error))?;
    }
    Ok(())
}

pub fn unwritable(folder: &Path, error: io::Error) -> CommandError {
    CommandError::refused(format!("cannot write to {}: {error}", folder.display()))
}
