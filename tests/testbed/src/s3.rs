use std::{fs, process::Command};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    free_port,
    process::{Process, is_listening},
    program,
};

/// SeaweedFS, serving the S3 API with one empty bucket.
pub struct S3Server {
    _process: Process,
    port: u16,
    sockets: Vec<String>,
    _folder: TempDir,
}

impl S3Server {
    pub const BUCKET: &str = "blobs";
    pub const ACCESS_KEY_ID: &str = "tester";
    pub const SECRET_ACCESS_KEY: &str = "secret-of-the-tester";

    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let credentials =
            json!([{"accessKey": Self::ACCESS_KEY_ID, "secretKey": Self::SECRET_ACCESS_KEY}]);
        let identity = json!({"name": "tester", "credentials": credentials, "actions": ["Admin", "Read", "Write"]});
        fs::write(
            folder.path().join("s3.json"),
            json!({"identities": [identity]}).to_string(),
        )
        .unwrap();

        let mut command = Command::new(program("weed"));
        command.args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
        ]);
        command.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-master.telemetry=false",
        ]);
        command.arg("-s3.port.iceberg=0");
        let ports @ [.., filer, port] = std::array::from_fn::<_, 4, _>(|_| free_port());
        let mut sockets = Vec::new();
        for (part, port) in ["master", "volume", "filer", "s3"].into_iter().zip(ports) {
            let grpc = free_port();
            command
                .arg(format!("-{part}.port={port}"))
                .arg(format!("-{part}.port.grpc={grpc}"));
            sockets.extend([format!("{part}-{port}"), format!("{part}-grpc-{grpc}")]);
        }
        let mut process = Process::tethered(&command, folder.path());
        process
            .until("SeaweedFS to start", async || {
                is_listening(port).await && make_bucket(filer).await
            })
            .await;
        Self {
            _process: process,
            port,
            sockets,
            _folder: folder,
        }
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for S3Server {
    /// SeaweedFS puts these in `/tmp`, whatever its own folder is.
    fn drop(&mut self) {
        for socket in &self.sockets {
            fs::remove_file(format!("/tmp/seaweedfs-{socket}.sock")).ok();
        }
    }
}

/// A bucket is a folder of the filer's, which asks for no signature.
async fn make_bucket(filer: u16) -> bool {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let answer = client
        .post(format!(
            "http://127.0.0.1:{filer}/buckets/{}/",
            S3Server::BUCKET
        ))
        .send()
        .await;
    answer.is_ok_and(|answer| answer.status().is_success())
}
