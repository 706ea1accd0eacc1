//! An open database's prefix extractor, and the prefix or the range that a seek keeps to.

use super::order::Order;
use crate::filter::range::span::{LONGEST, Span};
use crate::rocks::sys::{self, Bytes, Seek, SliceTransform, Text};

impl SliceTransform {
    /// The name that a table records.
    pub(crate) fn name(&self) -> Box<str> {
        let mut name = Text::default();
        // SAFETY: both are alive.
        unsafe { sys::sk_extractor_name(self, &mut name) };
        name.bytes().text().into()
    }

    /// `None` for a key that has no prefix.
    pub(crate) fn prefix_of<'a>(&'a self, key: &'a [u8]) -> Option<&'a [u8]> {
        let mut prefix = Bytes::of(&[]);
        // SAFETY: a prefix points into its key, or into the extractor.
        unsafe { sys::sk_extractor_prefix(self, Bytes::of(key), &mut prefix) }.then(|| prefix.get())
    }

    /// The prefix that all keys which start with `start` have. Only a built-in extractor can tell.
    pub(crate) fn prefix_of_all_under<'a>(&'a self, start: &'a [u8]) -> Option<&'a [u8]> {
        // SAFETY: both are alive.
        let settled = unsafe { sys::sk_extractor_is_settled(self, Bytes::of(start)) };
        self.prefix_of(start).filter(|_| settled)
    }
}

/// A prefix, with a key that has it. The key shows where in the order of keys the prefix lies.
#[derive(Clone, Copy)]
pub(crate) struct Located<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) prefix: &'a [u8],
}

impl<'a> Seek<'a> {
    /// All that this seek could find, in bytewise order. `None` unless a bound lies ahead of it.
    pub(crate) fn span<'s>(&'s self, room: &'s mut [u8; LONGEST]) -> Option<Span<'s>> {
        let [target, lower, upper] =
            [self.target, self.lower_bound, self.upper_bound].map(|key| key.map(|key| key.get()));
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
    pub(crate) fn prefix(
        &self,
        extractor: &'a SliceTransform,
        order: Order,
    ) -> Option<Located<'a>> {
        // With no target, RocksDB seeks the lower bound, and takes its prefix.
        match self.target.or(self.lower_bound.filter(|_| !self.backward)).map(|key| key.get()) {
            Some(key) if self.prefix_same_as_start => {
                Some(Located { key, prefix: extractor.prefix_of(key)? })
            }
            _ => self.prefix_by_bounds(extractor, order),
        }
    }

    /// The same, going by the iterator's bounds alone.
    fn prefix_by_bounds(&self, extractor: &'a SliceTransform, order: Order) -> Option<Located<'a>> {
        let (key, last) = match self.target {
            Some(target) if self.backward => (self.lower_bound?.get(), Some(target.get())),
            target => (target.or(self.lower_bound)?.get(), None),
        };
        let prefix = extractor.prefix_of_all_under(key).filter(|_| order.is_bytewise())?;
        let within = match last {
            Some(last) => last.starts_with(prefix),
            None => ends_within(prefix, self.upper_bound?.get()),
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
