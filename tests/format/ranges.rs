//! Range filters.

use std::collections::BTreeSet;

use fastrand::Rng;
use skipstone::{Config, Filter, FormatError, RangeFilter, RangeFilterBuilder};

use crate::golden::{dump_in_spec, read};
use crate::resealed;
use crate::second_range_reader::Ranges;

fn ranges_of(bits: u32, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> RangeFilter<'static> {
    let mut builder = RangeFilterBuilder::new(&format!("auto:10+ranges:{bits}").parse().unwrap());
    keys.into_iter().for_each(|key| builder.add(key));
    builder.finish().unwrap()
}

#[test]
fn no_range_or_prefix_that_has_a_key_is_ruled_out() {
    let symbols: [&[u8]; 6] =
        [b"\0\0\0\xff\xff\x01", b"\0", b"019af", b"09AF", b"/.:_5", b" a~?\x7f"];
    let (mut empty, mut ruled_out) = (0, 0);
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let (own, longest) = (symbols[seed as usize % 6], rng.choice([3, 8, 40, 300]).unwrap());
        // Most keys go on from a part of an earlier one, so that many are prefixes of others.
        let draw = |rng: &mut Rng, earlier: &[Vec<u8>], symbols: &[u8]| {
            let mut key = rng.choice(earlier).cloned().unwrap_or_default();
            key.truncate(rng.usize(0..=2 * key.len()));
            let run = rng.usize(1..=longest);
            for _ in 0..rng.usize(0..3) {
                key.extend([*rng.choice(symbols).unwrap()].repeat(rng.usize(1..=run)));
            }
            key
        };
        let mut all = Vec::new();
        for _ in 0..rng.usize(0..2000) >> rng.u32(0..10) {
            all.push(draw(&mut rng, &all, own));
        }
        all.sort();
        let (filter, keys) = (ranges_of(4 << rng.u32(0..5), &all), BTreeSet::from_iter(&all));
        let filter = RangeFilter::parse(filter.as_bytes()).unwrap();
        assert!(
            all.iter().all(|key| filter.may_contain_range(key, [&key[..], &[0]].concat())),
            "{seed}"
        );
        for _ in 0..300 {
            let others = rng.choice([own, own, b"\0/G`z\x80\xff"]).unwrap();
            let from = draw(&mut rng, &all, others);
            let to = draw(&mut rng, std::slice::from_ref(&from), others);
            let next = keys.range::<&Vec<u8>, _>(&from..).next();
            let answers = [
                (next.is_some_and(|key| **key < to), filter.may_contain_range(&from, &to)),
                (next.is_some_and(|key| key.starts_with(&from)), filter.may_contain_prefix(&from)),
            ];
            assert!(!answers.contains(&(true, false)), "{seed}: {from:?} to {to:?}");
            empty += u32::from(!answers[1].0);
            ruled_out += u32::from(!answers[1].1);
        }
    }
    assert!(ruled_out > empty / 3, "{ruled_out} of {empty}");
}

#[test]
fn it_keeps_to_its_size_and_passes_few_empty_ranges_that_are_drawn_like_the_keys() {
    type Draw = fn(&mut Rng) -> Vec<u8>;
    let kinds: [(Draw, usize); 3] = [
        (|rng| rng.u64(..1 << 40).to_be_bytes().into(), 7),
        (|rng| format!("tenant-{}/{:016x}", rng.u8(..20), rng.u64(..)).into(), 20),
        (
            |rng| {
                [rng.u64(..100), 1_700_000_000_000 + rng.u64(..1 << 30)]
                    .map(u64::to_be_bytes)
                    .concat()
            },
            15,
        ),
    ];
    for (draw, len) in kinds {
        let mut rng = Rng::with_seed(1);
        let keys = BTreeSet::from_iter((0..50_000).map(|_| draw(&mut rng)));
        let filter = ranges_of(16, &keys);
        let bits = filter.as_bytes().len() as f64 * 8.0 / keys.len() as f64;
        let passed =
            (0..20_000).filter(|_| filter.may_contain_prefix(&draw(&mut rng)[..len])).count();
        assert!((14.0..16.2).contains(&bits) && passed < 200, "{bits} bits, {passed} passed");
    }
}

