//! Filter blocks, ours and RocksDB's, and the files that hold filters.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use skipstone::{BloomFilter, CountingFilter, Filter, GuavaFilter, RangeFilter};
use skipstone_adapter::table::new_stock_reader;
use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::kernel::Kernel;
use skipstone_core::format::extra_blocks::ExtraBlocks;
use skipstone_core::format::sidecar::{RECORD_LEN, SidecarOwner};
use skipstone_core::format::trailer::SEAL_LEN;
use skipstone_engine::table::block::FilterBlock;

/// The record that ends a standalone filter's file, as `format-spec.md` gives it.
const SAVED_RECORD_LEN: usize = 27;

fn keys() -> Vec<[u8; 1]> {
    (0..48).map(|key| [key]).collect()
}

/// Ends `bytes[..end]` with the right checksum of what comes before, from `start`, and a signature.
fn repaired(bytes: &[u8], Range { start, end }: Range<usize>, signature: &[u8; 5]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let covered = bytes.get_mut(start..end);
    if let Some((body, seal)) = covered.and_then(<[u8]>::split_last_chunk_mut::<SEAL_LEN>) {
        LittleEndian::write_u32(seal, crc32fast::hash(body));
        seal[4..].copy_from_slice(signature);
    }
    bytes
}

/// A block from a table, as it is and with its checksum repaired.
pub fn block(bytes: &[u8]) -> bool {
    build_ranges(bytes);
    use_block(bytes) | use_block(&repaired(bytes, 0..bytes.len(), b"\0SKIP"))
}

/// Every probe must end, however little sense the tries make.
fn use_ranges(filter: &RangeFilter<'_>) -> bool {
    for index in (0..2000).step_by(37) {
        let key = format!("key{index}");
        std::hint::black_box(filter.may_contain_range(&key, format!("key{}", index + 50)));
        (0..=key.len())
            .for_each(|len| _ = std::hint::black_box(filter.may_contain_prefix(&key[..len])));
    }
    keys()
        .windows(2)
        .for_each(|ends| _ = std::hint::black_box(filter.may_contain_range(ends[0], ends[1])));
    true
}

/// Any bytes as keys, cut wherever the first byte comes again.
fn build_ranges(bytes: &[u8]) {
    let Some((&parting, bytes)) = bytes.split_first() else { return };
    let mut keys = Vec::from_iter(bytes.split(|&byte| byte == parting));
    keys.sort_unstable();
    let mut builder =
        skipstone_core::format::ranges::RangeFilterBuilder::sized(4.0 + f64::from(parting % 61));
    keys.iter().for_each(|key| builder.add(key));
    let filter = builder.finish().expect("the keys are sorted");
    for key in keys {
        assert!(filter.may_contain_prefix(key) && filter.may_contain_prefix(&key[..key.len() / 2]));
        assert!(filter.may_contain_range(key, [key, &[0]].concat()));
    }
}

fn use_block(bytes: &[u8]) -> bool {
    if let Ok(filter) = RangeFilter::parse(bytes) {
        return use_ranges(&filter);
    }
    let Ok(block) = FilterBlock::parse(Block::Borrowed(bytes), new_stock_reader) else {
        return false;
    };
    let keys = keys();
    for key in &keys {
        std::hint::black_box((block.ask_key(key, KeyHash::of(key)), block.ask_prefix(key)));
    }
    let Some(filter) = block.ours() else { return block.expected_fp_rate(100).is_finite() };
    assert!((0.0..=1.0).contains(&filter.expected_fp_rate()));

    let expected: Vec<_> = keys.iter().map(|key| filter.may_contain(key)).collect();
    for kernel in Kernel::available() {
        let (mut answers, again) = (vec![false; keys.len()], Filter::parse(bytes));
        again.expect("it parsed before").with_kernel(kernel).may_contain_each(&keys, &mut answers);
        assert_eq!(answers, expected);
    }
    for steps in [1, 40] {
        let smaller = filter.shrunk(steps);
        assert!(
            keys.iter().zip(&expected).all(|(key, &passed)| smaller.may_contain(key) || !passed)
        );
    }
    true
}

/// A standalone filter of any kind, a sidecar's record, or the property that lists a table's extra blocks,
/// as it is and with its checksums repaired.
pub fn file(bytes: &[u8]) -> bool {
    let mut accepted =
        use_file(bytes) | use_property(bytes) | use_property(&sealed_property(bytes));
    if let Some((_, record)) = bytes.split_last_chunk::<{ SAVED_RECORD_LEN }>() {
        let block_len = LittleEndian::read_u64(record) as usize;
        let inner = repaired(bytes, 0..block_len, b"\0SKIP");
        let outer = block_len.saturating_sub(SEAL_LEN)..bytes.len();
        accepted |= use_file(&repaired(&inner, outer, b"\0SKIX"));
    }
    let record = bytes.len().saturating_sub(RECORD_LEN)..bytes.len();
    accepted | use_file(&repaired(bytes, record, b"\0SIDE"))
}

/// Ends the property that lists a table's extra blocks with the right checksum.
pub(crate) fn sealed_property(bytes: &[u8]) -> Vec<u8> {
    let covered = &bytes[..bytes.len().saturating_sub(4)];
    [covered, &crc32fast::hash(covered).to_le_bytes()].concat()
}

fn use_property(bytes: &[u8]) -> bool {
    let Ok(blocks) = ExtraBlocks::decode(bytes) else { return false };
    assert_eq!(ExtraBlocks::decode(&blocks.encode()).ok(), Some(blocks));
    true
}

fn use_file(bytes: &[u8]) -> bool {
    const WRITTEN: &str = "a filter reads what it wrote";
    let keys = keys();
    let bloom = BloomFilter::from_bytes(bytes).map(|mut filter| {
        std::hint::black_box((filter.estimated_count(), filter.estimated_fp_rate()));
        keys.iter().for_each(|key| _ = filter.insert(key));
        let again = BloomFilter::from_bytes(&filter.to_bytes()).expect(WRITTEN);
        filter.union_with(&again).and(filter.intersect_with(&again)).expect("they have one shape");
        assert!(keys.iter().all(|key| filter.may_contain(key)));
    });
    let counting = CountingFilter::from_bytes(bytes).map(|mut filter| {
        keys.iter().for_each(|key| filter.insert(key));
        let mut again = CountingFilter::from_bytes(&filter.to_bytes()).expect(WRITTEN);
        assert!(keys.iter().all(|key| again.remove(key)));
    });
    let guava = GuavaFilter::from_bytes(bytes).map(|mut filter| {
        assert_eq!(filter.to_bytes(), bytes);
        std::hint::black_box(filter.estimated_count());
        filter.insert("key");
        assert!(filter.may_contain("key"));
    });
    let record = bytes.last_chunk().is_some_and(|record| SidecarOwner::unseal(record).is_ok());
    record || bloom.or(counting).or(guava).is_ok()
}
