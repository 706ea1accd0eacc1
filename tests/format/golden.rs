//! The bytes are a promise. The files in `tests/golden` are never regenerated.

use std::fs;
use std::path::Path;

use skipstone::Filter;

use crate::second_reader::{Block, sidecar_parts};
use crate::{LAYOUTS, builder, filter_of, key};

/// Each file holds `key0` to `key999`, and passes this many of `key1000` to `key100999`.
const GOLDEN: [(&str, usize); 6] = [
    ("v1-bloom-10.filter", 897),
    ("v1-bloom-2.5.filter", 28678),
    ("v1-bloom-24.filter", 5),
    ("v1-compact-7.5.filter", 672),
    ("v1-compact-1.filter", 53492),
    ("v1-compact-20.filter", 0),
];

pub fn read(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

pub fn dump_in_spec(layout: &str) -> Vec<u8> {
    let spec = String::from_utf8(read("format-spec.md")).unwrap();
    let dump = spec.split(&format!("```hexdump {layout}\n")).nth(1).unwrap();
    (dump.lines().take_while(|line| *line != "```"))
        .flat_map(|line| line.split('#').next().unwrap().split_whitespace().skip(1))
        .map(|byte| u8::from_str_radix(byte, 16).unwrap())
        .collect()
}

#[test]
fn both_readers_get_the_recorded_answers_from_every_golden_file() {
    for (name, passes) in GOLDEN {
        let bytes = read(&format!("tests/golden/{name}"));
        let (ours, second) = (Filter::parse(&bytes).unwrap(), Block::read(&bytes).unwrap());
        assert_eq!((ours.entries(), second.entries()), (1000, 1000));
        let passed: Vec<_> = (0..101_000).filter(|&index| ours.may_contain(key(index))).collect();
        assert!(passed.iter().copied().take(1000).eq(0..1000), "{name} lost a key");
        assert_eq!(passed.len() - 1000, passes, "{name}");
        assert!(
            (0..101_000).filter(|&index| second.may_hold_key(key(index).as_bytes())).eq(passed)
        );
    }
}

#[test]
fn the_second_reader_agrees_on_fresh_blocks_of_every_size() {
    let mut rng = fastrand::Rng::with_seed(3);
    for layout in LAYOUTS {
        for tenths in (10..=320).step_by(7) {
            let count = rng.u64(0..3000) >> rng.u32(0..8);
            let filter = filter_of(&format!("{layout}:{}", f64::from(tenths) / 10.0), count);
            let second = Block::read(filter.as_bytes()).unwrap();
            for key in (0..count + 2000).map(key) {
                assert_eq!(second.may_hold_key(key.as_bytes()), filter.may_contain(&key));
                assert_eq!(second.may_hold_prefix(key.as_bytes()), filter.may_contain_prefix(&key));
            }
        }
    }
}

#[test]
fn the_hex_dumps_in_the_spec_are_what_the_builder_writes() {
    for layout in LAYOUTS {
        let bytes = dump_in_spec(layout);
        let mut builder = builder(&format!("{layout}:10"));
        ["apple", "banana", "cherry"].iter().for_each(|key| builder.add(key));
        assert_eq!(builder.finish().as_bytes(), bytes);
        let second = Block::read(&bytes).unwrap();
        assert!(second.may_hold_key(b"banana") && !second.may_hold_key(b"damson"));
    }
}

#[test]
fn the_second_reader_opens_the_golden_sidecar() {
    let id = "509c38c76e713e48e26ebd3cde48259f";
    let bytes = read(&format!("tests/golden/v1-database/skipstone/{id}.filter"));
    let (block, table, entries) = sidecar_parts(&bytes).unwrap();
    assert_eq!(
        (table.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), entries),
        (id.into(), 500)
    );
    let block = Block::read(block).unwrap();
    let passed: Vec<_> =
        (2000..3000).filter(|n| block.may_hold_key(format!("key{n:08}").as_bytes())).collect();
    assert!(passed.iter().filter(|&n| n % 2 == 0).count() == 500 && passed.len() < 505);
}
