//! An app on a user's machine that has the `triyoke` command and Playwright.

use std::{env, fs, path::PathBuf, process::Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use triyoke_domain::{Check, Launch};
use triyoke_replay::{Answer, ModelServer, Request};
use triyoke_testbed::{cache, git, program};

use super::Results;
use crate::binary;

/// Its folders are `app`, a repository; `state`, Triyoke's; and `home` and `tmp`, Playwright's.
pub struct Project {
    pub launch: Launch,
    pub workdir: Option<String>,
    /// Given to the job, and to Playwright.
    pub env: Vec<(String, String)>,
    folder: TempDir,
    /// Nothing here should call it.
    model: ModelServer,
}

impl Project {
    pub async fn new(
        files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
        launch: Launch,
    ) -> Self {
        let no_work = |_: &Request| Answer::call("submit", json!({}));
        let project = Self {
            launch,
            workdir: None,
            env: Vec::new(),
            folder: TempDir::new().unwrap(),
            model: ModelServer::start(no_work).await.unwrap(),
        };
        for (path, content) in files {
            project.write(&format!("app/{}", path.as_ref()), content);
        }
        for folder in ["home", "tmp"] {
            fs::create_dir(project.path(folder)).unwrap();
        }
        let app = project.path("app");
        git(&app, &["init", "--quiet", "--initial-branch=main"]);
        git(&app, &["add", "--all"]);
        git(&app, &["commit", "--quiet", "--message=App"]);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn triyoke(&self) -> Command {
        let ours = ["TRIYOKE_", "ANTHROPIC_", "OPENAI_"];
        let others = env::vars().filter(|(name, _)| !ours.iter().any(|it| name.starts_with(it)));
        let mut command = Command::new(binary("triyoke"));
        command
            .env_clear()
            .envs(others)
            .env("TRIYOKE_HOME", self.path("state"))
            .env("ANTHROPIC_BASE_URL", self.model.url())
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// Replays `checks` in a sandbox, and leaves the report in `app/.triyoke`. Gives the run's id.
    pub async fn replay(&self, spec: &str, checks: &[Check]) -> (String, Results) {
        self.write("spec.md", spec);
        self.write("checks.json", json!(checks).to_string());
        let mut command = self.triyoke();
        command
            .args(["evaluate", "--repo", "app", "--spec", "spec.md", "--json"])
            .args(["--replay-only", "--checks", "checks.json"])
            .args(["--out", "app/.triyoke"]);
        let Launch { setup, start, url } = &self.launch;
        for (flag, value) in [("--setup", setup), ("--start", start), ("--url", url)] {
            command.args(value.iter().flat_map(|value| [flag, value]));
        }
        command.args(self.workdir.iter().flat_map(|folder| ["--workdir", folder]));
        command.args(
            self.env
                .iter()
                .map(|(name, value)| format!("--env={name}={value}")),
        );
        let run = json_of(&mut command).await;
        assert_eq!(self.model.request_count(), 0);
        let verdict = serde_json::from_str(&self.read("app/.triyoke/verdict.json")).unwrap();
        let id = run["id"].as_str().unwrap().to_owned();
        (id, Results::of_verdict(&verdict))
    }

    /// Exports a run's checks, and puts the files into the app's own folder.
    pub async fn export(&self, run: &str) {
        let mut command = self.triyoke();
        command.args(["export", run, "--format", "playwright"]);
        json_of(command.args(["--out", "export", "--json"])).await;
        for entry in fs::read_dir(self.path("export")).unwrap() {
            let entry = entry.unwrap();
            fs::rename(entry.path(), self.path("app").join(entry.file_name())).unwrap();
        }
    }

    /// Runs `playwright test` in `folder`, and sees that it leaves no temporary copy.
    pub async fn playwright(&self, folder: &str, arguments: &[&str]) -> Results {
        let root = cache().join("playwright");
        assert!(root.is_dir(), "no Playwright; run scripts/test-setup");
        let path = env::var("PATH").unwrap_or_default();
        let mut command = Command::new(root.join("bin/playwright"));
        command
            .args(["test", "--reporter=json"])
            .args(arguments)
            .current_dir(self.path(folder))
            .env("PATH", format!("{}/bin:{path}", root.display()))
            .env("NODE_PATH", root.join("lib/node_modules"))
            .env("CHROMIUM_PATH", program("chromium-headless-shell"))
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("PWTEST_CACHE_DIR", self.path("compiled"))
            .env("DATABASE_URL", "the user's own")
            .envs(self.env.clone())
            .kill_on_drop(true);
        let report = json_of(&mut command).await;
        let left: Vec<_> = fs::read_dir(self.path("tmp")).unwrap().collect();
        assert!(left.is_empty(), "{left:?}");
        Results::of_report(&report)
    }
}

async fn json_of(command: &mut Command) -> Value {
    let output = command.output().await.unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        panic!("{error}:\n{stdout}\n{stderr}")
    })
}
