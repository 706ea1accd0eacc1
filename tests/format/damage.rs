//! Blocks that must not be trusted.

use skipstone::{Filter, FormatError};

use crate::second_reader::Block;
use crate::{LAYOUTS, filter_of, key, resealed};

fn blocks() -> impl Iterator<Item = Vec<u8>> {
    LAYOUTS.iter().map(|layout| filter_of(&format!("{layout}:10"), 200).as_bytes().to_vec())
}

fn rejection(bytes: &[u8]) -> FormatError {
    assert!(Block::read(bytes).is_none());
    Filter::parse(bytes).unwrap_err()
}

#[test]
fn every_flipped_bit_is_rejected() {
    for block in blocks() {
        for bit in 0..block.len() * 8 {
            let mut damaged = block.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let in_signature = bit / 8 >= block.len() - 5;
            let cause = if in_signature { FormatError::NotAFilter } else { FormatError::Checksum };
            assert_eq!(rejection(&damaged), cause);
        }
    }
}

#[test]
fn every_truncation_is_rejected() {
    for block in blocks() {
        for cut in 1..=block.len() {
            rejection(&block[..block.len() - cut]);
            rejection(&block[cut..]);
        }
    }
}

#[test]
fn what_a_newer_release_wrote_is_named_and_not_used() {
    let fields = [
        (31, "version"),
        (30, "layout"),
        (29, "hash"),
        (28, "flag"),
        (25, "hash seed"),
        (23, "layout parameter"),
    ];
    for block in blocks() {
        for (offset, name) in fields {
            let newer = resealed(&block, |descriptor| descriptor[offset] = 0x40);
            let error = rejection(&newer);
            assert!(
                matches!(error, FormatError::Unknown { field, .. } if field == name),
                "{error}"
            );
        }
    }
}

#[test]
fn the_key_count_is_not_trusted_against_the_payload() {
    for block in blocks() {
        for count in [0, u64::MAX] {
            let lying =
                resealed(&block, |fields| fields[8..16].copy_from_slice(&count.to_le_bytes()));
            let filter = Filter::parse(&lying).unwrap();
            assert!((0..200).all(|index| filter.may_contain(key(index))));
            assert!((0.0..=1.0).contains(&filter.expected_fp_rate()));
        }
    }
}

#[test]
fn a_trailer_alone_cannot_declare_a_payload() {
    for block in blocks() {
        for size in [0, 1, (1 << 26) - 1, u32::MAX] {
            let trailer = resealed(&block[block.len() - 41..], |fields| {
                fields[16..20].copy_from_slice(&size.to_le_bytes());
            });
            assert_eq!(rejection(&trailer), FormatError::Malformed);
        }
    }
}

#[test]
fn the_two_readers_accept_the_same_descriptors() {
    let mut rng = fastrand::Rng::with_seed(5);
    for block in blocks() {
        let mut accepted = 0;
        for _ in 0..3000 {
            let byte = rng.u8(..) >> rng.u32(0..8);
            let changed = resealed(&block, |fields| fields[rng.usize(0..32)] = byte);
            let (ours, second) = (Filter::parse(&changed).ok(), Block::read(&changed));
            assert_eq!(ours.is_some(), second.is_some());
            let Some((ours, second)) = ours.zip(second) else { continue };
            accepted += 1;
            for key in (190..210).map(key) {
                assert_eq!(ours.may_contain(&key), second.may_hold_key(key.as_bytes()));
            }
        }
        assert!(accepted > 1000);
    }
}
