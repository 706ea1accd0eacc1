//! Jobs on sets of keys, against a plain map as the oracle.

mod failures;

use std::collections::BTreeMap;

use fastrand::Rng;
use skipstone::{KeyJob, KeySource, SetOperation};

type Keys = Vec<Vec<u8>>;

fn collect(
    job: impl FnOnce(&mut dyn FnMut(&[u8]) -> std::io::Result<()>) -> Result<(), skipstone::Error>,
) -> Keys {
    let mut keys = Vec::new();
    let mut keep = |key: &[u8]| {
        keys.push(key.to_vec());
        Ok(())
    };
    job(&mut keep).unwrap();
    keys
}

/// `order` gives the place of a key in the results.
fn check_every_job(job: &KeyJob, a: &Keys, b: &Keys, order: fn(&[u8]) -> usize) {
    let mut counts: BTreeMap<(usize, &[u8]), [u64; 2]> = BTreeMap::new();
    for (side, keys) in [a, b].into_iter().enumerate() {
        keys.iter().for_each(|key| counts.entry((order(key), key)).or_default()[side] += 1);
    }
    let expected = |keep: &dyn Fn([u64; 2]) -> bool| -> Keys {
        counts.iter().filter(|(_, times)| keep(**times)).map(|((_, key), _)| key.to_vec()).collect()
    };
    // With no size to go by, a job must be ready for any.
    let source = |keys: &Keys| {
        let mut keys = keys.clone().into_iter();
        KeySource::items(std::iter::from_fn(move || keys.next()))
    };
    for most in [None, Some(0), Some(1), Some(2), Some(3)] {
        let found = collect(|output| job.unique(source(a), most, output));
        assert!(
            found == expected(&|[times, _]| (1..=most.unwrap_or(u64::MAX)).contains(&times)),
            "{most:?} {job:?}"
        );
    }
    type Rule = fn(bool, bool) -> bool;
    let operations: [(SetOperation, Rule); 4] = [
        (SetOperation::Intersection, |a, b| a && b),
        (SetOperation::Union, |a, b| a || b),
        (SetOperation::Difference, |a, b| a && !b),
        (SetOperation::SymmetricDifference, |a, b| a != b),
    ];
    for (operation, rule) in operations {
        let found = collect(|output| job.combine(operation, source(a), source(b), output));
        assert!(found == expected(&|[a, b]| rule(a > 0, b > 0)), "{operation:?} {job:?}");
    }
    let mut top: Vec<_> = counts
        .iter()
        .filter(|(_, times)| times[0] > 0)
        .map(|((_, key), times)| (key.to_vec(), times[0]))
        .collect();
    top.sort_by_key(|&(_, times)| std::cmp::Reverse(times));
    top.truncate(50);
    assert!(job.top(source(a), 50).unwrap() == top, "{job:?}");
}

/// Half of them are one key. The rest share long prefixes, are prefixes of each other, or are huge.
fn awkward_strings(rng: &mut Rng, count: usize) -> Keys {
    let key = |_| match rng.u32(0..20_000) {
        0 => vec![rng.u8(0..2); 700_000],
        1..10_000 => b"frequent".to_vec(),
        _ => {
            let mut key = vec![0xff; [0, 7, 16, 300][rng.usize(0..4)]];
            key.extend((0..rng.usize(0..12)).map(|_| [0, 1, 0xff][rng.usize(0..3)]));
            key
        }
    };
    (0..count).map(key).collect()
}

#[test]
fn jobs_on_strings_are_exact_in_memory_and_when_they_spill() {
    let mut rng = Rng::with_seed(1);
    for (memory, count) in
        [(1 << 20, 0), (1 << 20, 30), (1 << 20, 200_000), (4 << 20, 100_000), (1 << 30, 50_000)]
    {
        let (a, b) = (awkward_strings(&mut rng, count), awkward_strings(&mut rng, count / 2));
        check_every_job(&KeyJob::new(memory).unwrap(), &a, &b, |_| 0);
    }
}

#[test]
fn jobs_on_integers_are_exact_at_every_size_of_memory() {
    let mut rng = Rng::with_seed(2);
    let mut numbers = |count: usize| -> Keys {
        let number = |_| match rng.u32(0..10) {
            0..3 => 77,
            3..7 => rng.u32(0..60_000),
            7 => u32::MAX - rng.u32(0..5000),
            _ => (3 << 22) - 2000 + rng.u32(0..4000) * rng.u32(1..9000),
        };
        (0..count).map(number).map(|number| number.to_string().into_bytes()).collect()
    };
    for (memory, count) in [(1 << 20, 0), (1 << 20, 150_000), (64 << 20, 50_000), (1 << 30, 50_000)]
    {
        let job = KeyJob::new(memory).unwrap().integers(true);
        check_every_job(&job, &numbers(count), &numbers(count / 2), <[u8]>::len);
    }
}

#[test]
fn only_a_job_that_must_spill_needs_the_disk() {
    let numbers = |count: u32| {
        let mut all = 0..count;
        KeySource::items(std::iter::from_fn(move || all.next()).map(|number| number.to_string()))
    };
    let diskless = |memory: usize| KeyJob::new(memory).unwrap().temp_dir("/no/such/folder");
    assert_eq!(
        collect(|output| diskless(64 << 20).unique(numbers(100_000), None, output)).len(),
        100_000
    );
    assert_eq!(
        collect(|output| diskless(1 << 30).integers(true).unique(
            numbers(1_000_000),
            Some(1),
            output
        ))
        .len(),
        1_000_000
    );
    let error = diskless(1 << 20).unique(numbers(100_000), None, |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("/no/such/folder"));

    let mut passed = 0;
    let others = KeySource::items((0..2_000_000).step_by(2).map(|number: u32| number.to_string()));
    let count = |_: &[u8]| {
        passed += 1;
        Ok(())
    };
    let rate =
        diskless(1 << 20).intersect_approximately(numbers(1_000_000), others, count).unwrap();
    assert!(
        (0.9..1.1).contains(&(f64::from(passed - 500_000) / 500_000.0 / rate)),
        "{passed} at {rate}"
    );
}
