use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::program;

/// A fresh certificate authority, and a certificate from it for `localhost` and `127.0.0.1`.
pub struct Certificates {
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        let folder = TempDir::new().unwrap();
        for details in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
        ] {
            let arguments = format!("req -x509 -newkey rsa:2048 -nodes -days 2 {details}");
            let mut openssl = Command::new(program("openssl"));
            let output = openssl
                .args(arguments.split_whitespace())
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "openssl failed: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let [ca, certificate, key] =
            ["ca.pem", "server.pem", "server.key"].map(|name| folder.path().join(name));
        Self {
            ca,
            certificate,
            key,
            _folder: folder,
        }
    }
}
