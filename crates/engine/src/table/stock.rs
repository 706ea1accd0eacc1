//! RocksDB's own filters: recognised here, and probed by RocksDB's reader.

use std::sync::Arc;

use byteorder::{ByteOrder, LittleEndian};

use crate::host::{CheckedBlock, NewStockReader, StockReader};
use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::compact::shape::rate_for_columns;
use skipstone_core::stats::{FilterKind, Unusable};

#[derive(Clone)]
pub struct StockFilter<'a> {
    reader: Arc<dyn StockReader + 'a>,
    kind: FilterKind,
}

impl<'a> StockFilter<'a> {
    /// `block` must have passed its table's checksum, as it has none of its own.
    pub fn parse(block: Block<'a>, new_reader: NewStockReader) -> Result<Self, Unusable> {
        Ok(Self { kind: classify(block.bytes())?, reader: new_reader(CheckedBlock(block)) })
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.reader.bytes()
    }

    /// The payload and the probes a key, if this is a Bloom filter.
    pub fn bloom_bits(&self) -> Option<(&[u8], u8)> {
        let (bits, metadata) = self.as_bytes().split_last_chunk::<5>()?;
        match self.kind {
            FilterKind::RocksDbBloom => Some((bits, metadata[2])),
            FilterKind::RocksDbLegacyBloom => Some((bits, metadata[0])),
            _ => None,
        }
    }

    /// RocksDB's estimate of the rate, for a block that holds this many entries.
    pub fn expected_fp_rate(&self, entries: u64) -> f64 {
        if let Some((bits, probes)) = self.bloom_bits() {
            let legacy = self.kind == FilterKind::RocksDbLegacyBloom;
            let keys = entries.max(1) as usize;
            return self.reader.bloom_rate(legacy, keys, bits.len(), probes);
        }
        let (bits, blocks) = self.as_bytes().split_at(self.as_bytes().len() - 3);
        rate_for_columns((bits.len() / 16) as f64 / f64::from(LittleEndian::read_u24(blocks)))
    }

    pub fn kind(&self) -> FilterKind {
        self.kind
    }

    #[inline]
    pub fn may_contain(&self, entry: &[u8]) -> bool {
        self.reader.may_contain(entry)
    }
}

/// Reads the five bytes of metadata that end each of RocksDB's filters. Its reader trusts them over
/// the length, and takes a very short block to say "absent" of everything, so both are checked here.
fn classify(block: &[u8]) -> Result<FilterKind, Unusable> {
    let misfit = || Unusable::Damaged("the filter's metadata does not fit its length".to_owned());
    let (bits, metadata) =
        block.split_last_chunk::<5>().filter(|(bits, _)| !bits.is_empty()).ok_or_else(misfit)?;
    let len = bits.len();
    let (kind, fits) = match *metadata {
        [0xff, 0, 1..=30, 0, 0] => (FilterKind::RocksDbBloom, len.is_multiple_of(64)),
        [0xfe, ..] => {
            // Each block of 128 slots takes 16 bytes a column, and has at least half a column.
            let blocks = LittleEndian::read_u24(&metadata[2..]) as usize;
            (FilterKind::RocksDbRibbon, blocks >= 2 && len.is_multiple_of(16) && len >= blocks * 8)
        }
        [1..=127, ..] => {
            let lines = LittleEndian::read_u32(&metadata[1..]) as usize;
            (
                FilterKind::RocksDbLegacyBloom,
                len.is_multiple_of(lines) && (len / lines).is_power_of_two(),
            )
        }
        [_, b'S', b'K', b'I', b'P'] | [0, 1..=255, ..] => {
            return Err(Unusable::Damaged("the filter's signature is broken".to_owned()));
        }
        _ => return Err(Unusable::Unknown(format!("the block ends in {metadata:02x?}"))),
    };
    if fits && u32::try_from(block.len()).is_ok() { Ok(kind) } else { Err(misfit()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_that_rocksdb_would_misread_are_not_handed_over() {
        let block = |len: usize, metadata: [u8; 5]| [vec![0; len], metadata.to_vec()].concat();
        assert_eq!(classify(&block(128, [0xff, 0, 6, 0, 0])), Ok(FilterKind::RocksDbBloom));
        for bad in [
            vec![],
            vec![1; 5],
            block(100, [0xff, 0, 6, 0, 0]),
            block(64, [0xfe, 0, 0xff, 0xff, 0xff]),
            block(64, [6, 0, 0, 0, 0]),
            block(192, [6, 2, 0, 0, 0]),
        ] {
            assert!(matches!(classify(&bad), Err(Unusable::Damaged(_))), "{bad:?}");
        }
    }
}
