use triyoke_engine::SandboxSettings;

use crate::support::Trial;

pub async fn node_python_sqlite_and_a_compiler_work(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    let node: u32 = trial
        .text("node -p 'parseInt(process.versions.node)'")
        .await
        .parse()
        .unwrap();
    assert!(node >= 22, "Node is {node}");
    assert!(
        trial
            .text("python3 -m venv .venv; .venv/bin/pip --version")
            .await
            .contains("/workspace/.venv/")
    );
    assert_eq!(trial.text("sqlite3 app.db 'select 6 * 7'").await, "42");
    let compile =
        "printf '#include <stdio.h>\\nint main() { puts(\"compiled\"); }' | cc -x c - && ./a.out";
    assert_eq!(trial.text(compile).await, "compiled");
    trial.end().await;
}

pub async fn postgresql_runs_as_the_sandboxs_user(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    trial
        .text("initdb --no-sync -D data; pg_ctl -D data -l log -w start || cat log; createdb app")
        .await;
    let query = "psql app -Atc \"select current_user, current_setting('server_encoding')\"";
    assert_eq!(
        trial
            .text(&format!("{query}; PGHOST=localhost {query}"))
            .await,
        "sandbox|UTF8\nsandbox|UTF8"
    );
    trial.end().await;
}

pub async fn chromium_renders_a_page_and_has_an_emoji_font(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    let page = "data:text/html,<script>document.write(6 * 7)</script>";
    let browse = format!(
        "chromium-headless-shell --no-sandbox --no-proxy-server --dump-dom '{page}' 2>/dev/null"
    );
    assert!(trial.text(&browse).await.contains("<body>42</body>"));
    assert_eq!(
        trial.text("fc-match -f '%{family}' emoji").await,
        "Noto Color Emoji"
    );
    trial.end().await;
}
