//! A set-up is kept and restored, and that can neither hide a fault nor cross a boundary. The model
//! is scripted, and installs are counted by the registry that serves them.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{Router, http::Uri};
use serde_json::json;
use triyoke_domain::{Job, Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{HttpServer, S3Server, Worktree};
use triyoke_tests::{Fleet, Setup, plain, roles};

const SETUP: &str = include_str!("fixtures/counted-setup.sh");
const MAIN: &str = "cat node_modules/left ~/made /tmp/made; ls obsolete";

struct Registry {
    http: HttpServer,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    async fn serve() -> Self {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let answer = async move |uri: Uri| {
            log.lock().unwrap().push(uri.path().to_owned());
            "package\n"
        };
        let http = HttpServer::start(Router::new().fallback(answer)).await;
        Self { http, asked }
    }

    fn fleet(&self, settings: &str) -> Setup {
        let host = &self.http.host;
        let settings = format!(
            "egress.allow_hosts = ['{host}']\nsandbox.env.REGISTRY = 'http://{host}'\n{settings}"
        );
        Setup {
            settings,
            ..Setup::default()
        }
    }

    /// How often a set-up has run and how many packages were installed, since this was last asked.
    fn counts(&self) -> [usize; 2] {
        let asked = std::mem::take(&mut *self.asked.lock().unwrap());
        ["/setup", "/install"].map(|path| asked.iter().filter(|it| *it == path).count())
    }
}

fn app() -> Worktree {
    let app = Worktree::init();
    app.commit(&[
        ("setup.sh", SETUP),
        ("wanted.list", "left\n"),
        ("package-lock.json", "1"),
        ("src/main", MAIN),
        ("obsolete", ""),
    ]);
    app
}

/// Installs a package by hand in each round, and gets the feature right in the second.
fn two_rounds(request: &Request) -> Answer {
    let last = match request.step().as_str() {
        "build-1" => 1,
        "build-2" => 2,
        _ => return plain::team(request),
    };
    if request.turn() > 0 {
        return roles::submit(json!({"summary": "Write the feature"}));
    }
    let command = format!(
        "echo found: node_modules/* dist/*; touch node_modules/by-hand; mkdir -p features; seq 0 {last} >features/a"
    );
    Answer::calls([("bash", json!({"command": command})), ("verify", json!({}))])
}

async fn change(fleet: &Fleet) -> triyoke_runs::RunDetail {
    let job = Job {
        tests: vec!["test ! -e node_modules/by-hand".into()],
        ..plain::job(Mode::Continuous, &["a"])
    };
    let run = fleet
        .run(Fleet::on_repository(job, app().path()).await)
        .await;
    let rounds = &run.artifacts.rounds;
    let ending = (run.run.status, rounds.len());
    assert_eq!(ending, (Status::Passed, 2), "{:?} {rounds:#?}", run.run);
    for step in ["build-1", "build-2"] {
        let request = fleet.asked(step, 1).await;
        assert!(request.opening().contains("The set-up has run"));
        let found = &request.last_results()[0];
        assert!(
            found.contains("found: node_modules/left dist/main"),
            "{found}"
        );
    }
    run
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_installs_once_and_keeps_nothing_of_an_agents() {
    let registry = Registry::serve().await;
    let fleet = registry.fleet("").start(two_rounds).await;
    let run = change(&fleet).await;
    // The base, and then each round's trial commit and its own.
    assert_eq!(registry.counts(), [5, 1]);

    let delivered = fleet.delivered(&run).await;
    assert!(delivered.join("obsolete").exists() && !delivered.join("dist").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_with_no_disk_in_common_install_once_through_a_bucket() {
    let (registry, s3) = tokio::join!(Registry::serve(), S3Server::start());
    let bucket = format!(
        "[store.blobs]\nbucket = '{}'\nendpoint = '{}'\naccess_key_id = '{}'\nsecret_access_key = '{}'",
        S3Server::BUCKET,
        s3.endpoint(),
        S3Server::ACCESS_KEY_ID,
        S3Server::SECRET_ACCESS_KEY
    );
    let setup = Setup {
        roles: Vec::new(),
        ..registry.fleet(&bucket)
    };
    let mut fleet = setup.start(two_rounds).await;
    for role in Role::ALL {
        let path = fleet.folder().join(format!("{role}/triyoke.db"));
        let variable = "TRIYOKE_STORE__PATH".to_owned();
        fleet.variables.insert(variable, path.display().to_string());
        fleet.add_worker(role).await;
    }
    change(&fleet).await;
    assert_eq!(registry.counts(), [5, 1]);
}

/// An evaluation that ends at its test command, so that the verdict holds what the app printed.
fn probe() -> Job {
    Job {
        mode: Mode::Evaluate,
        spec: Some("- It prints".into()),
        tests: vec!["bash dist/main; exit 1".into()],
        ..Job::default()
    }
}

async fn printed(fleet: &Fleet, app: &Worktree, job: Job, tenant: &str) -> String {
    let mut submission = Fleet::on_repository(job, app.path()).await;
    submission.origin.tenant = tenant.into();
    let run = fleet.run(submission).await;
    let round = run.artifacts.rounds.first();
    let round = round.unwrap_or_else(|| panic!("{:?}", run.run));
    round.verdict.blocker.clone().unwrap()
}

fn kept(fleet: &Fleet) -> Vec<PathBuf> {
    let entries = fs::read_dir(fleet.folder().join("triyoke.setups")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_is_set_up_once_for_each_tenant_and_kind_of_sandbox_unless_the_cache_is_damaged() {
    let registry = Registry::serve().await;
    let fleet = registry.fleet("[sandbox.profiles.other]\ncpus = 1");
    let (fleet, app) = (fleet.start(plain::team).await, app());
    let first = printed(&fleet, &app, probe(), "default").await;
    assert!(first.contains("package\nhome\nscratch\nls: "), "{first}");
    assert_eq!(registry.counts(), [1, 1]);
    let costs = async |job: Job, tenant: &str| {
        assert_eq!(printed(&fleet, &app, job, tenant).await, first);
        registry.counts()
    };
    assert_eq!(costs(probe(), "default").await, [0, 0]);

    // Without its checksum, a file unpacks whole before it is found out.
    for path in kept(&fleet) {
        let bytes = fs::read(&path).unwrap();
        fs::write(path, &bytes[..bytes.len() - 2]).unwrap();
    }
    assert_eq!(costs(probe(), "default").await, [1, 1]);
    assert_eq!(costs(probe(), "default").await, [0, 0]);

    assert_eq!(costs(probe(), "shop").await, [1, 1]);
    let env = [("MODE".to_owned(), "another-value".to_owned())].into();
    assert_eq!(costs(Job { env, ..probe() }, "default").await, [1, 1]);
    let profile = Some("other".to_owned());
    assert_eq!(costs(Job { profile, ..probe() }, "default").await, [1, 1]);

    fs::remove_dir_all(fleet.folder().join("triyoke.setups")).unwrap();
    assert_eq!(costs(probe(), "default").await, [1, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn kept_dependencies_hide_no_fault_and_cause_none() {
    let registry = Registry::serve().await;
    let (fleet, app) = (registry.fleet("").start(plain::team).await, app());
    let after = async |files: &[(&str, &str)], shown: &str| {
        app.commit(files);
        let text = printed(&fleet, &app, probe(), "default").await;
        assert!(text.contains(shown), "{text}");
        registry.counts()
    };
    let both = "cat node_modules/left node_modules/right";
    let declared = [("wanted.list", "left\nright\n"), ("src/main", both)];
    assert_eq!(after(&declared, "package\npackage").await, [1, 2]);
    let edited = format!("echo new; {both}");
    let source = [("src/main", edited.as_str())];
    assert_eq!(after(&source, "new\npackage\npackage").await, [1, 0]);
    let locked = [("package-lock.json", "2")];
    assert_eq!(after(&locked, "package\npackage").await, [1, 2]);
    let undeclared = [("wanted.list", "left\n")];
    assert_eq!(after(&undeclared, "right: No such file").await, [1, 1]);

    // Only a manifest names this list, and the set-up finds it by a name that it puts together.
    let manifest = ("pyproject.toml", "dependencies = {file = ['more.deps']}");
    let script = SETUP.replace("wanted.list", "more.de$(echo ps)");
    let listed = [
        manifest,
        ("setup.sh", &script),
        ("more.deps", "left\nright\n"),
    ];
    assert_eq!(after(&listed, "package\npackage").await, [1, 2]);
    let unlisted = [("more.deps", "left\n")];
    assert_eq!(after(&unlisted, "right: No such file").await, [1, 1]);

    // Pip would not install a wheel of the app's over that of an earlier commit.
    let origin = r#"{"archive_info": {}, "url": "file:///workspace/dist/app.whl"}"#;
    let script = format!("{SETUP}\necho '{origin}' >node_modules/direct_url.json");
    let wheel = [("setup.sh", script.as_str()), ("src/main", "echo one")];
    assert_eq!(after(&wheel, "one").await, [1, 1]);
    assert_eq!(after(&[("src/main", "echo two")], "two").await, [1, 1]);

    // Over kept dependencies, one of these skips the build and the other fails.
    for guard in ["exit 0", "exit 1"] {
        let script = format!("[ ! -e node_modules ] || {guard}\n{SETUP}");
        let files = [("setup.sh", script.as_str()), ("src/main", "echo one")];
        assert_eq!(after(&files, "one").await, [1, 1]);
        assert_eq!(after(&[("src/main", "echo two")], "two").await, [1, 1]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cache_stays_within_its_limit() {
    let registry = Registry::serve().await;
    let fleet = registry.fleet("agent.setup_cache = '250 kB'");
    let (fleet, app) = (fleet.start(plain::team).await, app());
    for (kilobytes, setups) in [(100, 1), (101, 1), (300, 2)] {
        let script = format!("{SETUP}\nhead -c {kilobytes}000 /dev/urandom >node_modules/noise");
        app.commit(&[("setup.sh", &script)]);
        for _ in 0..2 {
            let text = printed(&fleet, &app, probe(), "default").await;
            assert!(text.contains("package"), "{text}");
        }
        assert_eq!(registry.counts()[0], setups);
        let sizes = kept(&fleet)
            .into_iter()
            .map(|it| it.metadata().unwrap().len());
        assert!((200_000..=250_000).contains(&sizes.sum::<u64>()));
    }
}
