//! Moves the app's files out of sight and back, by renaming.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    record::{list, mode},
    restore::{OWNER_ACCESS, set_mode},
};
use crate::{
    places::Places,
    workspace::{Installed, remove},
};

/// Each place has its own, since a rename cannot leave a volume.
const HIDING_PLACE: &str = ".triyoke-away";

pub fn take(places: &Places, kept: &[String]) -> io::Result<()> {
    bring_back(places)?;
    for root in emptied(places) {
        let listing = list(places, root)?;
        let hidden = root.join(HIDING_PLACE);
        fs::create_dir(&hidden)?;
        for (name, found) in listing {
            let path = root.join(&name);
            if kept.iter().any(|it| Path::new(it) == path) {
                continue;
            }
            // Only a folder that may be written to can move. The next reset restores its mode.
            if found.is_dir() && found.permissions().readonly() {
                set_mode(&path, mode(&found) | OWNER_ACCESS)?;
            }
            match fs::rename(&path, hidden.join(&name)) {
                Err(error) if came_with_the_image(&error) => {}
                moved => moved?,
            }
        }
        if *root == places.workspace {
            copy_folders(&hidden, root)?;
        }
        set_mode(&hidden, 0)?;
    }
    Ok(())
}

/// Does nothing if nothing was taken away.
pub fn bring_back(places: &Places) -> io::Result<()> {
    for root in emptied(places) {
        let hidden = root.join(HIDING_PLACE);
        if !hidden.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            continue;
        }
        set_mode(&hidden, OWNER_ACCESS)?;
        for name in list(places, &hidden)?.into_keys() {
            remove(&root.join(&name))?;
            fs::rename(hidden.join(&name), root.join(&name))?;
        }
        fs::remove_dir(hidden)?;
    }
    Ok(())
}

fn emptied(places: &Places) -> impl Iterator<Item = &PathBuf> {
    [&places.workspace]
        .into_iter()
        .chain(&places.home)
        .chain(places.scratch.first())
}

/// A folder in a lower layer, or another user's file, cannot be moved. No set-up made either.
fn came_with_the_image(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::CrossesDevices | io::ErrorKind::PermissionDenied
    )
}

/// Makes the folders of `source` in `target`, but for git's and those that tools filled.
fn copy_folders(source: &Path, target: &Path) -> io::Result<()> {
    for entry in source.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if !entry.file_type()?.is_dir() || name == ".git" {
            continue;
        }
        let is_installed = Installed::recognise(&name.to_string_lossy(), &entry.path())
            .is_some_and(|kind| kind.made(&entry.path(), Path::new("")));
        if !is_installed {
            fs::create_dir_all(target.join(&name))?;
            copy_folders(&entry.path(), &target.join(&name))?;
        }
    }
    Ok(())
}
