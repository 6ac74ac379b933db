//! The folder that an app is delivered into. Nothing of the user's in it is ever overwritten.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use triyoke_client::RunService;
use triyoke_domain::{App, RunId};
use triyoke_git::{GitError, NOTES_FOLDER, Repository};
use triyoke_runs::{RunDetail, RunView};

use crate::{
    exit::{CommandError, Result},
    files::{unwritable, write_files},
    folder_claim::claim,
    playwright::write_tests,
    reader::Reader,
    rounds::app_of,
    terminal::note,
    unfinished,
};

const NAME_WORDS: usize = 4;
const NAME_CHARS: usize = 40;
const FILLER_WORDS: [&str; 12] = [
    "a", "an", "the", "with", "and", "for", "of", "to", "that", "build", "make", "me",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Out {
    pub folder: PathBuf,
    /// The commit that was last checked out there.
    commit: Option<String>,
}

/// A run with the folder that it was delivered into.
#[derive(Serialize)]
pub struct Delivered<'a> {
    #[serde(flatten)]
    pub run: &'a RunView,
    pub out: &'a Path,
    /// The folders of builds that the run's end cut short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<PathBuf>,
}

impl Out {
    /// Refuses a folder that is in use, and changes nothing.
    pub fn check(asked: Option<&Path>) -> Result<()> {
        let Some(folder) = asked else { return Ok(()) };
        let problem = match fs::read_dir(folder).map(|mut entries| entries.next()) {
            Ok(None) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Ok(Some(_)) => "is not empty".to_owned(),
            Err(error) => format!("cannot be used ({error})"),
        };
        Err(CommandError::refused(format!(
            "--out {} {problem}; name a new or empty folder",
            folder.display()
        )))
    }

    /// Makes the folder that was asked for, or else a fresh one in the current folder, named after
    /// `title`. No other command gets it while this one runs.
    pub fn reserve(asked: Option<&Path>, title: &str) -> Result<Self> {
        Self::check(asked)?;
        let name = asked.map_or_else(|| folder_name(title).into(), Path::to_owned);
        let made = path::absolute(&name).and_then(|folder| match asked {
            Some(_) => claim(&folder)
                .and_then(|()| tempfile::tempfile_in(&folder))
                .map(|_| folder),
            None => make_fresh(&folder),
        });
        let folder = made.map_err(|error| unavailable(&name, error))?;
        // Another command may have filled it, and ended, since the first look.
        Self::check(asked)?;
        Ok(Self {
            folder,
            commit: None,
        })
    }

    /// Claims a folder that may hold this command's earlier results.
    pub fn reopen(folder: &Path) -> Result<()> {
        claim(folder).map_err(|error| unavailable(folder, error))
    }

    /// Puts all that the run has so far into the folder: the app, or that of `round`, and the
    /// report. If the user's own changes or another run are in the way, it moves on to a fresh
    /// folder beside it. Without a round it adds the unfinished builds, and returns their folders.
    pub async fn deliver(
        &mut self,
        reader: &Reader,
        detail: &RunDetail,
        round: Option<&str>,
    ) -> Result<Vec<PathBuf>> {
        if claim(&self.folder).is_err() || holds_another_run(&self.folder, &detail.run.id) {
            self.move_aside("belongs to another run")?;
        }
        let is_there = |app: &&App| {
            self.commit.as_ref() == Some(&app.commit.id) && self.folder.join(".git").is_dir()
        };
        if let Some(app) = app_of(detail, round)?.filter(|app| !is_there(app)) {
            let repository =
                Repository::assemble(&[reader.bundle(&detail.run.id, round).await?]).await?;
            let commit = &app.commit.id;
            let branch = branch(detail);
            match self.place(&repository, commit, &branch).await {
                Err(GitError::Refused(_) | GitError::Failed { .. })
                    if has_entries(&self.folder) =>
                {
                    self.move_aside("has changes of yours")?;
                    repository.check_out(commit, &self.folder, &branch).await?;
                }
                placed => placed?,
            }
            self.commit = Some(commit.clone());
        }
        write_report(&self.folder.join(NOTES_FOLDER), &**reader, detail).await?;
        if round.is_some() {
            Ok(Vec::new())
        } else {
            unfinished::deliver(reader, detail, &self.folder).await
        }
    }

    fn move_aside(&mut self, why: &str) -> Result<()> {
        let beside = make_fresh(&self.folder).map_err(|error| unwritable(&self.folder, error))?;
        note(format!(
            "{} {why}, so the app goes beside it.",
            self.folder.display()
        ));
        *self = Self {
            folder: beside,
            commit: None,
        };
        Ok(())
    }

