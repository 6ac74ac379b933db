use axum::Router;
use triyoke_engine::SandboxSettings;
use triyoke_testbed::HttpServer;

use crate::support::{Trial, proxy};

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

pub async fn corepack_fetch_and_native_modules_need_no_setting_up(settings: SandboxSettings) {
    let listed = HttpServer::start(Router::new().fallback(async || "fetched")).await;
    let trial = Trial::start_with(&settings, proxy(&[&listed.host], None)).await;
    let managers = "corepack enable; type -t pnpm yarn uv redis-server | xargs";
    assert_eq!(trial.text(managers).await, "file file file file");

    let module = r#"echo '{"name": "native", "version": "1.0.0"}' >package.json
        echo '{"targets": [{"target_name": "native", "sources": ["native.c"]}]}' >binding.gyp
        printf '%s\n' '#include <node_api.h>' \
          'NAPI_MODULE_INIT() { napi_value it; napi_create_int32(env, 42, &it); return it; }' >native.c
        npm install >log 2>&1 || cat log
        node -p 'require("./build/Release/native")'"#;
    assert_eq!(trial.text(module).await, "42");
    assert_eq!(trial.proxy.take_incidents(), []);

    trial.send_loopback_to_the_proxy();
    let url = listed.url("/");
    let fetch =
        format!("node --no-warnings -e 'fetch(`{url}`).then(it => it.text()).then(console.log)'");
    assert_eq!(trial.text(&fetch).await, "fetched");
    trial.end().await;
}
