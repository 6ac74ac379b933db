//! What goes into each image, as build contexts named by their content.

use std::io;

use bytes::Bytes;

use crate::layout::{CA_BUNDLE, DAEMON, HOME, SYSTEM_BUNDLES, USER_ID, WORKSPACE};

macro_rules! deployed {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../../deploy/sandbox/",
            $name
        ))
    };
}

/// What the default image's Dockerfile starts from.
pub(super) const PARENTS: [&str; 3] = [
    "debian:trixie-slim",
    "node:24-trixie-slim",
    "astral/uv:0.12",
];

const DAEMON_SOURCES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/daemon-sources.tar"));

/// A build context, and a name that changes whenever the context does.
pub(super) struct Definition {
    pub name: String,
    pub context: Bytes,
}

/// Where the layer gets the daemon.
pub(super) enum Daemon {
    Binary(Bytes),
    Image(Definition),
}

impl Definition {
    /// The default image, without the daemon.
    pub fn base(extra_packages: &[String]) -> io::Result<Self> {
        let mut packages: Vec<&str> = deployed!("packages.txt").lines().collect();
        packages.extend(extra_packages.iter().map(String::as_str));
        packages.sort_unstable();
        packages.dedup();
        let mut context = tar::Builder::new(Vec::new());
        for (path, text) in [
            ("Dockerfile", deployed!("Dockerfile")),
            ("bootstrap.sh", deployed!("bootstrap.sh")),
            ("clock.c", deployed!("clock.c")),
            ("createcluster.conf", deployed!("createcluster.conf")),
            ("dpkg.cfg", deployed!("dpkg.cfg")),
            ("packages.txt", &(packages.join("\n") + "\n")),
            ("setup.sh", deployed!("setup.sh")),
        ] {
            add_file(&mut context, path, text.as_bytes())?;
        }
        Self::named("triyoke-sandbox-base", context)
    }

    /// An image that holds only the daemon, compiled on the engine.
    pub fn daemon() -> io::Result<Self> {
        let mut context = tar::Builder::new(Vec::new());
        add_file(
            &mut context,
            "Dockerfile",
            deployed!("daemon.Dockerfile").as_bytes(),
        )?;
        for entry in tar::Archive::new(DAEMON_SOURCES).entries()? {
            let entry = entry?;
            let path = entry.path()?.into_owned();
            context.append_data(&mut entry.header().clone(), path, entry)?;
        }
        Self::named("triyoke-sandbox-daemon", context)
    }

    /// The thin layer that makes a sandbox of the image with the id `base`.
    pub fn layer(base: &str, daemon: &Daemon, ca_bundle: Option<&[u8]>) -> io::Result<Self> {
        let mut files = tar::Builder::new(Vec::new());
        add_folder(&mut files, WORKSPACE, USER_ID, 0o755)?;
        add_folder(&mut files, HOME, USER_ID, 0o755)?;
        add_folder(&mut files, "/tmp", 0, 0o1777)?;
        let mut steps = format!("FROM {base}\nADD files.tar /\n");
        match daemon {
            Daemon::Binary(binary) => add_file(&mut files, DAEMON, binary)?,
            Daemon::Image(image) => {
                steps += &format!("COPY --from={} /sandbox-daemon {DAEMON}\n", image.name);
            }
        }
        if let Some(certificates) = ca_bundle {
            add_file(&mut files, CA_BUNDLE, &[certificates, b"\n"].concat())?;
            let append = format!("cat {SYSTEM_BUNDLES} >>{CA_BUNDLE} 2>/dev/null; true");
            steps += &format!("USER 0\nRUN [\"bash\", \"-c\", \"{append}\"]\n");
        }
        steps += &format!("ENV HOME={HOME} PATH={HOME}/.local/bin:$PATH\n");

        let mut context = tar::Builder::new(Vec::new());
        add_file(&mut context, "Dockerfile", steps.as_bytes())?;
        add_file(&mut context, "files.tar", &files.into_inner()?)?;
        Self::named("triyoke-sandbox", context)
    }

    fn named(repository: &str, context: tar::Builder<Vec<u8>>) -> io::Result<Self> {
        let context = Bytes::from(context.into_inner()?);
        let name = format!("{repository}:{}", &blake3::hash(&context).to_hex()[..16]);
        Ok(Self { name, context })
    }
}

pub(super) fn add_file(
    archive: &mut tar::Builder<Vec<u8>>,
    path: &str,
    content: &[u8],
) -> io::Result<()> {
    let mut header = header(tar::EntryType::Regular, 0, 0o755);
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, path.trim_start_matches('/'), content)
}

fn add_folder(
    archive: &mut tar::Builder<Vec<u8>>,
    path: &str,
    owner: u64,
    mode: u32,
) -> io::Result<()> {
    let mut header = header(tar::EntryType::Directory, owner, mode);
    archive.append_data(&mut header, path.trim_start_matches('/'), io::empty())
}

fn header(kind: tar::EntryType, owner: u64, mode: u32) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_uid(owner);
    header.set_gid(owner);
    header.set_mode(mode);
    header.set_size(0);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base_name(packages: &[&str]) -> String {
        let packages: Vec<String> = packages.iter().map(ToString::to_string).collect();
        Definition::base(&packages).unwrap().name
    }

    #[test]
    fn the_base_is_named_by_the_set_of_its_packages() {
        assert_eq!(
            base_name(&["ruby", "ffmpeg"]),
            base_name(&["ffmpeg", "git", "ruby"])
        );
        assert_ne!(base_name(&["ruby"]), base_name(&[]));
    }

    #[test]
    fn the_layer_is_renamed_by_a_new_base_daemon_or_ca_bundle() {
        let name = |base, daemon: &'static str, bundle| {
            Definition::layer(base, &Daemon::Binary(daemon.into()), bundle)
                .unwrap()
                .name
        };
        let plain = name("a", "1", None);
        assert_eq!(name("a", "1", None), plain);
        assert!(
            ![
                name("b", "1", None),
                name("a", "2", None),
                name("a", "1", Some(b"c"))
            ]
            .contains(&plain)
        );
    }

    #[test]
    fn the_images_pulled_first_are_those_that_the_dockerfile_names() {
        for parent in PARENTS {
            assert!(
                deployed!("Dockerfile").contains(&format!("FROM ${{REGISTRY_PREFIX}}{parent}"))
            );
        }
    }

    #[test]
    fn the_daemons_context_is_a_workspace_with_its_dockerfile() {
        let context = Definition::daemon().unwrap().context;
        let mut archive = tar::Archive::new(&context[..]);
        let entries = archive.entries().unwrap();
        let paths: Vec<_> = entries
            .map(|entry| entry.unwrap().path().unwrap().into_owned())
            .collect();
        for needed in [
            "Dockerfile",
            "Cargo.toml",
            "Cargo.lock",
            "sandbox-daemon/src/main.rs",
        ] {
            assert!(
                paths.contains(&needed.into()),
                "{needed} is not among {paths:?}"
            );
        }
    }
}
