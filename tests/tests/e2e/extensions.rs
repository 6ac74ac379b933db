use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};
use triyoke_domain::{Job, Mode, Origin, Role, Status, job::RoleOptions};
use triyoke_replay::{Answer, Request};
use triyoke_runs::Submission;
use triyoke_testbed::Worktree;
use triyoke_tests::{Fleet, Setup, roles};

use crate::{
    fixtures::{self, THROUGH_PROXY},
    solo,
};

const TOKEN: &str = "mcp-marker-5e1b7d20c4a9";

/// Makes the given calls in its first reply, and then submits.
fn calling(calls: Vec<(&'static str, Value)>) -> impl Fn(&Request) -> Answer {
    move |request| match request.turn() {
        0 => Answer::calls(calls.clone()),
        _ if request.step() == "plan" => roles::plan(request),
        _ => roles::submit(json!({"summary": "Done"})),
    }
}

fn tiny_server(role: Role) -> String {
    let program = include_str!("fixtures/mcp.py");
    let command = json!(format!(
        "cat >/tmp/mcp.py <<'END'\n{program}END\nexec python3 /tmp/mcp.py"
    ));
    format!("agent.mcp.tiny = {{ roles = ['{role}'], timeout = '10s', command = {command} }}\n")
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_skill_is_listed_in_a_line_and_brings_its_files_when_asked_for_and_a_prompt_is_replaced()
{
    let folder = tempfile::tempdir().unwrap();
    let skills = folder.path().join("skills");
    let prompts = folder.path().join("prompts");
    write(
        &skills.join("charts/SKILL.md"),
        "\u{feff}---\r\nname: charts\r\ndescription: Draws charts.\r\n---\r\nUse teal.",
    );
    write(
        &skills.join("charts/scripts/draw it"),
        "#!/bin/sh\necho drawn",
    );
    fs::set_permissions(
        skills.join("charts/scripts/draw it"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    write(&prompts.join("generator.md"), "\u{feff}Our own\r\nway.");
    let calls = vec![
        ("skill", json!({"name": "charts"})),
        (
            "bash",
            json!({"command": "'/tmp/skills/charts/scripts/draw it'; git status --short"}),
        ),
        (
            "skill",
            json!({"name": "charts", "file": "scripts/draw it"}),
        ),
        ("skill", json!({"name": "maps"})),
    ];
    let settings = format!("[agent]\nskills_dir = {skills:?}\nprompts_dir = {prompts:?}");
    let fleet = Setup::generator(&settings).start(calling(calls)).await;
    assert_eq!(fleet.run(solo()).await.run.status, Status::Unverified);

    let requests = fleet.requests("build-1");
    let first = requests[0].body().to_string();
    assert!(first.contains("- charts: Draws charts.") && !first.contains("Use teal."));
    assert_eq!(requests[0].system(), "Our own\nway.");
    let results = requests[1].last_results();
    assert_eq!(
        results[0],
        "Use teal.\n\nThis skill's files are now in /tmp/skills/charts: scripts/draw it"
    );
    assert!(
        results[1].starts_with("drawn") && !results[1].contains("??"),
        "{}",
        results[1]
    );
    assert_eq!(
        results[2..],
        [
            "#!/bin/sh\necho drawn",
            "There is no such skill. The skills are: charts."
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planners_stdio_server_runs_in_a_sandbox_and_its_troubles_are_tool_errors() {
    let names = [
        "tiny__where",
        "tiny__picture",
        "tiny__flood",
        "tiny__die",
        "tiny__hang",
        "tiny__where",
    ];
    let settings = tiny_server(Role::Planner)
        + "agent.mcp.broken = { roles = ['planner'], command = 'no-such-program' }";
    let setup = Setup {
        roles: vec![Role::Planner],
        settings,
        ..Setup::default()
    };
    let fleet = setup
        .start(calling(names.map(|name| (name, json!({}))).to_vec()))
        .await;
    let run = fleet
        .run(Job {
            approve_spec: true,
            ..roles::job(Mode::Continuous, &["alpha"])
        })
        .await;

    let request = &fleet.requests("plan")[1];
    let listed = [
        "submit",
        "tiny__die",
        "tiny__flood",
        "tiny__hang",
        "tiny__picture",
        "tiny__where",
    ];
    assert_eq!(request.tool_names(), listed);
    let results = request.last_results();
    let blocks = request.new_blocks();
    let errors: Vec<bool> = blocks[..6]
        .iter()
        .map(|block| block["is_error"] == true)
        .collect();
    assert_eq!(
        errors,
        [false, false, false, true, true, false],
        "{:?}",
        &results[3..]
    );
    assert!(
        results[0].starts_with("uid 1000 in /") && results[5] == results[0],
        "{}",
        results[0]
    );
    assert!(blocks[1].to_string().contains("image/png"));
    assert!(results[2].len() < 61_000);
    assert!(
        results[3].contains("out of luck") && results[4].contains("no answer in 10 s"),
        "{:?}",
        &results[3..]
    );
    let notices = fleet.notices(&run.run.id).await.concat();
    assert!(
        notices.contains("broken did not start") && notices.contains("no-such-program"),
        "{notices}"
    );
    fleet.until_no_sandbox_is_left().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_remote_servers_token_stays_with_the_worker_and_a_job_can_only_narrow_the_servers() {
    let remote = fixtures::serve("mcp.py", &[TOKEN]).await;
    let definition = format!(
        "url = 'http://{}/mcp', token_env = 'DOCS_TOKEN', tools = ['where']",
        remote.address
    );
    let settings = tiny_server(Role::Generator)
        + &format!("agent.mcp.docs = {{ roles = ['generator'], {definition} }}");
    let setup = Setup {
        variables: vec![("DOCS_TOKEN".into(), TOKEN.into())],
        ..Setup::generator(&settings)
    };
    let calls = vec![
        ("docs__where", json!({})),
        (
            "bash",
            json!({"command": "env | grep -c -e DOCS_TOKEN -e ANTHROPIC"}),
        ),
    ];
    let fleet = setup.start(calling(calls)).await;
    let generator = RoleOptions {
        mcp: Some(vec!["docs".to_owned()]),
        ..RoleOptions::default()
    };
    assert_eq!(
        fleet
            .run(Job {
                generator,
                ..solo()
            })
            .await
            .run
            .status,
        Status::Unverified
    );

    let request = &fleet.requests("build-1")[1];
    let added: Vec<String> = request
        .tool_names()
        .into_iter()
        .filter(|name| name.contains("__") || name == "skill")
        .collect();
    assert_eq!(added, ["docs__where"]);
    let results = request.last_results();
    assert!(
        results[0].ends_with("with ['[masked]']") && results[1].starts_with("0\n"),
        "{results:?}"
    );
    assert!(!fleet.workers[0].log().contains(TOKEN));

    let refusal = fixtures::refusal(
        &fleet,
        json!({"prompt": "Anything", "planner": {"mcp": ["docs"]}}),
    )
    .await;
    assert!(
        refusal.contains("planner.mcp: `docs` is not among the operator's servers"),
        "{refusal}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_remote_server_serves_only_the_tenants_that_it_is_given_to_and_errors_show_only_its_host()
{
    let remote = fixtures::serve("mcp.py", &[TOKEN]).await;
    let docs = format!(
        "roles = ['generator'], url = 'http://{}/mcp', token_env = 'DOCS_TOKEN'",
        remote.address
    );
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = not_listening.local_addr().unwrap().port();
    let down = format!(
        "roles = ['generator'], url = 'http://127.0.0.1:{silent}/path-marker/mcp', tenants = ['shop']"
    );
    let settings = format!("agent.mcp.docs = {{ {docs} }}\nagent.mcp.down = {{ {down} }}");
    let setup = Setup {
        variables: vec![("DOCS_TOKEN".into(), TOKEN.into())],
        ..Setup::generator(&settings)
    };
    let fleet = setup
        .start(calling(vec![("bash", json!({"command": "touch made"}))]))
        .await;

    let run = fleet
        .run(Submission {
            origin: Origin::of_tenant("shop"),
            ..solo().into()
        })
        .await;

    assert!(
        fleet.requests("build-1")[0]
            .tool_names()
            .iter()
            .all(|name| !name.starts_with("docs__"))
    );
    let notices = fleet.notices(&run.run.id).await.concat();
    assert!(
        notices.contains("down did not start") && !notices.contains("path-marker"),
        "{notices}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_on_a_repository_gets_a_remote_server_only_if_its_host_is_listed() {
    let (listed, unlisted) = tokio::join!(
        fixtures::serve("mcp.py", &[TOKEN]),
        fixtures::serve("mcp.py", &[TOKEN])
    );
    let mut settings = format!("egress.allow_hosts = ['{}']\n", listed.address);
    for (name, address) in [("listed", &listed.address), ("unlisted", &unlisted.address)] {
        let definition =
            format!("url = 'http://{address}/mcp', token_env = 'DOCS_TOKEN', tools = ['where']");
        settings += &format!("agent.mcp.{name} = {{ roles = ['generator'], {definition} }}\n");
    }
    let setup = Setup {
        settings,
        variables: vec![("DOCS_TOKEN".into(), TOKEN.into())],
        ..Setup::default()
    };
    let fleet = setup
        .start(calling(vec![roles::write("new.txt", "new")]))
        .await;
    let theirs = Worktree::init();
    theirs.commit(&[("private.txt", "private")]);
    let run = fleet
        .run(Fleet::on_repository(solo(), theirs.path()).await)
        .await
        .run;

    let mut added = fleet.requests("build-1")[0].tool_names();
    added.retain(|name| name.contains("__"));
    assert_eq!(added, ["listed__where"]);
    let notices = fleet.notices(&run.id).await.concat();
    assert!(
        notices.contains(&format!("--allow-host {}", unlisted.address)),
        "{notices}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn playwright_mcp_drives_the_images_chromium() {
    let (_index, settings) = fixtures::package_index().await;
    let install = format!("{THROUGH_PROXY} pip install --quiet --no-compile --user playwright >&2");
    let flags = "--headless --no-sandbox --isolated --output-dir /tmp/playwright";
    let serve = format!(
        "exec python -m playwright mcp {flags} --executable-path $(command -v chromium-headless-shell)"
    );
    let server = format!(
        "agent.mcp.pw = {{ roles = ['generator'], timeout = '5m', command = '{install} && {serve}' }}"
    );
    let start = "(bash init.sh >/dev/null 2>&1 &); curl -s --retry 30 --retry-all-errors --retry-delay 1 localhost:$PORT";
    let calls = vec![
        roles::write("app.py", roles::APP),
        roles::write("init.sh", roles::INIT),
        roles::write("features/alpha", "alpha works"),
        ("bash", json!({ "command": start })),
        (
            "pw__browser_navigate",
            json!({"url": "http://localhost:8000"}),
        ),
        ("pw__browser_snapshot", json!({})),
        ("pw__browser_take_screenshot", json!({"type": "png"})),
    ];
    let fleet = Setup::generator(&(settings + &server))
        .start(calling(calls))
        .await;
    let run = fleet.run(solo()).await;

    let request = &fleet.requests("build-1")[1];
    let results = request.last_results();
    let notices = fleet.notices(&run.run.id).await;
    assert!(
        results[5].contains(r#"button "alpha""#),
        "{results:#?} {notices:?}"
    );
    assert!(
        request.new_blocks()[6]
            .to_string()
            .contains(r#""type":"image""#),
        "{}",
        results[6]
    );
}
