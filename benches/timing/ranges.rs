//! Keys, and the ranges that are asked about among them.

use fastrand::Rng;

use super::shapes::{Shape, hash};

pub const KEYS: u64 = 10_000_000;

pub type Range = [Vec<u8>; 2];

pub const SHAPES: [Shape; 4] = [Shape::Addresses, Shape::Urls, Shape::Integers, Shape::Series];

fn under(prefix: &[u8]) -> Range {
    let mut end = prefix.to_vec();
    while end.pop_if(|byte| *byte == 0xff).is_some() {}
    *end.last_mut().unwrap() += 1;
    [prefix.to_vec(), end]
}

/// From the number that ends `key`, moved on by `skip`.
fn window(key: &[u8], skip: u64, width: u64) -> Range {
    let (start, number) = key.split_last_chunk().unwrap();
    let at =
        |more: u64| [start, &(u64::from_be_bytes(*number) + skip + more).to_be_bytes()].concat();
    [at(0), at(width)]
}

/// The kind of range that a shape's users ask for, placed so that it has `key`.
pub fn around(shape: Shape, key: &[u8], rng: &mut Rng) -> Range {
    match shape {
        Shape::Addresses => under(&key[..20]),
        Shape::Integers => window(key, 0, 32),
        Shape::Series => window(key, 0, 1000),
        Shape::Paths => {
            let slashes = Vec::from_iter((1..key.len()).filter(|&at| key[at] == b'/'));
            under(&key[..=rng.choice(slashes).unwrap()])
        }
        _ => under(&key[..rng.usize(key.len() - 14..=key.len())]),
    }
}

/// One around a key that is drawn as the stored ones were. It may have keys.
pub fn drawn(shape: Shape, rng: &mut Rng) -> Range {
    drawn_among(shape, KEYS, rng)
}

/// As [`drawn`], where the first `keys` keys are stored.
pub fn drawn_among(shape: Shape, keys: u64, rng: &mut Rng) -> Range {
    let mut key = shape.key(rng.u64(1 << 36..1 << 37));
    if let Shape::Series = shape {
        key[8..].copy_from_slice(&shape.key(hash(rng.u64(..)) % keys)[8..]);
    }
    around(shape, &key, rng)
}

/// One that starts just after `key`. It may have other keys.
pub fn beside(shape: Shape, key: &[u8]) -> Range {
    match shape {
        Shape::Addresses => under(&under(&key[..20])[1]),
        Shape::Integers => window(key, 1, 32),
        Shape::Series => window(key, 1, 1000),
        _ => under(&under(key)[1]),
    }
}
