//! Packs the daemon's sources and, for Linux, builds it statically. Both are embedded, so that
//! `cargo install` gives a whole product.

use std::{
    env,
    error::Error,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    process::Command,
};

const ROOT: &str = "../../..";
const CRATES: [&str; 3] = [
    "sandbox-daemon",
    "shared/snapshot",
    "shared/sandbox/protocol",
];
/// What the outer cargo was told must not reach the inner one: with its build directory the two
/// would deadlock, and its profile, flags and wrappers are for another program.
const NOT_INHERITED: [&str; 12] = [
    "CARGO_BUILD_",
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "CARGO_PROFILE_",
    "CARGO_RESOLVER_",
    "CARGO_TARGET_DIR",
    "CARGO_UNSTABLE_",
    "CLIPPY_",
    "RUSTC_BOOTSTRAP",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTC_WRAPPER",
];

type Files = Vec<(PathBuf, Vec<u8>)>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let own = daemon_files()?;
    let workspace = workspace_files()?;
    fs::write(
        out.join("daemon-sources.tar"),
        pack(own.iter().chain(&workspace))?,
    )?;

    let mut binary = Vec::new();
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // Some distributions have no static C library. The engine can still build the daemon.
        match static_daemon(&out, &own) {
            Ok(built) => binary = built,
            Err(error) => println!("cargo::warning=no sandbox daemon is embedded: {error}"),
        }
    }
    Ok(fs::write(out.join("sandbox-daemon"), binary)?)
}

/// The daemon's crates, less their tests, which may depend on the rest of the workspace.
fn daemon_files() -> Result<Files> {
    let mut files = Files::new();
    for name in CRATES {
        println!("cargo::rerun-if-changed={ROOT}/{name}/Cargo.toml");
        println!("cargo::rerun-if-changed={ROOT}/{name}/src");
        files.push(edited_manifest(Path::new(name), |manifest| {
            manifest.retain(|key, _| !["dev-dependencies", "test", "bench"].contains(&key));
        })?);
        collect(&Path::new(name).join("src"), &mut files)?;
    }
    files.sort();
    Ok(files)
}

fn workspace_files() -> Result<Files> {
    let manifest = edited_manifest(Path::new(""), |manifest| {
        if let Some(workspace) = manifest["workspace"].as_table_mut() {
            workspace.insert("members".into(), CRATES.to_vec().into());
            workspace.remove("default-members");
        }
        manifest.remove("profile");
    })?;
    let lock = fs::read(Path::new(ROOT).join("Cargo.lock"))?;
    Ok(vec![manifest, ("Cargo.lock".into(), lock)])
}

fn edited_manifest(folder: &Path, edit: impl Fn(&mut toml::Table)) -> Result<(PathBuf, Vec<u8>)> {
    let path = folder.join("Cargo.toml");
    let mut manifest = fs::read_to_string(Path::new(ROOT).join(&path))?.parse()?;
    edit(&mut manifest);
    Ok((path, manifest.to_string().into_bytes()))
}

fn collect(folder: &Path, files: &mut Files) -> io::Result<()> {
    for entry in fs::read_dir(Path::new(ROOT).join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            collect(&path, files)?;
        } else {
            files.push((path, fs::read(entry.path())?));
        }
    }
    Ok(())
}

fn pack<'a>(files: impl Iterator<Item = &'a (PathBuf, Vec<u8>)>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_slice())?;
    }
    archive.into_inner()
}

/// Builds in a folder that every `OUT_DIR` of this profile shares, once for each state of the
/// daemon's own files, so that `cargo clippy` after `cargo build` costs nothing.
fn static_daemon(out: &Path, own: &Files) -> Result<Vec<u8>> {
    let target = env::var("TARGET")?;
    let shared = out
        .ancestors()
        .nth(3)
        .unwrap_or(out)
        .join("sandbox-daemon-static");
    fs::create_dir_all(&shared)?;
    let lock = File::create(shared.join("lock"))?;
    lock.lock()?;

    let mut hasher = DefaultHasher::new();
    (own, &target, env::var("CARGO_PKG_VERSION")?).hash(&mut hasher);
    let kept = shared.join(format!("{:016x}", hasher.finish()));
    if !kept.exists() {
        let source = shared.join("source");
        if source.exists() {
            fs::remove_dir_all(&source)?;
        }
        let mut archive = tar::Archive::new(File::open(out.join("daemon-sources.tar"))?);
        // Cargo tells changed files by their times.
        archive.set_preserve_mtime(false);
        archive.unpack(&source)?;
        fs::rename(compile(&source, &shared.join("target"), &target)?, &kept)?;
    }
    Ok(fs::read(kept)?)
}

fn compile(source: &Path, target_dir: &Path, target: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var("CARGO")?);
    for (name, _) in env::vars_os() {
        if NOT_INHERITED
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo
        .args([
            "build",
            "--quiet",
            "--release",
            "-p",
            "sandbox-daemon",
            "--target",
            target,
        ])
        .current_dir(source)
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "2")
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .env("RUSTFLAGS", "-C target-feature=+crt-static")
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr)
            .replace('\n', " ")
            .into());
    }
    Ok(target_dir.join(target).join("release/sandbox-daemon"))
}
