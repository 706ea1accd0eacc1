//! Filters with no database: Bloom, its allow-list, and counting.

use skipstone::{BloomFilter, CountingFilter, Error, FormatError};

use crate::second_reader::{Block, saved_parts};
use crate::{filter_of, key};

fn holding(keys: std::ops::Range<u64>) -> BloomFilter {
    let filter = BloomFilter::new(10_000, 0.01).unwrap();
    keys.for_each(|index| _ = filter.insert(key(index)));
    filter
}

fn passes(filter: &BloomFilter, keys: std::ops::Range<u64>) -> usize {
    keys.filter(|&index| filter.may_contain(key(index))).count()
}

fn false_positives(filter: &BloomFilter) -> impl Iterator<Item = String> {
    (1_000_000..).map(key).filter(|key| filter.may_contain(key))
}

#[test]
fn the_textbook_experiment_loses_no_integer_and_meets_its_rate() {
    let filter = BloomFilter::new(100_000, 0.001).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let filter = &filter;
            scope.spawn(move || {
                (thread..100_000i32).step_by(8).for_each(|n| _ = filter.insert(n.to_le_bytes()))
            });
        }
    });
    assert!((0..100_000i32).all(|n| filter.may_contain(n.to_le_bytes())));
    let passed = (100_000..1_100_000i32).filter(|n| filter.may_contain(n.to_le_bytes())).count();
    println!("{passed} of a million absent integers passed");
    assert!((880..1120).contains(&passed));
    assert!((99_000..101_000).contains(&filter.estimated_count()) && !filter.is_over_capacity());
}

#[test]
fn an_overfull_filter_says_so_and_knows_its_rate() {
    assert!(holding(0..10_200).is_over_capacity());
    let filter = BloomFilter::from_bytes(&holding(0..20_000).to_bytes()).unwrap();
    assert!(
        filter.is_over_capacity()
            && filter.capacity() == 10_000
            && passes(&filter, 0..20_000) == 20_000
    );
    let measured = passes(&filter, 20_000..120_000) as f64 / 100_000.0;
    assert!((0.9..1.1).contains(&(filter.estimated_fp_rate() / measured)));
}

#[test]
fn impossible_sizes_are_refused_and_an_empty_one_works() {
    for (keys, rate) in [(1, 0.0), (1, 1.0), (1, f64::NAN), (1, 1e-12), (u64::MAX, 0.5)] {
        assert!(matches!(BloomFilter::new(keys, rate), Err(Error::Size { .. })));
        assert!(CountingFilter::new(keys, rate).is_err());
    }
    let filter = BloomFilter::new(0, 0.01).unwrap();
    assert!(filter.estimated_count() == 0 && filter.insert("") && filter.is_over_capacity());
}

#[test]
fn filters_of_one_shape_combine_and_others_are_refused() {
    let (mut either, mut both, other) = (holding(0..6000), holding(0..6000), holding(4000..10_000));
    either.union_with(&other).unwrap();
    both.intersect_with(&other).unwrap();
    assert!(
        passes(&either, 0..10_000) == 10_000 && (9800..10_200).contains(&either.estimated_count())
    );
    assert!(passes(&both, 4000..6000) == 2000 && passes(&both, 0..4000) < 40);
    for (keys, rate) in [(11_000, 0.01), (10_000, 0.001)] {
        let unlike = BloomFilter::new(keys, rate).unwrap();
        assert!(
            matches!(either.union_with(&unlike), Err(Error::Shapes))
                && either.intersect_with(&unlike).is_err()
        );
    }
    assert_eq!(passes(&either, 0..10_000), 10_000);
}

