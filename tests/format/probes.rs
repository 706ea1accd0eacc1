//! One suite for every layout and every kernel.

use skipstone::{Filter, KeyHash};
use skipstone_core::filter::kernel::Kernel;

use crate::{LAYOUTS, builder, filter_of, key};

#[test]
fn every_kernel_writes_the_same_bytes_and_gives_the_same_answers() {
    let keys: Vec<_> = (0..6000).map(key).collect();
    let hashes: Vec<_> = keys.iter().map(KeyHash::of).collect();
    for setting in LAYOUTS.iter().flat_map(|name| (1..=32).map(move |n| format!("{name}:{n}"))) {
        let reference = filter_of(&setting, 3000);
        let expected: Vec<_> = keys.iter().map(|key| reference.may_contain(key)).collect();
        assert!(!expected[..3000].contains(&false) && expected[3000..].contains(&false));
        for kernel in Kernel::available() {
            let mut builder = builder(&setting).with_kernel(kernel);
            keys[..3000].iter().for_each(|key| builder.add(key));
            assert_eq!(builder.finish().as_bytes(), reference.as_bytes(), "{setting} {kernel}");

            let unaligned = [&[0], reference.as_bytes()].concat();
            let filter = Filter::parse(&unaligned[1..]).unwrap().with_kernel(kernel);
            assert!(hashes.iter().map(|&hash| filter.may_contain_hash(hash)).eq(expected.clone()));
            let (mut by_key, mut by_hash) = (vec![false; 6000], vec![false; 6000]);
            filter.may_contain_each(&keys, &mut by_key);
            filter.into_owned().may_contain_each_hash(&hashes, &mut by_hash);
            assert!(by_key == expected && by_hash == expected, "{setting} {kernel}");
        }
    }
}

#[test]
fn tiny_filters_and_repeated_keys_lose_nothing() {
    for layout in LAYOUTS {
        for count in (0..300).chain([1000, 4097]) {
            let mut builder = builder(&format!("{layout}:10"));
            (0..3).flat_map(|_| 0..count).for_each(|index| builder.add(key(index)));
            let filter = builder.finish();
            assert!((0..count).all(|index| filter.may_contain(key(index))));
            let passed = (count..count + 1000).filter(|&index| filter.may_contain(key(index)));
            assert!(passed.count() < 30, "{layout} with {count} keys");
        }
    }
}

/// How many of `probes` absent keys pass, with keys that count up as 8-byte integers.
fn sequential_passes(filter: &Filter<'_>, probes: u64) -> impl Iterator<Item = u64> {
    (1 << 32..(1 << 32) + probes).filter(|index| filter.may_contain(index.to_be_bytes()))
}

fn sequential_filter(setting: &str, salt: u64) -> Filter<'static> {
    let mut builder = builder(setting).with_salt(salt);
    (0..100_000u64).for_each(|index| builder.add(index.to_be_bytes()));
    builder.finish()
}

#[test]
fn the_measured_rate_is_the_advertised_one_even_when_very_low() {
    for layout in LAYOUTS {
        for size in ["1", "6.5", "10", "1%", "0.01%", "0.001%"] {
            let filter = sequential_filter(&format!("{layout}:{size}"), 1);
            let probes = (300.0 / filter.expected_fp_rate()).max(100_000.0);
            let measured = sequential_passes(&filter, probes as u64).count() as f64 / probes;
            let ratio = measured / filter.expected_fp_rate();
            assert!((0.8..1.2).contains(&ratio), "{layout}:{size} is off by {ratio}");
            if let Some(percent) = size.strip_suffix('%') {
                assert!(filter.expected_fp_rate() <= percent.parse::<f64>().unwrap() / 98.0);
            }
        }
    }
}

#[test]
fn two_filters_of_the_same_keys_have_unrelated_false_positives() {
    for layout in LAYOUTS {
        let [first, second] = [1, 2].map(|salt| sequential_filter(&format!("{layout}:5"), salt));
        let passed: Vec<_> = sequential_passes(&first, 500_000).collect();
        let both = passed.iter().filter(|index| second.may_contain(index.to_be_bytes())).count();
        let ratio = both as f64 / passed.len() as f64 / second.expected_fp_rate();
        assert!((0.8..1.2).contains(&ratio), "{layout}: {ratio}");
    }
}

#[test]
fn a_filter_says_no_only_about_the_kind_of_entry_that_it_holds() {
    for layout in LAYOUTS {
        let mut builder = builder(&format!("{layout}:20"));
        builder.add_prefix("user");
        let prefixes = builder.finish();
        assert!(prefixes.may_contain("anything") && prefixes.may_contain_prefix("user"));
        assert!(!prefixes.may_contain_prefix("item"));

        builder.add("user1");
        let keys = builder.finish();
        assert!(keys.may_contain_prefix("anything") && !keys.may_contain("user"));

        let empty = builder.finish();
        assert!(!empty.may_contain("") && !empty.may_contain_prefix(""));
    }
}
