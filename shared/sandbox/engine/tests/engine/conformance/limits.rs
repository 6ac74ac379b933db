use std::time::Duration;

use triyoke_connection::{Command, Exit, limits};
use triyoke_engine::{ByteSize, Profile, SandboxSettings};
use triyoke_testbed::{PATIENCE, eventually};

use crate::support::Trial;

pub async fn running_out_of_memory_is_reported_and_harms_no_neighbour(settings: SandboxSettings) {
    let settings = SandboxSettings {
        memory: ByteSize::mib(128),
        ..settings
    };
    exhaust(
        settings,
        "python -c 'b\"x\" * (512 << 20)'",
        ["memory", "128"],
    )
    .await;
}

pub async fn running_out_of_processes_is_reported_and_harms_no_neighbour(
    settings: SandboxSettings,
) {
    // The processes stay a while, for back ends on which the limit is watched and not enforced.
    let script = "python -c 'import subprocess; [subprocess.Popen([\"sleep\", \"600\"]) for _ in range(200)]' && sleep 60";
    exhaust(
        SandboxSettings {
            pids: 64,
            ..settings
        },
        script,
        ["process", "64"],
    )
    .await;
}

pub async fn running_out_of_disk_is_reported_and_harms_no_neighbour(settings: SandboxSettings) {
    // The writer is paced and finite, so that a watcher that fails cannot fill the real disk.
    for file in ["big", "~/big", "/tmp/big"] {
        let script =
            format!("for _ in {{1..200}}; do head -c 5M /dev/zero >>{file}; sleep 0.2; done");
        exhaust(
            SandboxSettings {
                disk: ByteSize::mib(32),
                ..settings.clone()
            },
            &script,
            ["disk", "32"],
        )
        .await;
    }
}

pub async fn a_job_that_floods_its_log_and_a_file_is_capped_and_stopped(settings: SandboxSettings) {
    let trial = Trial::start(&SandboxSettings {
        disk: ByteSize::mib(32),
        ..settings
    })
    .await;
    let job = trial
        .sandbox
        .start_job("yes | head -c 50M; yes | head -c 100M >big; sleep 600")
        .await
        .unwrap();
    let output = trial.sandbox.job_output(job, PATIENCE).await.unwrap();
    assert!(
        output.exit.is_some() && output.text.len() < 2 * limits::VIEW_BYTES,
        "{:?}",
        output.exit
    );
    assert!(
        output
            .notices
            .iter()
            .any(|notice| notice.contains("disk limit")),
        "{:?}",
        output.notices
    );
    trial.end().await;
}

pub async fn files_below_the_disk_limit_are_left_alone(settings: SandboxSettings) {
    let trial = Trial::start(&SandboxSettings {
        disk: ByteSize::mib(32),
        ..settings
    })
    .await;
    // The second file is written twice, so that the watcher sees growth past the limit and
    // measures.
    let script = "head -c 20M /dev/zero >/tmp/kept; for _ in 1 2; do head -c 9M /dev/zero >other; sleep 1; rm other; sleep 1; done";
    let output = trial.run(script).await;
    assert_eq!((output.exit, output.notices), (Exit::Code(0), vec![]));
    trial.end().await;
}

pub async fn a_command_that_ignores_sigterm_is_ended_at_its_deadline(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    let script = "trap '' TERM; echo begun; while :; do echo >>ticks; sleep 0.1; done";
    let output = trial
        .sandbox
        .run(Command::new(script).timeout(Duration::from_secs(5)))
        .await
        .unwrap();
    assert_eq!(
        (output.text.as_str(), output.exit),
        ("begun\n", Exit::TimedOut)
    );
    let size = trial.text("wc -c <ticks").await;
    assert_eq!(trial.text("sleep 1; wc -c <ticks").await, size);
    trial.end().await;
}

/// `script` must fail with a notice that holds `words`, and leave both sandboxes in working order.
async fn exhaust(settings: SandboxSettings, script: &str, words: [&str; 2]) {
    let (trial, neighbour) = tokio::join!(Trial::start(&settings), Trial::start(&settings));
    let job = neighbour.sandbox.start_job("sleep 600").await.unwrap();
    trial.text("echo work >kept").await;

    let output = trial.run(script).await;
    assert!(!output.exit.success(), "{output:#?}");
    let names_the_limit = |notice: &String| {
        words
            .iter()
            .all(|word| notice.to_lowercase().contains(word))
    };
    assert!(output.notices.iter().any(names_the_limit), "{output:#?}");

    let beside = neighbour.run("python -c 'print(1)'").await;
    assert_eq!((beside.text.as_str(), beside.notices), ("1\n", vec![]));
    assert_eq!(
        neighbour
            .sandbox
            .job_output(job, Duration::ZERO)
            .await
            .unwrap()
            .exit,
        None
    );

    trial.sandbox.stop_all().await.unwrap();
    let recovered = async || {
        (trial.run("rm -f big ~/big /tmp/big; cat kept").await.text == "work\n").then_some(())
    };
    eventually("the sandbox to work again", recovered).await;
    tokio::join!(trial.end(), neighbour.end());
}

pub async fn a_profile_has_its_own_limits_and_variables(settings: SandboxSettings) {
    let profile = Profile {
        memory: Some(ByteSize::mib(256)),
        env: [("KIND".into(), "small".into())].into(),
        ..Profile::default()
    };
    let with_profile = settings.with_profile(&profile);
    let (small, usual) = tokio::join!(Trial::start(&with_profile), Trial::start(&settings));
    let look = "echo ${KIND-usual} $(df -m --output=size /dev/shm | tail -1)";
    assert_eq!(small.text(look).await, "small 128");
    assert_eq!(usual.text(look).await, "usual 2048");

    // Workers list and remove all sandboxes through the usual back end.
    let list = async || usual.backend.list(&small.owner.installation).await.unwrap();
    assert_eq!(list().await.len(), 1);
    usual.backend.remove(&small.id).await.unwrap();
    assert_eq!(list().await, []);
    usual.end().await;
}