#[test]
fn an_allowed_key_is_absent_until_it_is_inserted_here_or_in_a_union() {
    let (folder, filter) = (tempfile::tempdir().unwrap(), holding(0..10_000));
    let mistakes: Vec<_> = false_positives(&filter).take(3).collect();
    mistakes.iter().for_each(|key| filter.allow(key));
    filter.save(folder.path().join("saved")).unwrap();
    let mut filter = BloomFilter::load(folder.path().join("saved")).unwrap();
    let answers = |filter: &BloomFilter| {
        mistakes.iter().map(|key| filter.may_contain(key)).collect::<Vec<_>>()
    };
    assert_eq!(answers(&filter), [false; 3]);

    assert!(filter.insert(&mistakes[0]));
    let other = holding(0..0);
    other.insert(&mistakes[1]);
    other.allow(key(5));
    filter.union_with(&other).unwrap();
    assert_eq!((answers(&filter), passes(&filter, 0..10_000)), (vec![true, true, false], 10_000));
}

#[test]
fn a_counting_filter_forgets_removed_keys_and_an_overflow_loses_none() {
    let mut filter = CountingFilter::new(100, 0.01).unwrap();
    (0..100).for_each(|index| filter.insert(key(index)));
    assert!((50..100).all(|index| filter.remove(key(index))));
    assert!((50..100).filter(|&index| filter.may_contain(key(index))).count() < 3);
    let before = filter.to_bytes();
    assert!(!filter.remove("never added") && filter.to_bytes() == before);

    // So many keys in two cache lines overflow every counter.
    (100..5000).for_each(|index| filter.insert(key(index)));
    let mut filter = CountingFilter::from_bytes(&filter.to_bytes()).unwrap();
    assert!(filter.is_over_capacity() && (100..5000).all(|index| filter.remove(key(index))));
    assert!((0..50).all(|index| filter.may_contain(key(index))));
}

#[test]
fn every_flipped_bit_and_truncation_of_a_saved_filter_is_rejected() {
    let (bloom, mut counting) =
        (BloomFilter::new(10, 0.01).unwrap(), CountingFilter::new(10, 0.01).unwrap());
    bloom.insert("apple");
    bloom.allow("pear");
    counting.insert("apple");
    assert_eq!(CountingFilter::from_bytes(&bloom.to_bytes()).unwrap_err(), FormatError::OtherKind);
    assert_eq!(
        BloomFilter::from_bytes(filter_of("compact:9", 9).as_bytes()).unwrap_err(),
        FormatError::OtherKind
    );
    for good in [bloom.to_bytes(), counting.to_bytes()] {
        for bit in 0..good.len() * 8 {
            let mut bytes = good.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(
                BloomFilter::from_bytes(&bytes).is_err()
                    && CountingFilter::from_bytes(&bytes).is_err()
            );
        }
        // Cut just after its block, it is a plain filter of the same keys.
        let accepted = (0..good.len()).filter(|&len| BloomFilter::from_bytes(&good[..len]).is_ok());
        assert_eq!(accepted.collect::<Vec<_>>(), [105]);
    }
}

/// Each golden file has `key0` to `key999`. The counting one has `key0` twice.
#[test]
fn both_readers_open_the_golden_files() {
    let golden = |name: &str| {
        std::fs::read(format!("{}/tests/golden/v1-{name}.filter", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let bytes = golden("allow-list");
    let (filter, (block, list)) =
        (BloomFilter::from_bytes(&bytes).unwrap(), saved_parts(&bytes, 1).unwrap());
    let allowed = &list[8..];
    assert!(Block::read(block).unwrap().may_hold_key(allowed) && !filter.may_contain(allowed));
    assert_eq!((passes(&filter, 0..1000), filter.capacity()), (1000, 2000));

    let bytes = golden("counting");
    let (mut filter, (block, counters)) =
        (CountingFilter::from_bytes(&bytes).unwrap(), saved_parts(&bytes, 2).unwrap());
    assert!(
        Block::read(block).unwrap().may_hold_key(b"key999")
            && counters.len() == 4 * (block.len() - 41)
    );
    assert!((0..1000).all(|index| filter.remove(key(index))));
    assert!(filter.remove(key(0)) && !filter.remove(key(0)));
}
