//! A tool, whose checks are commands, beside a user's own data.

use std::{fs, process::Command};

use serde_json::json;
use triyoke_domain::{
    Check, Launch, Spec,
    proof::{ModelReply, read_steps},
};
use triyoke_tests::playwright::{Ending, Project};

const SPEC: &str = "# Notes\n\n- [shell] A note is added\n- [shell] Notes are removed\n- [shell] It has a manual\n";
const TOOL: &str =
    r#"cat banner; echo "$1$DATABASE_URL" | tee -a notes.db >>"$HOME/history"; cat notes.db"#;
const ADD: &str = r#"bash notes.sh one >/tmp/out && test "$(xargs </tmp/out)" = "Notes one""#;

fn checks() -> Vec<Check> {
    let criteria = Spec::from_markdown(SPEC, true).unwrap().criteria;
    let steps = |steps| read_steps(&steps).unwrap();
    let adds = steps(json!([{"shell": ADD}, "reset", {"shell": ADD}]));
    let removes = steps(json!([{"shell": "bash notes.sh one"}, {"shell": "! grep one notes.db"}]));
    let failure = Check {
        failure: Some("It printed\u{2028}process.exit(3)".into()),
        ..Check::new(&criteria[0], steps(json!([{"shell": ADD}])))
    };
    let defect = Check::of_defect(
        "An empty note is refused".into(),
        "It is saved".into(),
        steps(json!([{"shell": "! bash notes.sh ''"}])),
    );
    vec![
        Check::new(&criteria[0], adds),
        Check::new(&criteria[1], removes),
        failure.clone(),
        failure,
        defect,
    ]
}

#[tokio::test]
async fn with_and_without_git_a_tool_is_tested_on_a_copy_that_holds_none_of_the_users_data() {
    let launch = Launch {
        setup: Some("echo Notes >banner".into()),
        ..Launch::default()
    };
    let project = Project::new([("notes.sh", TOOL)], launch).await;
    let (run, replayed) = project.replay(SPEC, &checks()).await;
    let mut expected = replayed.endings.clone();
    assert_eq!(replayed.red(), ["C2", "D1"], "{replayed:#?}");
    assert_eq!(expected["C1"], [Ending::Green, Ending::Green]);
    expected.insert("C3".into(), vec![Ending::Neither]);

    project.export(&run).await;
    project.write("app/notes.db", "the user's\n");
    let with_git = project.playwright("app", &[]).await;
    assert_eq!(with_git.endings, expected, "{with_git:#?}");

    fs::remove_dir_all(project.path("app/.git")).unwrap();
    let without_git = project.playwright("app/.triyoke", &[]).await;
    assert_eq!(without_git.endings, expected, "{without_git:#?}");
    assert_eq!(project.read("app/notes.db"), "the user's\n");
    assert!(!project.path("app/banner").exists() && !project.path("home/history").exists());

    // A set-up that fails is reported, and what it started is ended.
    let setup = "sleep 600 & echo Started $!; exit 9";
    let launch = json!({"setup": setup, "url": Launch::DEFAULT_URL});
    project.write("app/triyoke/launch.json", launch.to_string());
    let broken = project.playwright("app", &[]).await;
    let (_, id) = broken.messages[0].split_once("with 9.\nStarted ").unwrap();
    let state = Command::new("ps")
        .args(["-o", "state=", "-p", id.trim()])
        .output();
    let state = String::from_utf8(state.unwrap().stdout).unwrap();
    assert!(["", "Z"].contains(&state.trim()), "{state}");
}

#[tokio::test]
async fn recorded_replies_stand_in_for_a_model() {
    let ask = r#"curl --silent --noproxy '*' --data '{}' "$ANTHROPIC_BASE_URL/v1/messages""#;
    let project = Project::new([("ask.sh", ask)], Launch::default()).await;
    let spec = "# Oracle\n\n- [shell] A model answers\n";
    let criterion = &Spec::from_markdown(spec, true).unwrap().criteria[0];
    let hears = |words| json!({"shell": format!("bash ask.sh | grep '{words}'")});
    let steps = json!([hears("first"), hears("second"), hears("more often")]);
    let reply = |body: &str| ModelReply {
        request: String::new(),
        status: 200,
        content_type: "text/plain".into(),
        body: body.into(),
    };
    let check = Check {
        replies: vec![reply("first"), reply("second")],
        ..Check::new(criterion, read_steps(&steps).unwrap())
    };
    project.replay(spec, &[check]).await;
    let tested = project.playwright("app/.triyoke", &[]).await;
    assert_eq!(tested.endings["C1"], [Ending::Green], "{tested:#?}");
}

#[tokio::test]
async fn a_folder_of_a_monorepo_is_tested_there_with_the_jobs_variables() {
    let files = [
        ("words/hello", "Hello"),
        ("apps/shop/setup.sh", "cp ../../words/hello ."),
        ("apps/shop/greet.sh", r#"echo "$(<hello) $GUEST""#),
    ];
    let mut project = Project::new(files, Launch::default()).await;
    project.workdir = Some("apps/shop".into());
    project.env = vec![("GUEST".into(), "Ada L.".into())];
    let spec = "# Shop\n\n- [shell] It greets\n";
    let criterion = &Spec::from_markdown(spec, true).unwrap().criteria[0];
    let steps = json!([{"shell": "bash greet.sh | grep 'Hello Ada'"}]);
    let check = Check::new(criterion, read_steps(&steps).unwrap());
    let (_, replayed) = project.replay(spec, &[check]).await;
    assert_eq!(replayed.endings["C1"], [Ending::Green], "{replayed:#?}");

    let tested = project.playwright("app/.triyoke", &[]).await;
    assert_eq!(tested.endings, replayed.endings, "{tested:#?}");
    project.env.clear();
    let unset = project.playwright("app/.triyoke", &[]).await;
    assert!(unset.messages[0].contains("env did: GUEST."), "{unset:#?}");
}
