//! The property that lists a RocksDB table's extra blocks.

use skipstone::{Filter, RangeFilter};
use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks};

use crate::golden::{dump_in_spec, read};
use crate::second_range_reader::Ranges;
use crate::second_reader::{Block, extra_blocks};

#[test]
fn the_hex_dump_in_the_spec_is_what_is_written_and_both_readers_follow_it() {
    let [keys, ranges, property] = ["bloom", "ranges", "extra-blocks"].map(dump_in_spec);
    let blocks = ExtraBlocks {
        keys: Some(ExtraBlock::of(&keys, 4096)),
        ranges: Some(ExtraBlock::of(&ranges, 4206)),
        entries: 3,
    };
    assert_eq!(blocks.encode()[..], property);
    assert_eq!(ExtraBlocks::decode(&property).unwrap(), blocks);

    let table = [&[0; 4096][..], &keys, &[0; 5], &ranges, &[0; 5]].concat();
    assert_eq!(extra_blocks(&table, &property, 3), Some([Some(&keys[..]), Some(&ranges[..])]));
    assert_eq!(extra_blocks(&table, &property, 4), None);
    let ranges_alone = ExtraBlocks { keys: None, ..blocks }.encode();
    assert_eq!(ranges_alone[..16], [0; 16]);
    assert_eq!(extra_blocks(&table, &ranges_alone, 3), Some([None, Some(&ranges[..])]));
}

#[test]
fn both_readers_reject_every_flipped_bit_and_truncation() {
    let property = dump_in_spec("extra-blocks");
    let flipped = (0..property.len() * 8).map(|bit| {
        let mut bytes = property.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for bytes in flipped.chain((0..property.len()).map(|len| property[..len].to_vec())) {
        assert!(ExtraBlocks::decode(&bytes).is_err() && extra_blocks(&[], &bytes, 3).is_none());
    }
}

/// It has `key00000000` to `key00001998`, in steps of two.
#[test]
fn both_readers_agree_on_the_blocks_of_the_golden_table() {
    let (table, name) =
        (read("tests/golden/v1-extra-blocks/000009.sst"), b"skipstone.extra.blocks");
    // In RocksDB's block of properties, a value comes straight after its name.
    let start = table.windows(name.len()).rposition(|window| window == name).unwrap() + name.len();
    let blocks = extra_blocks(&table, &table[start..start + 45], 1000).unwrap();
    let [keys, ranges] = blocks.map(Option::unwrap);
    let ours = (Filter::parse(keys).unwrap(), RangeFilter::parse(ranges).unwrap());
    let second = (Block::read(keys).unwrap(), Ranges::read(ranges));
    let mut absent_passed = [0; 2];
    for number in 0..2000 {
        let key = format!("key{number:08}");
        let passed = [ours.0.may_contain(&key), ours.1.may_contain_prefix(&key)];
        let key = key.as_bytes();
        assert_eq!([second.0.may_hold_key(key), second.1.may_hold_prefix(key)], passed);
        for (count, passed) in absent_passed.iter_mut().zip(passed) {
            assert!(passed || number % 2 == 1);
            *count += usize::from(passed && number % 2 == 1);
        }
    }
    assert!(absent_passed.iter().all(|&count| count < 10), "{absent_passed:?}");
}
