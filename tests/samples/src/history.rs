//! Real git histories.

use std::{fs, path::Path, process::Command, sync::LazyLock};

/// The content of the app's `index.html` in its first and second round.
pub const VERSIONS: [&str; 2] = ["<h1>Notes</h1>\n", "<h1>Notes</h1>\n<button>Add</button>\n"];

pub(crate) static COMMITS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| commits(&VERSIONS));

/// One commit for each content of `index.html`: its id, and a bundle that needs only the one before
/// it.
pub fn commits(pages: &[impl AsRef<str>]) -> Vec<(String, Vec<u8>)> {
    commits_of("index.html", pages)
}

/// The same for the file at `path`.
pub fn commits_of(path: &str, pages: &[impl AsRef<str>]) -> Vec<(String, Vec<u8>)> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    git(folder, &["init", "--initial-branch=triyoke"]);
    let file = folder.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let commit = |(index, page): (usize, &str)| {
        fs::write(&file, page).unwrap();
        git(folder, &["add", "."]);
        git(
            folder,
            &[
                "-c",
                "user.name=Triyoke",
                "-c",
                "user.email=triyoke@localhost",
                "commit",
                "-m",
                "Build",
            ],
        );
        let id = String::from_utf8(git(folder, &["rev-parse", "HEAD"])).unwrap();
        let range = if index == 0 {
            "triyoke"
        } else {
            "triyoke~..triyoke"
        };
        (
            id.trim().to_owned(),
            git(folder, &["bundle", "create", "-", range]),
        )
    };
    pages
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .map(commit)
        .collect()
}

fn git(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let mut git = Command::new("git");
    let output = git
        .args(arguments)
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}