#[test]
fn a_prefix_is_ruled_out_between_two_that_have_keys() {
    let keys = (0..3000u32)
        .step_by(2)
        .flat_map(|id| [b"a", b"b"].map(|row| [&id.to_be_bytes()[..], row].concat()));
    let filter = ranges_of(16, keys);
    for id in 0..3000u32 {
        let answers = [
            filter.may_contain_prefix(id.to_be_bytes()),
            filter.may_contain_range(id.to_be_bytes(), (id + 1).to_be_bytes()),
        ];
        // An end of zero takes in the keys that start with it.
        assert_eq!(answers, [id % 2 == 0, id % 2 == 0 || id % 256 == 255], "{id}");
    }
}

#[test]
fn keys_out_of_order_and_sizes_out_of_range_are_refused() {
    let mut builder = RangeFilterBuilder::new(&Config::default());
    ["b", "b", "a"].iter().for_each(|key| builder.add(key));
    assert!(builder.finish().unwrap_err().to_string().contains("order"));
    for bits in ["3.9", "65", "NaN", ""] {
        let error = format!("auto:10+ranges:{bits}").parse::<Config>().unwrap_err();
        assert!(error.to_string().contains("from 4 to 64"), "{error}");
    }
    let setting = "auto:10+ranges:12.5+stock;logs=none+ranges:16";
    assert_eq!(setting.parse::<Config>().unwrap().to_string(), setting);
}

#[test]
fn damage_and_other_kinds_of_block_are_refused() {
    let block = ranges_of(16, (0..600u32).map(u32::to_be_bytes)).as_bytes().to_vec();
    for place in 0..block.len() {
        let mut flipped = block.clone();
        flipped[place] ^= 1 << (place % 8);
        assert!(
            RangeFilter::parse(&flipped).is_err() && RangeFilter::parse(&block[..place]).is_err()
        );
    }
    let huge = resealed(&block, |descriptor| descriptor[16..20].fill(0xff));
    assert_eq!(RangeFilter::parse(&huge).unwrap_err(), FormatError::Malformed);
    let newer = resealed(&block, |descriptor| descriptor[20] = 1);
    assert!(matches!(RangeFilter::parse(&newer), Err(FormatError::Unknown { .. })));
    assert_eq!(Filter::parse(&block).unwrap_err(), FormatError::OtherKind);
    let of_keys = read("tests/golden/v1-bloom-10.filter");
    assert_eq!(RangeFilter::parse(&of_keys).unwrap_err(), FormatError::OtherKind);
}

#[test]
fn the_hex_dump_in_the_spec_is_what_the_builder_writes() {
    let bytes = dump_in_spec("ranges");
    assert_eq!(ranges_of(64, ["k/apple", "k/banana", "k/cherry"]).as_bytes(), bytes);
    let second = Ranges::read(&bytes);
    assert!(second.may_hold_prefix(b"k/ban") && !second.may_hold_prefix(b"k/bb"));
}

/// It holds `key` and then 7,919 times each number below 1,000.
#[test]
fn both_readers_get_the_recorded_answers_from_the_golden_file() {
    let bytes = read("tests/golden/v1-ranges-12.filter");
    let (ours, second) = (RangeFilter::parse(&bytes).unwrap(), Ranges::read(&bytes));
    assert!((0..1000).all(|index| ours.may_contain_prefix(format!("key{}", index * 7919))));
    let prefixes = Vec::from_iter((0..30_000).map(|index| format!("key{}", index * 31)));
    let passed = Vec::from_iter(prefixes.iter().filter(|it| ours.may_contain_prefix(it)));
    assert_eq!((ours.entries(), passed.len()), (1000, 519));
    assert!(prefixes.iter().filter(|it| second.may_hold_prefix(it.as_bytes())).eq(passed));
}
