//! Large files that can be made again, in a local folder and in the bucket if there is one.
//!
//! It is a cache beside the store: no commit names what is here, and any of it may vanish.

mod in_bucket;

use std::{
    fs::{self, DirBuilder, File, FileTimes},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use nix::sys::statvfs::statvfs;
use tempfile::NamedTempFile;

use crate::{Store, bucket::Bucket};

const ENDING: &str = ".zst";
const PIECE_BYTES: u64 = 1 << 20;
const FAST_COMPRESSION: i32 = 1;

/// A file's contents. They count only if they end with no error.
pub type Pieces = BoxStream<'static, io::Result<Bytes>>;

#[derive(Clone)]
pub struct Shelf {
    folder: PathBuf,
    bucket: Option<Bucket>,
    /// The most bytes in the folder, and as many in the bucket.
    limit: u64,
    lifetime: Duration,
}

/// One file, here or in the bucket.
struct Item<Name> {
    name: Name,
    bytes: u64,
    made: SystemTime,
    used: SystemTime,
}

impl Store {
    /// Processes may share `folder`, which is made when it is first needed.
    pub fn shelf(&self, folder: PathBuf, limit: u64, lifetime: Duration) -> Shelf {
        Shelf {
            folder,
            bucket: self.bucket.clone(),
            limit,
            lifetime,
        }
    }
}

impl Shelf {
    /// `key` must be fit for a file's name. A damaged file ends with an error, and is removed.
    pub async fn get(&self, key: &str) -> io::Result<Option<Pieces>> {
        let file = match self.open(key).await? {
            Some(file) => Some(file),
            None => self.download(key).await?,
        };
        let Some(file) = file else { return Ok(None) };
        let path = self.path(key);
        Ok(Some(
            unpacked(file, key.to_owned())?
                .inspect_err(move |_| drop(fs::remove_file(&path)))
                .boxed(),
        ))
    }

    /// Keeps all of `pieces` or nothing, and makes room by dropping what was used longest ago.
    pub async fn put(&self, key: &str, mut pieces: Pieces) -> io::Result<()> {
        let (draft, room) = self.draft().await?;
        let mut encoder = zstd::Encoder::new(draft, FAST_COMPRESSION)?;
        encoder.include_checksum(true)?;
        encoder.write_all(key.as_bytes())?;
        while let Some(piece) = pieces.try_next().await? {
            encoder = on_thread(move || {
                encoder.write_all(&piece)?;
                require_fit(encoder.get_ref(), room).map(|()| encoder)
            })
            .await?;
        }
        let draft = on_thread(move || encoder.finish()).await?;
        require_fit(&draft, room)?;
        draft.persist(self.path(key))?;
        let file = File::open(self.path(key))?;
        self.trim().await?;
        self.upload(key, file).await
    }

    /// Removes from the folder what has expired or does not fit.
    pub async fn trim(&self) -> io::Result<()> {
        let shelf = self.clone();
        on_thread(move || {
            if !shelf.folder.exists() {
                return Ok(());
            }
            let (items, room) = shelf.survey()?;
            for path in surplus(items, room, shelf.made_since()) {
                // Another process may have been quicker.
                fs::remove_file(path).ok();
            }
            Ok(())
        })
        .await
    }

    async fn open(&self, key: &str) -> io::Result<Option<File>> {
        let (path, made_since) = (self.path(key), self.made_since());
        on_thread(move || {
            let Ok(file) = File::open(path) else {
                return Ok(None);
            };
            file.set_times(FileTimes::new().set_accessed(SystemTime::now()))?;
            Ok((file.metadata()?.modified()? >= made_since).then_some(file))
        })
        .await
    }

    /// A new file that vanishes unless it is persisted, and the most that it may hold.
    async fn draft(&self) -> io::Result<(NamedTempFile, u64)> {
        let shelf = self.clone();
        on_thread(move || {
            let folder = &shelf.folder;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let (_, room) = shelf.survey()?;
            let draft = NamedTempFile::with_suffix_in(ENDING, folder)?;
            Ok((draft, room.min(shelf.free_bytes()? / 2)))
        })
        .await
    }

    /// The folder's files, and the most that they may hold. They never take more than half of what
    /// the disk has left, since the store may be on it too.
    fn survey(&self) -> io::Result<(Vec<Item<PathBuf>>, u64)> {
        let mut items = Vec::new();
        for entry in self.folder.read_dir()?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().ends_with(ENDING);
            if let (true, Ok(found)) = (is_ours, entry.metadata()) {
                items.push(Item {
                    name: entry.path(),
                    bytes: found.len(),
                    made: found.modified()?,
                    used: found.accessed()?.max(found.modified()?),
                });
            }
        }
        let held: u64 = items.iter().map(|item| item.bytes).sum();
        Ok((items, self.limit.min((held + self.free_bytes()?) / 2)))
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let disk = statvfs(&self.folder)?;
        let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        Ok(bytes.try_into().unwrap_or(u64::MAX / 2))
    }

    fn made_since(&self) -> SystemTime {
        SystemTime::now() - self.lifetime
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}{ENDING}"))
    }
}

/// What must go so that the rest is young enough and fits in `room`.
fn surplus<Name>(mut items: Vec<Item<Name>>, mut room: u64, made_since: SystemTime) -> Vec<Name> {
    items.sort_by_key(|item| std::cmp::Reverse(item.used));
    let mut surplus = Vec::new();
    for item in items {
        match room.checked_sub(item.bytes) {
            Some(left) if item.made >= made_since => room = left,
            _ => surplus.push(item.name),
        }
    }
    surplus
}

/// A file opens with its key, so that none can pass for another.
fn unpacked(file: File, key: String) -> io::Result<Pieces> {
    let next = |(mut decoder, opening): (zstd::Decoder<'static, _>, String)| {
        on_thread(move || {
            let mut found = vec![0; opening.len()];
            decoder.read_exact(&mut found)?;
            if found != opening.as_bytes() {
                return Err(io::Error::other("it was kept under another key"));
            }
            let piece = read_piece(&mut decoder)?;
            Ok(piece.map(|piece| (piece, (decoder, String::new()))))
        })
    };
    Ok(stream::try_unfold((zstd::Decoder::new(file)?, key), next).boxed())
}

fn read_piece(source: impl Read) -> io::Result<Option<Bytes>> {
    let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
    source.take(PIECE_BYTES).read_to_end(&mut piece)?;
    Ok((!piece.is_empty()).then(|| piece.into()))
}

fn require_fit(draft: &NamedTempFile, room: u64) -> io::Result<()> {
    if draft.as_file().metadata()?.len() > room {
        return Err(io::Error::other(format!(
            "it is larger than the {room} bytes that there is room for"
        )));
    }
    Ok(())
}

async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_expired_goes_and_then_what_was_used_longest_ago() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let item = |(name, made, used)| Item {
            name,
            bytes: 10,
            made: at(made),
            used: at(used),
        };
        let items = [
            ("idle", 7, 7),
            ("expired", 1, 20),
            ("busy", 5, 10),
            ("new", 9, 9),
        ];
        assert_eq!(
            surplus(items.map(item).into(), 29, at(5)),
            ["expired", "idle"]
        );
    }
}
