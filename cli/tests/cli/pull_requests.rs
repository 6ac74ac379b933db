//! A pull request's whole life, on a real git server and a mock of GitHub's API. The model is scripted.

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{GitHubMock, GitServer, Worktree, git};
use triyoke_tests::{plain, roles};

use crate::machine::{Machine, id_of};

const REPOSITORY: &str = "private/app.git";
const OPERATOR: &str = "the-operators-token-in-tests";
const HOSTILE: &str = "Features: films\n\"; touch hacked; $(touch hacked) `touch hacked` ${{ secrets.TRIYOKE_TOKEN }}";

/// The repository, and the people who work on it beside Triyoke.
struct Project {
    server: GitServer,
    clone: Worktree,
    library: Worktree,
}

impl Project {
    async fn start() -> Self {
        let (server, clone, library) =
            (GitServer::start().await, Worktree::init(), Worktree::init());
        library.commit(&[("version", "1")]);
        let url = server.host("private/library.git", &library);
        clone.commit(&[("README", "A shop")]);
        clone.commit_submodule("library", &library, &url);
        server.host(REPOSITORY, &clone);
        let origin = server.path(REPOSITORY);
        git(
            clone.path(),
            &["remote", "add", "origin", origin.to_str().unwrap()],
        );
        Self {
            server,
            clone,
            library,
        }
    }

    /// Pushes what `work` commits to `branch`, and returns its last commit.
    fn work_on(&self, branch: &str, work: impl FnOnce(&Worktree) -> String) -> String {
        let in_clone = |args: &[&str]| git(self.clone.path(), args);
        in_clone(&["fetch", "--quiet", "--no-recurse-submodules"]);
        in_clone(&[
            "checkout",
            "--quiet",
            "--detach",
            &format!("origin/{branch}"),
        ]);
        let commit = work(&self.clone);
        in_clone(&["push", "--quiet", "origin", &format!("HEAD:{branch}")]);
        commit
    }

    fn raise_the_library(&self) {
        self.library.commit(&[("version", "2")]);
        let hosted = self.server.path("private/library.git");
        git(
            self.library.path(),
            &["push", "--quiet", hosted.to_str().unwrap(), "main"],
        );
        self.work_on("main", |clone| {
            git(&clone.path().join("library"), &["pull", "--quiet"]);
            clone.commit(&[])
        });
    }

    fn remote(&self, args: &[&str]) -> String {
        git(&self.server.path(REPOSITORY), args)
    }

    /// Asserts that the run's commit is its branch's newest, with all of `main` in it. Returns the branch.
    fn delivered_branch(&self, run: &Value) -> String {
        let branch = run["delivery"]["branch"].as_str().unwrap();
        assert_eq!(run["commit"], self.remote(&["rev-parse", branch]));
        self.remote(&["merge-base", "--is-ancestor", "main", branch]);
        branch.to_owned()
    }
}

/// During each first build, `main` moves. Each merge is first given up, and the conflict about
/// films is then settled wrongly.
fn team(project: &Project, request: &Request) -> Answer {
    let step = request.step();
    let feature = roles::requested(request).concat();
    if !step.starts_with("build") && !step.starts_with("merge") {
        return plain::team(request);
    }
    let side = if feature == "films" { "theirs" } else { "ours" };
    match (step.starts_with("merge"), request.turn()) {
        (true, 0) => return roles::bash("cp .git/MERGE_HEAD /tmp/incoming; git merge --abort"),
        (true, 2) => {
            assert!(request.last_results()[0].contains("the merge was given up"));
            let again = format!("git merge $(cat /tmp/incoming); git checkout --{side} features");
            return roles::bash(&again);
        }
        (_, 1..) => return roles::submit(json!({"summary": "Do it"})),
        _ => {}
    }
    let path = format!("features/{feature}");
    match (step == "build-1").then_some(&*feature) {
        Some("books") => project.raise_the_library(),
        Some("films" | "games") => {
            project.work_on("main", |it| it.commit(&[(&path, "broken")]));
        }
        _ => {}
    }
    roles::bash(&format!(
        "mkdir -p features; seq 0 2 >{path}; ls >notes-{feature}"
    ))
}

