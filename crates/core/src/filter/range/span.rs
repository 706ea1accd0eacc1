//! A span: the range of keys that a range filter is asked about.

use std::cmp::Ordering;

/// Keys and bounds are cut to this length, which keeps their order.
pub const LONGEST: usize = 255;

/// The keys from `first` up to all that start with `last`. An empty end leaves that side open, and a
/// prefix is both ends.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub first: &'a [u8],
    pub last: &'a [u8],
}

pub(super) fn cut(key: &[u8]) -> &[u8] {
    &key[..key.len().min(LONGEST)]
}

impl<'a> Span<'a> {
    pub fn new(first: &'a [u8], last: &'a [u8]) -> Self {
        Self { first: cut(first), last: cut(last) }
    }

    /// A span that includes all of `[from, to)`. It also includes the keys that start with `to`, if
    /// `to` is longer than [`LONGEST`] or ends in a zero byte. `room` is a buffer for the span's
    /// end.
    pub fn before(from: &'a [u8], to: &[u8], room: &'a mut [u8; LONGEST]) -> Self {
        let last = &mut room[..to.len().min(LONGEST)];
        last.copy_from_slice(cut(to));
        if let Some(byte) = last.last_mut().filter(|_| to.len() <= LONGEST) {
            *byte = byte.saturating_sub(1);
        }
        Self::new(from, last)
    }

    /// Whether the span does not end before `key`.
    #[inline]
    pub fn reaches(self, key: &[u8]) -> bool {
        key[..key.len().min(self.last.len())] <= *self.last
    }

    /// The part of this span that starts with `prefix`, with the prefix removed. `None` if there is
    /// no such part.
    #[inline]
    pub(super) fn after(self, prefix: &[u8]) -> Option<Self> {
        let rest = |end: &'a [u8], open_if: Ordering| {
            let (start, rest) = end.split_at(end.len().min(prefix.len()));
            match start.cmp(&prefix[..start.len()]) {
                Ordering::Equal => Some(rest),
                ordering => (ordering == open_if).then_some(&[][..]),
            }
        };
        Some(Self {
            first: rest(self.first, Ordering::Less)?,
            last: rest(self.last, Ordering::Greater)?,
        })
    }
}
