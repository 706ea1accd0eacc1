//! The question that a range filter answers.

use std::cmp::Ordering;

/// Keys and bounds are cut to this length, which keeps their order.
pub(crate) const LONGEST: usize = 255;

/// The keys from `first` up to all that start with `last`. An empty end leaves that side open, and a
/// prefix is both ends.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(crate) first: &'a [u8],
    pub(crate) last: &'a [u8],
}

pub(super) fn cut(key: &[u8]) -> &[u8] {
    &key[..key.len().min(LONGEST)]
}

impl<'a> Span<'a> {
    pub(crate) fn new(first: &'a [u8], last: &'a [u8]) -> Self {
        Self { first: cut(first), last: cut(last) }
    }

    /// Has all of `[from, to)`, and also the keys that start with `to` if that is long or ends in zero.
    pub(crate) fn before(from: &'a [u8], to: &[u8], room: &'a mut [u8; LONGEST]) -> Self {
        let last = &mut room[..to.len().min(LONGEST)];
        last.copy_from_slice(cut(to));
        if let Some(byte) = last.last_mut().filter(|_| to.len() <= LONGEST) {
            *byte = byte.saturating_sub(1);
        }
        Self::new(from, last)
    }

    /// Whether the span does not end before `key`.
    #[inline]
    pub(crate) fn reaches(self, key: &[u8]) -> bool {
        key[..key.len().min(self.last.len())] <= *self.last
    }

    /// What may follow `prefix` in a key of this span. `None` if no key of it starts so.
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
