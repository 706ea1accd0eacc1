//! The saved form of a standalone filter: a filter block, followed by the allow-list or counters,
//! and then a fixed-size record with the capacity and a checksum.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use byteorder::{ByteOrder, LittleEndian};
use skipstone_core::format::file::read_tail;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::{self, FormatError, SEAL_LEN, expect};

use crate::error::Error;

const SIGNATURE: [u8; 5] = *b"\0SKIX";
pub(crate) const RECORD_LEN: usize = 27;
const VERSION: u8 = 1;
const ALLOW_LIST: u8 = 1;
const COUNTERS: u8 = 2;

pub(crate) enum Extra<'a> {
    AllowList(HashSet<Vec<u8>>),
    Counters(&'a [u8]),
}

pub(crate) struct Saved<'a> {
    pub(crate) filter: Filter<'a>,
    pub(crate) capacity: u64,
    pub(crate) extra: Extra<'a>,
}

/// Whether `tail` ends with the signature of a saved filter, or of a bare filter block.
pub(crate) fn is_signed(tail: &[u8]) -> bool {
    tail.ends_with(&SIGNATURE) || trailer::is_signed(tail)
}

impl<'a> Saved<'a> {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.filter.as_bytes().to_vec();
        let block_len = bytes.len();
        let kind = match &self.extra {
            Extra::AllowList(keys) => {
                let mut sorted: Vec<_> = keys.iter().collect();
                sorted.sort_unstable();
                for key in sorted {
                    bytes.extend((key.len() as u64).to_le_bytes());
                    bytes.extend(key);
                }
                ALLOW_LIST
            }
            Extra::Counters(counters) => {
                bytes.extend(*counters);
                COUNTERS
            }
        };
        bytes.extend((block_len as u64).to_le_bytes());
        bytes.extend(self.capacity.to_le_bytes());
        bytes.extend([kind, VERSION]);
        // This checksum also covers the block's own checksum, which ties the two parts together.
        bytes.extend(crc32fast::hash(&bytes[block_len - SEAL_LEN..]).to_le_bytes());
        bytes.extend(SIGNATURE);
        bytes
    }

    /// Parses a saved filter. A bare filter block is accepted too, as a filter that is exactly at
    /// its capacity and has an empty allow-list.
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, FormatError> {
        if !bytes.ends_with(&SIGNATURE) {
            let filter = Filter::parse(bytes)?;
            return Ok(Self {
                capacity: filter.entries(),
                filter,
                extra: Extra::AllowList(HashSet::new()),
            });
        }
        let (body, record) =
            bytes.split_last_chunk::<RECORD_LEN>().ok_or(FormatError::NotAFilter)?;
        let block_len = usize::try_from(LittleEndian::read_u64(record)).ok();
        let block_len = block_len
            .filter(|len| (SEAL_LEN..=body.len()).contains(len))
            .ok_or(FormatError::Malformed)?;
        if crc32fast::hash(&bytes[block_len - SEAL_LEN..bytes.len() - SEAL_LEN])
            != LittleEndian::read_u32(&record[18..])
        {
            return Err(FormatError::Checksum);
        }
        expect("file version", record[17].into(), VERSION.into())?;
        let (block, rest) = body.split_at(block_len);
        let extra = match record[16] {
            ALLOW_LIST => Extra::AllowList(parse_list(rest).ok_or(FormatError::Malformed)?),
            COUNTERS => Extra::Counters(rest),
            other => {
                return Err(FormatError::unknown("kind of file", other.into()));
            }
        };
        Ok(Self {
            filter: Filter::parse(block)?,
            capacity: LittleEndian::read_u64(&record[8..]),
            extra,
        })
    }
}

fn parse_list(mut bytes: &[u8]) -> Option<HashSet<Vec<u8>>> {
    let mut keys = HashSet::new();
    while !bytes.is_empty() {
        let (len, rest) = bytes.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
        keys.insert(key.to_vec());
        bytes = rest;
    }
    Some(keys)
}

/// Reads a file, unless its last bytes show that it is no filter.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let cannot_read = |cause| Error::io("read", path, cause);
    match File::open(path).and_then(|file| read_tail::<5>(&file)).map_err(cannot_read)? {
        Some((tail, _)) if is_signed(&tail) => std::fs::read(path).map_err(cannot_read),
        _ => Err(Error::unreadable(path, FormatError::NotAFilter)),
    }
}
