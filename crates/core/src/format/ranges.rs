//! Range filters, as sealed blocks.

use std::fmt;

use byteorder::{ByteOrder, LittleEndian};

use super::trailer::{FormatError, LAYOUT_RANGES, TRAILER_LEN, expect, seal, unseal};
use crate::error::Error;
use crate::filter::aligned::{AlignedBytes, Block};
use crate::filter::range::Directory;
use crate::filter::range::build::RangeBuild;
use crate::filter::range::span::{LONGEST, Span};

/// An immutable filter that tells whether a range of keys, in the order of their bytes, is empty.
/// "No" is certain, and "yes" means maybe. Probes never allocate.
pub struct RangeFilter<'a> {
    block: Block<'a>,
    directory: Directory,
    entries: u64,
}

impl<'a> RangeFilter<'a> {
    /// Validates `block`, and borrows it.
    pub fn parse(block: &'a [u8]) -> Result<Self, FormatError> {
        Self::parse_block(Block::Borrowed(block))
    }

    #[doc(hidden)]
    pub fn parse_block(block: Block<'a>) -> Result<Self, FormatError> {
        let (payload, fields) = unseal(block.bytes())?;
        if fields[30] != LAYOUT_RANGES {
            return Err(FormatError::OtherKind);
        }
        expect("flag", fields[28].into(), 0)?;
        expect("layout parameter", LittleEndian::read_u32(&fields[20..]), 0)?;
        let directory = Directory::parse(LittleEndian::read_u32(&fields[16..]), payload);
        let entries = LittleEndian::read_u64(&fields[8..]);
        Ok(Self { directory: directory.ok_or(FormatError::Malformed)?, entries, block })
    }

    /// Copies borrowed bytes into a buffer that the filter owns.
    pub fn into_owned(self) -> RangeFilter<'static> {
        let Self { block, directory, entries } = self;
        RangeFilter { block: Block::Owned(block.into_owned()), directory, entries }
    }

    /// False only if no key that was added is at least `from` and less than `to`.
    pub fn may_contain_range(&self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) -> bool {
        let (from, to) = (from.as_ref(), to.as_ref());
        from < to && self.meets(Span::before(from, to, &mut [0; LONGEST]))
    }

    /// False only if no key that was added starts with `prefix`.
    pub fn may_contain_prefix(&self, prefix: impl AsRef<[u8]>) -> bool {
        self.meets(Span::new(prefix.as_ref(), prefix.as_ref()))
    }

    #[doc(hidden)]
    pub fn meets(&self, span: Span<'_>) -> bool {
        let bytes = self.as_bytes();
        self.directory.meets(&bytes[..bytes.len() - TRAILER_LEN], span)
    }

    /// The whole block, as it is stored.
    pub fn as_bytes(&self) -> &[u8] {
        self.block.bytes()
    }

    /// How many distinct keys went in, going by their first 255 bytes.
    pub fn entries(&self) -> u64 {
        self.entries
    }
}

impl fmt::Debug for RangeFilter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeFilter")
            .field("entries", &self.entries)
            .field("bytes", &self.as_bytes().len())
            .finish_non_exhaustive()
    }
}

/// Takes keys in rising order of their bytes, and builds a [`RangeFilter`]. It holds little more than
/// the filter itself.
pub struct RangeFilterBuilder(RangeBuild);

impl RangeFilterBuilder {
    pub fn sized(bits_per_key: f64) -> Self {
        Self(RangeBuild::new(bits_per_key))
    }

    /// Adds a key, which may repeat the one before.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        self.0.add(key.as_ref());
    }

    /// Builds the filter.
    ///
    /// # Errors
    /// If the keys did not come in order, or the filter would take 4 GiB or more.
    pub fn finish(self) -> Result<RangeFilter<'static>, Error> {
        let entries = self.0.entries;
        let (directory, mut block): (_, AlignedBytes) =
            self.0.finish(TRAILER_LEN).map_err(|reason| Error::Ranges { reason })?;
        seal(&mut block, |fields| {
            LittleEndian::write_u64(&mut fields[8..], entries);
            LittleEndian::write_u32(&mut fields[16..], directory.chunks as u32);
            fields[30] = LAYOUT_RANGES;
        });
        Ok(RangeFilter { block: Block::Owned(block), directory, entries })
    }
}

impl fmt::Debug for RangeFilterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeFilterBuilder")
            .field("entries", &self.0.entries)
            .finish_non_exhaustive()
    }
}
