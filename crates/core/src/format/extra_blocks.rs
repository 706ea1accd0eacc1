//! The table property that locates a RocksDB table's extra blocks. An extra block is a filter of ours that
//! is stored inside the table, beside the filter block that RocksDB knows of.

use byteorder::{ByteOrder, LittleEndian};

use super::trailer::{FormatError, TRAILER_LEN, checksum_of, expect};

pub const PROPERTY_LEN: usize = 45;
const VERSION: u8 = 1;

/// Where one extra block is, and which block it must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExtraBlock {
    pub offset: u64,
    /// Without the trailer that RocksDB adds to every block.
    pub len: u32,
    checksum: u32,
}

impl ExtraBlock {
    /// For a sealed block that has been written at `offset`.
    pub fn of(block: &[u8], offset: u64) -> Self {
        Self { offset, len: block.len() as u32, checksum: checksum_of(block) }
    }

    /// Whether `block` claims this block's checksum. Parsing it then checks that claim.
    pub fn names(&self, block: &[u8]) -> bool {
        block.len() >= TRAILER_LEN && checksum_of(block) == self.checksum
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExtraBlocks {
    pub keys: Option<ExtraBlock>,
    pub ranges: Option<ExtraBlock>,
    /// The table's `rocksdb.num.entries`.
    pub entries: u64,
}

impl ExtraBlocks {
    pub fn encode(&self) -> [u8; PROPERTY_LEN] {
        let mut property = [0; PROPERTY_LEN];
        for (fields, block) in property.chunks_mut(16).zip([self.keys, self.ranges]) {
            let Some(ExtraBlock { offset, len, checksum }) = block else { continue };
            LittleEndian::write_u64(fields, offset);
            LittleEndian::write_u32_into(&[len, checksum], &mut fields[8..]);
        }
        LittleEndian::write_u64(&mut property[32..], self.entries);
        property[40] = VERSION;
        let checksum = crc32fast::hash(&property[..41]);
        LittleEndian::write_u32(&mut property[41..], checksum);
        property
    }

    /// Every version ends in its number and a checksum, so a newer one is told apart from damage.
    pub fn decode(property: &[u8]) -> Result<Self, FormatError> {
        let (covered, checksum) = property.split_last_chunk().ok_or(FormatError::Malformed)?;
        if crc32fast::hash(covered) != u32::from_le_bytes(*checksum) {
            return Err(FormatError::Checksum);
        }
        let version = *covered.last().ok_or(FormatError::Malformed)?;
        expect("version of extra blocks", version.into(), VERSION.into())?;
        if property.len() != PROPERTY_LEN {
            return Err(FormatError::Malformed);
        }
        let [keys, ranges] = [&covered[..16], &covered[16..32]].map(|fields| {
            let [len, checksum] = [8, 12].map(|at| LittleEndian::read_u32(&fields[at..]));
            (len > 0).then(|| ExtraBlock { offset: LittleEndian::read_u64(fields), len, checksum })
        });
        Ok(Self { keys, ranges, entries: LittleEndian::read_u64(&covered[32..]) })
    }
}
