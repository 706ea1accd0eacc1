//! The record that follows a block in a sidecar, and binds it to one table.

use bincode::config::{Config, legacy};
use byteorder::{ByteOrder, LittleEndian};

use super::trailer::{FormatError, checksum_of, expect};

pub const RECORD_LEN: usize = 50;
const SIGNATURE: [u8; 5] = *b"\0SIDE";
const VERSION: u8 = 1;

/// A [`SidecarOwner`], its block's checksum and the version. A checksum and the signature follow them.
/// The table's id is no array here, because early releases of `bincode` 2 write an array's length too.
type Fields = (u128, u64, u64, u32, u32, u8);
const FIELDS_LEN: usize = 41;

/// Little-endian integers of fixed width, with nothing between them.
fn encoding() -> impl Config {
    legacy()
}

/// What tells a table from every other, whatever its file is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SidecarOwner {
    pub table_id: [u8; 16],
    pub table_bytes: u64,
    pub entries: u64,
    /// The bytes that were cut from the end of each key before it was hashed.
    pub timestamp_size: u32,
}

impl SidecarOwner {
    /// The record to write after `block`.
    pub fn seal(&self, block: &[u8]) -> [u8; RECORD_LEN] {
        let mut record = [0; RECORD_LEN];
        let Self { table_id, table_bytes, entries, timestamp_size } = *self;
        let fields: Fields = (
            u128::from_le_bytes(table_id),
            table_bytes,
            entries,
            timestamp_size,
            checksum_of(block),
            VERSION,
        );
        bincode::encode_into_slice(fields, &mut record, encoding()).expect("the fields fit");
        let checksum = crc32fast::hash(&record[..FIELDS_LEN]);
        LittleEndian::write_u32(&mut record[FIELDS_LEN..], checksum);
        record[RECORD_LEN - SIGNATURE.len()..].copy_from_slice(&SIGNATURE);
        record
    }

    /// Checks the record alone. It belongs to a block if sealing that block gives the record again.
    pub fn unseal(record: &[u8; RECORD_LEN]) -> Result<Self, FormatError> {
        if !is_signed(record) {
            return Err(FormatError::NotAFilter);
        }
        if crc32fast::hash(&record[..FIELDS_LEN]) != LittleEndian::read_u32(&record[FIELDS_LEN..]) {
            return Err(FormatError::Checksum);
        }
        let ((table_id, table_bytes, entries, timestamp_size, _, version), _): (Fields, _) =
            bincode::decode_from_slice(record, encoding()).map_err(|_| FormatError::Malformed)?;
        expect("sidecar version", version.into(), VERSION.into())?;
        Ok(Self { table_id: table_id.to_le_bytes(), table_bytes, entries, timestamp_size })
    }
}

pub fn is_signed(tail: &[u8]) -> bool {
    tail.ends_with(&SIGNATURE)
}
