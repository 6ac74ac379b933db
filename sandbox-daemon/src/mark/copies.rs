//! The contents of the marked files: compressed, and each distinct chunk once.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::FileExt,
};

use triyoke_protocol::limits::CHUNK_BYTES;

pub struct Copies {
    /// Has no name, so that clearing out /tmp does not lose it.
    file: File,
    end: u64,
    known: HashMap<blake3::Hash, Chunk>,
    buffer: Vec<u8>,
}

/// Where one piece of a file is kept.
#[derive(Clone, Copy)]
pub struct Chunk {
    offset: u64,
    length: usize,
}

impl Copies {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            end: 0,
            known: HashMap::new(),
            buffer: vec![0; CHUNK_BYTES],
        })
    }

    pub fn keep(&mut self, mut source: impl Read) -> io::Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        loop {
            let length = source.read(&mut self.buffer)?;
            if length == 0 {
                return Ok(chunks);
            }
            let bytes = &self.buffer[..length];
            chunks.push(match self.known.entry(blake3::hash(bytes)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => {
                    let packed = lz4_flex::compress_prepend_size(bytes);
                    let (offset, length) = (self.end, packed.len());
                    self.file.write_all_at(&packed, offset)?;
                    self.end += length as u64;
                    *place.insert(Chunk { offset, length })
                }
            });
        }
    }

    pub fn write(&self, chunks: &[Chunk], target: &mut impl Write) -> io::Result<()> {
        chunks.iter().try_for_each(|chunk| {
            let mut packed = vec![0; chunk.length];
            self.file.read_exact_at(&mut packed, chunk.offset)?;
            let bytes = lz4_flex::decompress_size_prepended(&packed).map_err(io::Error::other)?;
            target.write_all(&bytes)
        })
    }
}
