//! Reads eight bytes of a key as an integer, such that integers compare as the bytes do.

/// The eight bytes of `key` from `at`, with zeros past its end.
#[inline(always)]
pub fn word_at(key: &[u8], at: usize) -> u64 {
    if let Some(eight) = key.get(at..).and_then(<[u8]>::first_chunk) {
        u64::from_be_bytes(*eight)
    } else if let Some(last) = key.last_chunk() {
        u64::from_be_bytes(*last).unbounded_shl(8 * (at + 8 - key.len()).min(8) as u32)
    } else {
        short_word(key.get(at..).unwrap_or_default())
    }
}

#[inline(never)]
fn short_word(bytes: &[u8]) -> u64 {
    (0..).zip(bytes).fold(0, |word, (place, &byte)| word | u64::from(byte) << (56 - 8 * place))
}
