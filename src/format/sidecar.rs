//! The record that follows a block in a sidecar, and binds it to one table.

use byteorder::{ByteOrder, LittleEndian};

use super::trailer::{FormatError, checksum_of, expect};

pub(crate) const RECORD_LEN: usize = 50;
const SIGNATURE: [u8; 5] = *b"\0SIDE";
const VERSION: u8 = 1;

/// What tells a table from every other, whatever its file is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub(crate) table_id: [u8; 16],
    pub(crate) table_bytes: u64,
    pub(crate) entries: u64,
    /// The bytes that were cut from the end of each key before it was hashed.
    pub(crate) timestamp_size: u32,
}

impl Binding {
    /// The record to write after `block`.
    pub(crate) fn seal(&self, block: &[u8]) -> [u8; RECORD_LEN] {
        let mut record = [0; RECORD_LEN];
        record[..16].copy_from_slice(&self.table_id);
        LittleEndian::write_u64(&mut record[16..], self.table_bytes);
        LittleEndian::write_u64(&mut record[24..], self.entries);
        LittleEndian::write_u32(&mut record[32..], self.timestamp_size);
        LittleEndian::write_u32(&mut record[36..], checksum_of(block));
        record[40] = VERSION;
        let checksum = crc32fast::hash(&record[..41]);
        LittleEndian::write_u32(&mut record[41..], checksum);
        record[45..].copy_from_slice(&SIGNATURE);
        record
    }

    /// Checks the record alone. It belongs to a block if sealing that block gives the record again.
    pub(crate) fn unseal(record: &[u8; RECORD_LEN]) -> Result<Self, FormatError> {
        if !is_signed(record) {
            return Err(FormatError::NotAFilter);
        }
        if crc32fast::hash(&record[..41]) != LittleEndian::read_u32(&record[41..]) {
            return Err(FormatError::Checksum);
        }
        expect("sidecar version", record[40].into(), VERSION.into())?;
        Ok(Self {
            table_id: LittleEndian::read_u128(record).to_le_bytes(),
            table_bytes: LittleEndian::read_u64(&record[16..]),
            entries: LittleEndian::read_u64(&record[24..]),
            timestamp_size: LittleEndian::read_u32(&record[32..]),
        })
    }
}

pub(crate) fn is_signed(tail: &[u8]) -> bool {
    tail.ends_with(&SIGNATURE)
}
