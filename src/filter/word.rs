//! Keys as numbers, in bytewise order.

/// The eight bytes of `key` from `at`, with zeros past its end.
#[inline(always)]
pub(crate) fn word_at(key: &[u8], at: usize) -> u64 {
    let rest = key.get(at..).unwrap_or_default();
    if let Some(eight) = rest.first_chunk() {
        u64::from_be_bytes(*eight)
    } else if let Some(last) = key.last_chunk() {
        u64::from_be_bytes(*last).unbounded_shl(8 * (8 - rest.len() as u32))
    } else {
        (0..).zip(rest).fold(0, |word, (place, &byte)| word | u64::from(byte) << (56 - 8 * place))
    }
}
