//! A program that reads the record of each sidecar that it is given, writes it again, and compares the bytes.

use skipstone_core::format::sidecar::{RECORD_LEN, SidecarOwner};

fn main() {
    let paths = Vec::from_iter(std::env::args().skip(1));
    assert!(!paths.is_empty(), "usage: sidecar_record SIDECAR...");
    for path in paths {
        let bytes = std::fs::read(&path).unwrap();
        let (block, record) = bytes.split_last_chunk::<RECORD_LEN>().unwrap();
        // A mistake in decoding could undo the same one in encoding, so the fields are read without bincode.
        let owner = SidecarOwner {
            table_id: record[..16].try_into().unwrap(),
            table_bytes: u64::from_le_bytes(record[16..24].try_into().unwrap()),
            entries: u64::from_le_bytes(record[24..32].try_into().unwrap()),
            timestamp_size: u32::from_le_bytes(record[32..36].try_into().unwrap()),
        };
        assert_eq!(SidecarOwner::unseal(record).unwrap(), owner, "{path}");
        assert_eq!(owner.seal(block), *record, "{path}");
    }
}