/// Runs the example workflow's script on a comment, as GitHub's runner would.
async fn comment(machine: &Machine, github: &GitHubMock, url: &str, comment: Value) -> bool {
    let workflow = include_str!("../../../examples/github-comment.yml");
    let workflow: Value = serde_yaml_ng::from_str(workflow).unwrap();
    let script = workflow["jobs"]["change"]["steps"][0]["run"]
        .as_str()
        .unwrap();
    assert!(!script.contains("${{"));
    let event = github.tell(json!({ "comment": comment })).await;
    machine.write("runner/event.json", event.to_string());
    let mut runner = tokio::process::Command::new("bash");
    runner.args(["-eo", "pipefail", "-c", script]).envs([
        ("GITHUB_EVENT_PATH", "event.json"),
        ("GITHUB_API_URL", &github.url()),
        ("GITHUB_REPOSITORY", "private/app"),
        ("GITHUB_TOKEN", GitServer::TOKEN),
        ("TRIYOKE_URL", url),
        ("TRIYOKE_TOKEN", OPERATOR),
    ]);
    let status = runner.current_dir(machine.path("runner")).status().await;
    status.unwrap().success()
}

async fn rounds(url: &str, run: &Value) -> Vec<(String, bool)> {
    let request = reqwest::Client::new().get(format!("{url}/v1/runs/{}/detail", id_of(run)));
    let answer = request.bearer_auth(OPERATOR).send().await.unwrap();
    let detail: triyoke_runs::RunDetail = answer.json().await.unwrap();
    let rounds = detail.artifacts.rounds.into_iter();
    rounds.map(|it| (it.name, it.verdict.passed)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_follows_its_base_its_reviewers_and_their_comments_until_it_is_merged() {
    let project = Arc::new(Project::start().await);
    let github = GitHubMock::start(&project.server.path(REPOSITORY)).await;
    let shared = project.clone();
    let mut machine = Machine::new(move |request| team(&shared, request)).await;
    let host = &project.server.http;
    let settings = json!({
        "egress": {"allow_hosts": [host.host, github.host]},
        "courier": {
            "github_url": host.url(""),
            "github_api_url": github.url(),
            "dashboard_url": "https://triyoke.test",
            "tenants": {"default": {"remotes": [host.url("/private/*")]}},
        },
        "git": {"credentials": {"github": {"host": host.url(""), "app": {"id": 4242}}}},
    });
    machine.write("settings.json", settings.to_string());
    machine.set("TRIYOKE_CONFIG", "settings.json");
    machine.set(
        "TRIYOKE_GIT__CREDENTIALS__GITHUB__APP__PRIVATE_KEY",
        &github.app_key,
    );
    machine.set("TRIYOKE_TOKEN", OPERATOR);
    let server = machine.start(&["serve", "--listen", "127.0.0.1:0", "--json"]);
    let url = server.first_value().await["url"]
        .as_str()
        .unwrap()
        .trim_end_matches('/')
        .to_owned();
    machine.set("TRIYOKE_URL", &url);
    let named = |rounds: &[(&str, bool)]| {
        Vec::from_iter(
            rounds
                .iter()
                .map(|(name, passed)| (name.to_string(), *passed)),
        )
    };

    // A base that moves is merged and replayed, with no model.
    let job = json!({
        "prompt": "Features: books",
        "app": "shop",
        "repo": host.url("/private/app.git"),
        "tests": ["test -s library/version"],
        "deliver": {"pull_request": true},
    });
    machine.write("job.json", job.to_string());
    let first = machine.json(&["submit", "-f", "job.json", "--wait"]).await;
    let branch = project.delivered_branch(&first);
    assert_eq!(
        rounds(&url, &first).await,
        named(&[("1", true), ("merged-1", true)])
    );
    assert!(
        !machine
            .model
            .requests()
            .iter()
            .any(|it| it.step().contains("merge"))
    );
    assert_eq!(
        project.remote(&["diff", "--name-only", "main", &branch]),
        "features/books\nnotes-books"
    );
    let status = github.all("statuses").await.remove(0);
    let link = format!("https://triyoke.test/runs/{}", id_of(&first));
    assert_eq!(
        [&status["sha"], &status["target_url"]],
        [&first["commit"], &json!(link)]
    );

    // Only a writer's comment, on Triyoke's own pull request, starts a run.
    let reviewed = project.work_on(&branch, |it| it.commit(&[("review", "Mind the gap")]));
    let body = github.all("pulls").await.remove(0)["body"].take();
    let copy = json!({"head": branch, "base": "main", "fork": 8, "body": body});
    github
        .tell(json!({"writers": ["ada"], "add_pulls": [copy]}))
        .await;
    let by = |login, pull| json!({"pull": pull, "user": {"login": login}, "body": format!("/triyoke {HOSTILE}")});
    assert!(comment(&machine, &github, &url, by("eve", 1)).await);
    assert!(!comment(&machine, &github, &url, by("ada", 2)).await);
    assert!(comment(&machine, &github, &url, by("ada", 1)).await);
    let [_, reply] = &github.all("comments").await[..] else {
        panic!("each of Ada's comments gets a reply")
    };
    assert!(!machine.path("runner/hacked").exists());

    // It goes on top of the reviewer's commit. A conflict and a red check go back to the generator.
    let id = reply.as_str().unwrap().rsplit('/').next().unwrap();
    let second = machine.json(&["watch", id]).await;
    assert!(
        machine
            .model
            .requests()
            .last()
            .unwrap()
            .opening()
            .contains(HOSTILE)
    );
    assert_eq!(project.delivered_branch(&second), branch);
    project.remote(&["merge-base", "--is-ancestor", &reviewed, &branch]);
    assert!(
        project
            .remote(&["show", &format!("{branch}:notes-films")])
            .contains("review")
    );
    assert_eq!(
        rounds(&url, &second).await,
        named(&[("1", true), ("merged-1", false), ("merged-1-1", true)])
    );
    let pulls = github.all("pulls").await;
    assert!(pulls.len() == 2 && pulls[0]["body"].as_str().unwrap().contains(id));

    // It is squashed, less a file. With no round left for a conflict, nothing is opened.
    let squashed = project.work_on("main", |it| {
        git(
            it.path(),
            &["merge", "--quiet", "--squash", &format!("origin/{branch}")],
        );
        git(
            it.path(),
            &["checkout", second["commit"].as_str().unwrap(), "--", "."],
        );
        fs::remove_file(it.path().join("notes-books")).unwrap();
        it.commit(&[])
    });
    let merged = json!({"number": 1, "state": "closed", "merge_commit_sha": squashed});
    github.tell(json!({ "change_pull": merged })).await;
    project.remote(&["branch", "-D", &branch]);
    let third = [
        "continue",
        id,
        "Features: games",
        "--max-rounds",
        "1",
        "--wait",
        "--json",
    ];
    let third = machine.run(&third).await.exits(1).json();
    assert!(
        third["reason"]
            .as_str()
            .unwrap()
            .contains("conflicts with main in features/games"),
        "{third}"
    );
    assert_eq!(project.remote(&["branch", "--list", "triyoke/*"]), "");

    // With a round for it, the change gets a pull request of its own.
    let fourth = machine
        .json(&["retry", id_of(&third), "--max-rounds", "2", "--wait"])
        .await;
    let next_branch = project.delivered_branch(&fourth);
    assert_eq!(
        project.remote(&["diff", "--name-only", "main", &next_branch]),
        "features/games\nnotes-games"
    );
    assert_eq!(
        fourth["delivery"]["pull_request"],
        "https://github.test/pull/3"
    );

    // To deliver again brings back a deleted branch, unless its pull request is merged.
    project.remote(&["branch", "-D", &next_branch]);
    for id in [id, id_of(&fourth)] {
        machine
            .run(&["deliver", id])
            .await
            .exits(0)
            .says("Delivered to ");
    }
    assert_eq!(
        project.remote(&["branch", "--list", "triyoke/*"]).trim(),
        next_branch
    );
    assert_eq!(github.all("pulls").await.len(), 3);
    machine
        .run(&["deliver", id_of(&third)])
        .await
        .exits(2)
        .says("is failed");

    server.signal(nix::sys::signal::Signal::SIGTERM);
    let log = server.end().await.stderr;
    let requests = machine.model.requests();
    let sent: String = requests.iter().map(|it| it.body().to_string()).collect();
    for secret in [GitServer::TOKEN, github.app_key.lines().nth(1).unwrap()] {
        assert!(!log.contains(secret) && !sent.contains(secret));
        let mut search = tokio::process::Command::new("grep");
        search
            .args(["-rqF", "--", secret])
            .arg(machine.path("../home"));
        assert_eq!(search.status().await.unwrap().code(), Some(1));
    }
}
