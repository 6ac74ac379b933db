//! A real git history of two commits.

use std::{fs, path::Path, process::Command, sync::LazyLock};

/// The content of the app's `index.html` in its first and second round.
pub const VERSIONS: [&str; 2] = ["<h1>Notes</h1>\n", "<h1>Notes</h1>\n<button>Add</button>\n"];

/// Each commit's id, and a bundle that needs only the one before it.
pub(crate) static COMMITS: LazyLock<[(String, Vec<u8>); 2]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    git(folder, &["init", "--initial-branch=triyoke"]);
    [(VERSIONS[0], "triyoke"), (VERSIONS[1], "triyoke~..triyoke")].map(|(page, range)| {
        fs::write(folder.join("index.html"), page).unwrap();
        git(folder, &["add", "."]);
        git(folder, &["-c", "user.name=Triyoke", "-c", "user.email=triyoke@localhost", "commit", "-m", "Build"]);
        let id = String::from_utf8(git(folder, &["rev-parse", "HEAD"])).unwrap();
        (id.trim().to_owned(), git(folder, &["bundle", "create", "-", range]))
    })
});

fn git(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let mut git = Command::new("git");
    let output = git.args(arguments).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
