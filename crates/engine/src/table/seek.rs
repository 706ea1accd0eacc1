//! The prefix or the range of keys that one seek is confined to.

use skipstone_core::filter::range::span::{LONGEST, Span};

use crate::host::{Extractor, Order};

/// A call that positions an iterator, with that iterator's bounds.
#[derive(Clone, Copy, Default)]
pub struct Seek<'a> {
    /// `None` for a seek to the first key or the last.
    pub target: Option<&'a [u8]>,
    pub lower_bound: Option<&'a [u8]>,
    pub upper_bound: Option<&'a [u8]>,
    pub backward: bool,
    pub prefix_same_as_start: bool,
}

/// A prefix, with a key that has it. The key shows where in the order of keys the prefix lies.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub key: &'a [u8],
    pub prefix: &'a [u8],
}

impl<'a> Seek<'a> {
    /// All that this seek could find, in bytewise order. `None` unless a bound lies ahead of it.
    pub fn span<'s>(&'s self, room: &'s mut [u8; LONGEST]) -> Option<Span<'s>> {
        let (target, lower, upper) = (self.target, self.lower_bound, self.upper_bound);
        if !self.backward {
            return Some(Span::before(target.max(lower).unwrap_or_default(), upper?, room));
        }
        Some(match (target, upper) {
            (_, Some(upper)) if target.is_none_or(|it| it >= upper) => {
                Span::before(lower?, upper, room)
            }
            (target, _) => Span::new(lower?, target.unwrap_or_default()),
        })
    }

    /// The one prefix that this seek's keys can have, if there is one.
    pub fn prefix(&self, extractor: &'a Extractor, order: &Order) -> Option<Located<'a>> {
        // With no target, RocksDB seeks the lower bound, and takes its prefix.
        match self.target.or(self.lower_bound.filter(|_| !self.backward)) {
            Some(key) if self.prefix_same_as_start => {
                Some(Located { key, prefix: extractor.prefix_of(key)? })
            }
            _ => self.prefix_by_bounds(extractor, order),
        }
    }

    /// The same, going by the iterator's bounds alone.
    fn prefix_by_bounds(&self, extractor: &'a Extractor, order: &Order) -> Option<Located<'a>> {
        let (key, last) = match self.target {
            Some(target) if self.backward => (self.lower_bound?, Some(target)),
            target => (target.or(self.lower_bound)?, None),
        };
        let prefix = extractor.prefix_of_all_under(key).filter(|_| order.is_bytewise())?;
        let within = match last {
            Some(last) => last.starts_with(prefix),
            None => ends_within(prefix, self.upper_bound?),
        };
        within.then_some(Located { key, prefix })
    }
}

/// Whether every key from `prefix` up to `end` starts with `prefix`, in bytewise order.
fn ends_within(prefix: &[u8], end: &[u8]) -> bool {
    let kept = prefix.iter().rposition(|&byte| byte != 0xff);
    end.starts_with(prefix)
        || kept.is_some_and(|last| end.split_last() == Some((&(prefix[last] + 1), &prefix[..last])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_past_the_next_possible_key_leaves_the_prefix() {
        for end in [&b"ac"[..], b"ab", b"ab\xff\xff"] {
            assert!(ends_within(b"ab", end), "{end:?}");
        }
        assert!(ends_within(b"a\xff", b"b"));
        // These let in `ac` and `b`.
        assert!(!ends_within(b"ab", b"ac\0") && !ends_within(b"a\xff", b"b\0"));
        assert!(!ends_within(b"\xff", b""));
    }
}
