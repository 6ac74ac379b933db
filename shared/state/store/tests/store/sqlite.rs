use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use futures::future::join_all;
use tempfile::tempdir;
use triyoke_store::{Blob, Store, StoreError};

use crate::{add, delete_blobs, noise, put, put_blob, write};

/// Leaves out the reserve, whose size is fixed.
fn size_of_folder(folder: &Path) -> u64 {
    let files = fs::read_dir(folder)
        .unwrap()
        .map(Result::unwrap)
        .filter(|file| file.file_name() != "store.db.reserve");
    files.map(|file| file.metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn separate_openers_of_a_new_file_lose_no_write() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("store.db");
    let count_to_twenty = async |_| {
        let store = Store::sqlite(&path).await.unwrap();
        for _ in 0..20 {
            write(&store, [add("count", 1)]).await;
        }
    };
    join_all((0..6).map(count_to_twenty)).await;
    assert_eq!(
        Store::sqlite(&path).await.unwrap().counter("count").await,
        Ok(120)
    );
}

#[tokio::test]
async fn only_the_owner_can_read_the_files() {
    let folder = tempdir().unwrap();
    let home = folder.path().join("new/home");
    let store = Store::sqlite(home.join("store.db")).await.unwrap();
    write(&store, [put("key", "private")]).await;
    for name in [
        "",
        "store.db",
        "store.db-wal",
        "store.db-shm",
        "store.db.reserve",
    ] {
        assert_eq!(
            fs::metadata(home.join(name)).unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
}

#[tokio::test]
async fn blobs_are_compressed_and_deleting_them_shrinks_the_files() {
    let folder = tempdir().unwrap();
    let store = Store::sqlite(folder.path().join("store.db")).await.unwrap();
    write(&store, [put_blob("text", &Blob::new(vec![b'x'; 8 << 20]))]).await;
    assert!(size_of_folder(folder.path()) < 1 << 20);
    write(&store, [put_blob("noise", &noise(1, 8 << 20))]).await;
    assert!(size_of_folder(folder.path()) > 8 << 20);
    write(&store, [delete_blobs("noise")]).await;
    assert!(size_of_folder(folder.path()) < 1 << 20);
}

#[tokio::test]
async fn a_blob_with_the_wrong_content_is_reported() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("store.db");
    let store = Store::sqlite(&path).await.unwrap();
    let blob = Blob::new("right");
    write(&store, [put_blob("run", &blob)]).await;
    let wrong = zstd::bulk::compress(b"wrong", 1).unwrap();
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute("UPDATE blobs SET value = ?", [wrong])
        .unwrap();
    assert_eq!(
        store.blob("run", blob.hash()).await,
        Err(StoreError::Corrupt(format!("blob {}", blob.hash())))
    );
}

#[tokio::test]
async fn a_newer_or_foreign_file_is_refused_and_left_alone() {
    let folder = tempdir().unwrap();
    let newer = folder.path().join("newer.db");
    let foreign = folder.path().join("notes.txt");
    rusqlite::Connection::open(&newer)
        .unwrap()
        .execute_batch("PRAGMA user_version = 2")
        .unwrap();
    fs::write(&foreign, "not a database, but somebody's notes").unwrap();
    for (path, remedy) in [(newer, "upgrade Triyoke"), (foreign, "check store.path")] {
        let before = fs::read(&path).unwrap();
        let error = Store::sqlite(&path).await.unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}
