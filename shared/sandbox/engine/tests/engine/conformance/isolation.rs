use triyoke_engine::SandboxSettings;

use crate::support::Trial;

pub async fn commands_run_as_an_ordinary_user_with_no_privileges(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    assert_eq!(
        trial.text("echo $(id -u) $(id -G) $PWD $HOME").await,
        "1000 1000 /workspace /home/sandbox"
    );
    assert_eq!(
        trial
            .text("grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | xargs")
            .await,
        "CapEff: 0000000000000000 CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2"
    );
    let writable = "find / /workspace ~ /tmp -xdev ! -type l ! -path '/dev*' -writable -print -prune 2>/dev/null";
    assert_eq!(
        trial.run(&format!("{writable} | sort -u")).await.text,
        "/home/sandbox\n/tmp\n/workspace\n"
    );
    trial.end().await;
}

pub async fn sandboxes_share_no_files_or_processes(settings: SandboxSettings) {
    let (first, second) = tokio::join!(Trial::start(&settings), Trial::start(&settings));
    let look = "find /workspace ~ /tmp /dev/shm -name mark | wc -l; pgrep -cx sleep || true";
    first.text("touch mark ~/mark /tmp/mark /dev/shm/mark; sleep 600 & until pgrep -x sleep; do :; done").await;
    assert_eq!(first.text(look).await, "4\n1");
    assert_eq!(second.text(look).await, "0\n0");
    tokio::join!(first.end(), second.end());
}

pub async fn variables_come_from_the_settings_and_not_from_the_worker(
    mut settings: SandboxSettings,
) {
    settings
        .env
        .insert("PIP_INDEX_URL".into(), "https://mirror.test/simple".into());
    let trial = Trial::start(&settings).await;
    let variables = trial.text("env").await;
    assert!(
        variables.contains("PIP_INDEX_URL=https://mirror.test/simple"),
        "{variables}"
    );
    assert!(
        !variables.contains(&std::env::var("CARGO_MANIFEST_DIR").unwrap()),
        "{variables}"
    );
    trial.end().await;
}
