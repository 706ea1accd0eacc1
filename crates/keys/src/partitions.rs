//! Partitions of records. Each has a buffer in memory, which spills to one shared temporary file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use byteorder::{ByteOrder, LittleEndian};
use skipstone_core::Error;
use skipstone_core::filter::kernel::prefetch;

/// A range of bytes in a [`Spill`].
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub offset: u64,
    pub len: u64,
}

/// A temporary file with no name, made when it is first written to.
pub struct Spill<'a> {
    folder: &'a Path,
    file: OnceLock<File>,
    end: AtomicU64,
}

impl<'a> Spill<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, file: OnceLock::new(), end: AtomicU64::new(0) }
    }

    fn with_file(&self, work: impl FnOnce(&File) -> std::io::Result<()>) -> Result<(), Error> {
        let attempt = || match self.file.get() {
            Some(file) => work(file),
            None => tempfile::tempfile_in(self.folder)
                .and_then(|new| work(self.file.get_or_init(|| new))),
        };
        attempt().map_err(|cause| Error::io("keep temporary files in", self.folder, cause))
    }

    pub fn reserve(&self, len: u64) -> Extent {
        Extent { offset: self.end.fetch_add(len, Ordering::Relaxed), len }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.with_file(|file| file.write_all_at(bytes, offset))
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.with_file(|file| file.read_exact_at(bytes, offset))
    }
}

/// Each spilled block ends with the extent of the one before, so no list of them grows in memory.
const LINK_LEN: usize = 16;

#[derive(Default)]
pub struct Partition {
    pub buffer: Vec<u8>,
    last_block: Extent,
    pub records: u64,
}

impl Partition {
    /// Whether a record of `len` bytes fits without spilling.
    #[inline(always)]
    pub fn has_room(&self, len: usize) -> bool {
        self.buffer.len() + len + LINK_LEN <= self.buffer.capacity()
    }

    /// Adds a record of two parts that there is room for.
    #[inline(always)]
    pub fn add(&mut self, parts: [&[u8]; 2]) {
        self.buffer.extend_from_slice(parts[0]);
        self.buffer.extend_from_slice(parts[1]);
        // There are too many partitions for the hardware prefetcher to track.
        prefetch(self.buffer.as_ptr_range().end.wrapping_add(64));
    }

    /// Adds a record of two parts that did not fit, spilling if the buffer has reached `capacity`.
    #[cold]
    pub fn add_slowly(
        &mut self,
        parts: [&[u8]; 2],
        capacity: usize,
        spill: &Spill<'_>,
    ) -> Result<(), Error> {
        let len = parts[0].len() + parts[1].len();
        if self.buffer.capacity() == 0 {
            self.buffer.reserve_exact(capacity);
        }
        if !self.has_room(len) {
            let mut emptied = self.spill_buffer(spill)?;
            emptied.clear();
            self.buffer = emptied;
        }
        if !self.has_room(len) {
            return self.append_block(&[parts[0], parts[1], &self.link()], spill);
        }
        self.add(parts);
        Ok(())
    }

    /// Spills what is buffered, and gives up the buffer.
    pub fn spill_buffer(&mut self, spill: &Spill<'_>) -> Result<Vec<u8>, Error> {
        let mut buffer = std::mem::take(&mut self.buffer);
        if !buffer.is_empty() {
            buffer.extend(self.link());
            self.append_block(&[&buffer], spill)?;
        }
        Ok(buffer)
    }

    fn link(&self) -> [u8; LINK_LEN] {
        (u128::from(self.last_block.len) << 64 | u128::from(self.last_block.offset)).to_le_bytes()
    }

    fn append_block(&mut self, parts: &[&[u8]], spill: &Spill<'_>) -> Result<(), Error> {
        self.last_block = spill.reserve(parts.iter().map(|part| part.len() as u64).sum());
        let mut offset = self.last_block.offset;
        for part in parts {
            spill.write(offset, part)?;
            offset += part.len() as u64;
        }
        Ok(())
    }

    pub fn has_spilled(&self) -> bool {
        self.last_block.len > 0
    }

    /// Visits blocks of whole records, in no particular order.
    pub fn for_each_block(
        &self,
        spill: &Spill<'_>,
        mut visit: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        visit(&self.buffer)?;
        let (mut extent, mut block) = (self.last_block, Vec::new());
        while extent.len > 0 {
            block.resize(extent.len as usize, 0);
            spill.read(extent.offset, &mut block)?;
            let (records, link) = block.split_at(block.len() - LINK_LEN);
            extent = Extent {
                offset: LittleEndian::read_u64(link),
                len: LittleEndian::read_u64(&link[8..]),
            };
            visit(records)?;
        }
        Ok(())
    }
}
