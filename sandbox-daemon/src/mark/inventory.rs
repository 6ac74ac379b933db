//! Tells, of the marked files, the app's program from its data.

use std::{
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::record::{Content, Node};
use crate::{
    blocking::wait_for,
    confine::{Inventory, is_package_folder},
    places::{Place, Places},
    shell::processes::Processes,
    workspace::{Installed, list_tracked},
};

const OUTPUT_FOLDERS: [&str; 3] = ["build", "dist", ".next"];
const CODE_ENDINGS: [&str; 16] = [
    "cjs", "class", "css", "dll", "html", "jar", "js", "mjs", "node", "php", "py", "pyz", "rb",
    "sh", "so", "wasm",
];
const EXECUTABLE: u32 = 0o111;

pub fn take(
    places: &Places,
    roots: &[(PathBuf, Node)],
    processes: &Processes,
) -> io::Result<Inventory> {
    let mut inventory = Inventory::default();
    if places.workspace.join(".git/index").exists() {
        let listing = wait_for(list_tracked(processes))?;
        for file in listing.split(|byte| *byte == 0).filter(|it| !it.is_empty()) {
            let path = places.workspace.join(OsStr::from_bytes(file));
            inventory.committed.insert(&path);
        }
    }
    for (root, node) in roots {
        note_built(places, root, node, &mut inventory);
    }
    Ok(inventory)
}

fn note_built(places: &Places, path: &Path, node: &Node, inventory: &mut Inventory) {
    let ending = path.extension().unwrap_or_default();
    let is_built = match &node.content {
        Content::Folder(children) => {
            let is_filled = !children.is_empty() && !inventory.committed.has_below(path);
            is_package_folder(path) || is_filled && is_output(places, path)
        }
        Content::File { .. } => {
            node.mode & EXECUTABLE != 0 || CODE_ENDINGS.iter().any(|it| ending == *it)
        }
        Content::Link(_) => true,
        Content::Download { .. } | Content::Pipe | Content::Unreadable => false,
    };
    if is_built && !inventory.committed.covers(path) {
        inventory.built.insert(path);
    } else if let Content::Folder(children) = &node.content {
        for (name, child) in children {
            note_built(places, &path.join(name), child, inventory);
        }
    }
}

/// Whether a build, or the making of an environment, filled this folder.
fn is_output(places: &Places, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    match places.locate(folder) {
        Place::Workspace(inner) if !inner.as_os_str().is_empty() => {
            OUTPUT_FOLDERS.contains(&&*name) || Installed::recognise(&name, folder).is_some()
        }
        _ => false,
    }
}
