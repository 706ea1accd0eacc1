//! Sidecars that are valid and wrong, to show that a trial can fail.

/// The length of the record that follows a sidecar's block.
pub const RECORD_BYTES: usize = 50;

/// A sidecar for the table of `sidecar`, which holds `block` and has the right checksums.
pub fn bind_to_table_of(sidecar: &[u8], block: &[u8]) -> Vec<u8> {
    let mut record = sidecar[sidecar.len() - RECORD_BYTES..].to_vec();
    record[36..40].copy_from_slice(&block[block.len() - 9..][..4]);
    let checksum = crc32fast::hash(&record[..41]);
    record[41..45].copy_from_slice(&checksum.to_le_bytes());
    [block, &record].concat()
}