    async fn place(
        &self,
        repository: &Repository,
        commit: &str,
        branch: &str,
    ) -> std::result::Result<(), GitError> {
        let folder = &self.folder;
        let notes = self.folder.join(NOTES_FOLDER);
        if folder.join(".git").exists() {
            return repository.update(commit, folder, branch).await;
        }
        if !notes.is_dir() {
            return repository.check_out(commit, folder, branch).await;
        }
        // The report came before the first commit, and a checkout needs an empty folder.
        let stage = tempfile::tempdir_in(&notes)?;
        repository.check_out(commit, stage.path(), branch).await?;
        let names = fs::read_dir(stage.path())?.map(|entry| entry.map(|entry| entry.file_name()));
        let names: Vec<_> = names
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .filter(|it| it != NOTES_FOLDER)
            .collect();
        if let Some(name) = names
            .iter()
            .find(|name| folder.join(name).symlink_metadata().is_ok())
        {
            return Err(GitError::Refused(format!(
                "{} is in the way",
                name.display()
            )));
        }
        Ok(names
            .iter()
            .try_for_each(|name| fs::rename(stage.path().join(name), folder.join(name)))?)
    }
}

/// Puts the report, with the verdicts, `junit.xml`, the checks and their Playwright tests, into
/// `folder`, in place of an earlier one.
pub async fn write_report(
    folder: &Path,
    service: &dyn RunService,
    detail: &RunDetail,
) -> Result<()> {
    let read_blob = |hash: String| async move { service.blob(&detail.run.id, &hash).await };
    let mut files = triyoke_report::files(detail, read_blob).await?;
    files.push((".gitignore".into(), "*\n".into()));
    // A verdict on an earlier commit must not pass for one on this.
    let stale = ["verdict.json", "verdict.md"].map(|name| folder.join(name));
    stale
        .into_iter()
        .chain(earlier_pictures(folder))
        .filter(|path| path.exists())
        .try_for_each(fs::remove_file)
        .map_err(|it| unwritable(folder, it))?;
    write_files(folder, files)?;
    write_tests(folder, service, detail).await.map(drop)
}

/// The pictures of an earlier report, which would otherwise pile up. Each is named by its hash.
fn earlier_pictures(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_hash = |name: &str| name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit());
    let entries = fs::read_dir(folder.join("screenshots")).into_iter();
    let paths = entries.flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| {
        path.file_stem()
            .and_then(|it| it.to_str())
            .is_some_and(is_hash)
    })
}

/// The branch to check out. Work on someone's repository is a branch on top of their history.
fn branch(detail: &RunDetail) -> String {
    if detail.job.repo.is_some() {
        format!("triyoke/{}", detail.run.id)
    } else {
        "main".to_owned()
    }
}

fn unavailable(folder: &Path, error: io::Error) -> CommandError {
    CommandError::refused(format!(
        "cannot write to {} ({error}); name another folder with --out",
        folder.display()
    ))
}

/// Whether the folder holds the report of another run, which took it after this run's command was
/// killed.
fn holds_another_run(folder: &Path, id: &RunId) -> bool {
    let Ok(report) = fs::read(folder.join(NOTES_FOLDER).join("run.json")) else {
        return false;
    };
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap_or_default();
    report["id"]
        .as_str()
        .is_some_and(|other| other != id.to_string())
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Makes and claims `wanted`, or else the first of `wanted-2`, `wanted-3` and so on that does not
/// exist.
fn make_fresh(wanted: &Path) -> io::Result<PathBuf> {
    let mut folder = wanted.to_owned();
    let mut number = 1;
    loop {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.and_then(|()| claim(&folder)).map(|()| folder),
        }
        folder = wanted.with_file_name(format!(
            "{}-{number}",
            wanted.file_name().unwrap_or_default().display()
        ));
    }
}

fn folder_name(title: &str) -> String {
    let title = title.to_lowercase();
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|it| !it.is_empty() && !FILLER_WORDS.contains(it));
    let name: String = words
        .take(NAME_WORDS)
        .collect::<Vec<_>>()
        .join("-")
        .chars()
        .take(NAME_CHARS)
        .collect();
    if name.is_empty() {
        "app".to_owned()
    } else {
        name.trim_end_matches('-').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_by_the_first_telling_words_and_is_never_a_path() {
        assert_eq!(
            folder_name("A habit tracker with streaks and a weekly chart"),
            "habit-tracker-streaks-weekly"
        );
        assert_eq!(folder_name("../../Über café"), "über-café");
        assert_eq!(folder_name("-- ?"), "app");
    }
}
