//! The sizes that both ends enforce.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Channels that one side has open at once. Further ones wait.
pub const OPEN_CHANNELS: usize = 224;
/// One message.
pub const FRAME_BYTES: usize = 4 * MIB;
/// A command's text, and the old and new text of an edit.
pub const TEXT_BYTES: usize = MIB;
/// A command's standard input.
pub const STDIN_BYTES: usize = 64 * MIB;
/// The most output that a caller can ask to keep.
pub const OUTPUT_BYTES: usize = MIB;
/// Output kept by default from a command, between two reads of a job, and from one view of a file.
pub const VIEW_BYTES: usize = 30_000;
/// Notices in one reply.
pub const NOTICES: usize = 32;
/// A file that can be edited.
pub const EDIT_FILE_BYTES: usize = 16 * MIB;
/// Files are stored in pieces of this size, so that a database that changes a page stores one
/// piece.
pub const CHUNK_BYTES: usize = 128 * KIB;
/// One file in a snapshot.
pub const SNAPSHOT_FILE_BYTES: u64 = 512 * MIB as u64;
/// All files in a snapshot.
pub const SNAPSHOT_BYTES: u64 = 1024 * MIB as u64;
/// Files, folders and links in a snapshot.
pub const SNAPSHOT_ENTRIES: usize = 200_000;
/// Chunks in a snapshot: whole ones, and the last of each file.
pub const SNAPSHOT_CHUNKS: usize = SNAPSHOT_BYTES as usize / CHUNK_BYTES + SNAPSHOT_ENTRIES;
