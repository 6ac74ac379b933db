use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::SystemTime,
};

use triyoke_connection::{Backend, Command, Output, Owner, Sandbox};
use triyoke_egress::{EgressSettings, Policy, Proxy, Reach};
use triyoke_engine::SandboxSettings;
use triyoke_testbed::PATIENCE;

/// One sandbox, of an installation of its own.
pub struct Trial {
    pub backend: Arc<dyn Backend>,
    pub owner: Owner,
    pub id: String,
    pub sandbox: Sandbox,
    pub proxy: Proxy,
}

impl Trial {
    pub async fn start(settings: &SandboxSettings) -> Self {
        Self::start_with(settings, proxy(&[], None)).await
    }

    pub async fn start_with(settings: &SandboxSettings, proxy: Proxy) -> Self {
        Self::start_on(triyoke_engine::connect(settings).await.unwrap(), proxy).await
    }

    pub async fn start_on(backend: Arc<dyn Backend>, proxy: Proxy) -> Self {
        let owner = owner();
        let started = backend.start(&owner).await.unwrap();
        let sandbox = Sandbox::connect(started.stream, Arc::new(proxy.clone()))
            .await
            .unwrap();
        Self {
            backend,
            owner,
            id: started.id,
            sandbox,
            proxy,
        }
    }

    pub async fn run(&self, script: &str) -> Output {
        self.sandbox
            .run(Command::new(script).timeout(PATIENCE))
            .await
            .unwrap()
    }

    /// The output of a script of which every line must succeed.
    pub async fn text(&self, script: &str) -> String {
        let output = self.run(&format!("set -eo pipefail\n{script}")).await;
        assert!(output.exit.success(), "{script}\n{output:#?}");
        output.text.trim().to_owned()
    }

    /// The tests' servers are on the worker's loopback, which commands would take for their own.
    pub fn send_loopback_to_the_proxy(&self) {
        for name in ["NO_PROXY", "no_proxy"] {
            self.sandbox.set_env(name, "");
        }
    }

    pub async fn end(self) {
        self.backend.remove(&self.id).await.unwrap();
    }
}

pub fn proxy(listed: &[&str], upstream: Option<&str>) -> Proxy {
    let settings = EgressSettings {
        allow_hosts: listed.iter().map(ToString::to_string).collect(),
        ..Default::default()
    };
    let variable = |name: &str| upstream.filter(|_| name == "HTTP_PROXY").map(String::from);
    Proxy::new(
        Policy::with_environment(&settings, variable).unwrap(),
        Reach::Public,
    )
}

pub fn owner() -> Owner {
    Owner {
        installation: unique(),
        run: "run".into(),
        step: "step".into(),
        token: "token".into(),
    }
}

pub fn unique() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    format!("test-{now}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}
