use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use nix::{sys::signal::kill, unistd::Pid};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    PATIENCE, free_port,
    process::{Process, cache, generation, is_listening},
    program,
};

/// The RabbitMQ node that all tests share. The first to need it boots it, and it keeps running.
pub struct Rabbit;

/// A RabbitMQ node of the test's own, to restart or configure. It takes seconds to boot.
pub struct RabbitServer {
    process: Option<Process>,
    node: Node,
    _folder: TempDir,
}

struct Node {
    folder: PathBuf,
    /// AMQP, management, distribution and port mapper.
    ports: [u16; 4],
}

impl Rabbit {
    /// The URL of a fresh virtual host, with a user of the same name that can reach no other.
    pub async fn vhost() -> String {
        let node = Node::shared().await;
        node.remove_an_abandoned_vhost().await;
        node.add_vhost().await
    }

    /// The URL of the same virtual host for one more user, whose name is the URL's.
    pub async fn another_user(vhost_url: &str) -> String {
        let url = url::Url::parse(vhost_url).unwrap();
        Node::shared()
            .await
            .add_user(&url.path()[1..], &unique_name())
            .await
    }
}

impl RabbitServer {
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// Starts with more lines of `rabbitmq.conf`, such as `consumer_timeout = 60000`.
    pub async fn start_with(config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut server = Self {
            process: None,
            node: Node::create(folder.path(), config),
            _folder: folder,
        };
        server.restart().await;
        server
    }

    pub fn port(&self) -> u16 {
        self.node.ports[0]
    }

    /// The URL of the default virtual host.
    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}/%2f", self.port())
    }

    /// Like [`Rabbit::vhost`], on this node.
    pub async fn vhost(&self) -> String {
        self.node.add_vhost().await
    }

    /// Ends the node with SIGKILL. Its data stays for `restart`.
    pub async fn kill(&mut self) {
        if let Some(process) = self.process.take() {
            process.kill(self.port()).await;
        }
    }

    /// Kills the node if it runs, and starts it on the same ports and data.
    pub async fn restart(&mut self) {
        self.kill().await;
        let mut process = Process::tethered(&self.node.command(), &self.node.folder);
        process
            .until("RabbitMQ to start", async || self.node.is_up().await)
            .await;
        self.process = Some(process);
    }
}

impl Node {
    async fn shared() -> Self {
        let default = || cache().join(format!("rabbit-{}", generation()));
        let home = env::var_os("TRIYOKE_TEST_NODE").map_or_else(default, PathBuf::from);
        fs::create_dir_all(&home).unwrap();
        let lock = fs::File::create(home.join("lock")).unwrap();
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock))
            .await
            .unwrap()
            .unwrap();

        let folder = home.join("node");
        if let Some(ports) = fs::read(home.join("ports"))
            .ok()
            .and_then(|ports| serde_json::from_slice(&ports).ok())
        {
            let node = Self {
                folder: folder.clone(),
                ports,
            };
            if node.is_up().await {
                return node;
            }
        }
        fs::remove_dir_all(&folder).ok();
        let node = Self::create(&folder, "");
        let mut process = Process::detached(&node.command(), &folder);
        fs::write(home.join("group"), process.group().to_string()).unwrap();
        fs::write(home.join("ports"), json!(node.ports).to_string()).unwrap();
        process
            .until("the shared RabbitMQ to start", async || node.is_up().await)
            .await;
        process.leave();
        node
    }

    fn create(folder: &Path, config: &str) -> Self {
        let ports @ [amqp, management, ..] = std::array::from_fn::<_, 4, _>(|_| free_port());
        let config = format!(
            "listeners.tcp.default = 127.0.0.1:{amqp}\nmanagement.tcp.ip = 127.0.0.1\n\
             management.tcp.port = {management}\nmanagement_agent.disable_metrics_collector = true\n\
             log.console = true\nlog.console.level = warning\nlog.file = false\n{config}\n"
        );
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("rabbitmq.conf"), config).unwrap();
        fs::write(folder.join("enabled_plugins"), "[rabbitmq_management].\n").unwrap();
        Self {
            folder: folder.into(),
            ports,
        }
    }

    /// The node gets its own port mapper, which would otherwise outlive it as a daemon.
    fn command(&self) -> Command {
        let [amqp, _, distribution, mapper] = self.ports;
        let quiet = "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}";
        let mut command = Command::new("sh");
        command
            .args(["-c", r#""$0" & exec "$1""#])
            .arg(program("epmd"))
            .arg(program("rabbitmq-server"));
        command
            .env("HOME", &self.folder)
            .env("RABBITMQ_NODENAME", format!("test{amqp}@localhost"));
        command
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", mapper.to_string());
        command
            .env("RABBITMQ_DIST_PORT", distribution.to_string())
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", quiet);
        for (variable, name) in [
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
            ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            command.env(variable, self.folder.join(name));
        }
        command
    }

    async fn is_up(&self) -> bool {
        is_listening(self.ports[0]).await
            && self
                .manage(Method::GET, "whoami", Value::Null)
                .await
                .is_ok()
    }

    async fn add_vhost(&self) -> String {
        let name = unique_name();
        self.manage(Method::PUT, &format!("vhosts/{name}"), json!({}))
            .await
            .unwrap();
        self.add_user(&name, &name).await
    }

    async fn add_user(&self, vhost: &str, user: &str) -> String {
        let password = format!("secret{:016x}", rand::random::<u64>());
        self.manage(
            Method::PUT,
            &format!("users/{user}"),
            json!({"password": password, "tags": ""}),
        )
        .await
        .unwrap();
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        self.manage(
            Method::PUT,
            &format!("permissions/{vhost}/{user}"),
            everything,
        )
        .await
        .unwrap();
        format!(
            "amqp://{user}:{password}@127.0.0.1:{}/{vhost}",
            self.ports[0]
        )
    }

    /// Removing one for each that is added keeps the shared node small.
    async fn remove_an_abandoned_vhost(&self) {
        let listing = self
            .manage(Method::GET, "users", Value::Null)
            .await
            .unwrap();
        let users: Vec<Value> = listing.json().await.unwrap();
        let Some(name) = users
            .iter()
            .filter_map(|user| user["name"].as_str())
            .find(|name| is_abandoned(name))
        else {
            return;
        };
        // Whoever removes the user removes the virtual host too.
        if self
            .manage(Method::DELETE, &format!("users/{name}"), Value::Null)
            .await
            .is_ok()
        {
            self.manage(Method::DELETE, &format!("vhosts/{name}"), Value::Null)
                .await
                .ok();
        }
    }

    async fn manage(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> reqwest::Result<reqwest::Response> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE)
            .build()?;
        let request = client.request(
            method,
            format!("http://127.0.0.1:{}/api/{path}", self.ports[1]),
        );
        let request = if body.is_null() {
            request
        } else {
            request.json(&body)
        };
        request
            .basic_auth("guest", Some("guest"))
            .send()
            .await?
            .error_for_status()
    }
}

fn unique_name() -> String {
    format!("test-{}-{:08x}", std::process::id(), rand::random::<u32>())
}

/// Whether the process that chose this name has ended.
fn is_abandoned(name: &str) -> bool {
    let owner = name.split('-').nth(1).and_then(|pid| pid.parse().ok());
    owner.is_some_and(|pid| kill(Pid::from_raw(pid), None) == Err(nix::Error::ESRCH))
}
