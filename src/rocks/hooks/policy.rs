//! The filter policy's calls from C++: building a table's block, and probing one in the block cache.

use std::ffi::c_void;

use super::shim::audited;
use super::sizing::{BuildContext, Sizing};
use crate::config::Policy;
use crate::filter::aligned::Block;
use crate::filter::hash::KeyHash;
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;
use crate::format::filter::Filter;
use crate::format::trailer::TRAILER_LEN;
use crate::rocks::installation::Installation;
use crate::rocks::sst::block::FilterBlock;
use crate::rocks::sys::{Answer, Bytes, shield};
use crate::rocks::tables::catalog::TableHold;
use crate::stats::Unusable;

/// Every reader takes these bytes for "maybe". A block of five bytes or fewer would say "absent".
const ALWAYS_MAYBE: &[u8] = &[0; 6];

/// Serves one table. With partitioned filters it is finished once for each partition.
struct PolicyBuilder {
    filter: FilterBuilder,
    sizing: Sizing,
    whole_keys: bool,
    /// If the block is to be verified: a second copy of what went into it.
    witnesses: Option<Vec<KeyHash>>,
}

impl PolicyBuilder {
    #[inline]
    fn add(&mut self, entry: Bytes<'_>, is_prefix: bool) {
        if is_prefix {
            self.filter.add_prefix(entry)
        } else {
            self.filter.add(entry)
        }
        if let Some(witnesses) = &mut self.witnesses {
            witnesses.push(KeyHash::of(entry));
        }
    }
}

/// Null if the table is to have no filter, or else RocksDB's own, whose size `stock_bits` then gets.
#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_new(
    installation: &Installation,
    context: &BuildContext<'_>,
    stock_bits: &mut f64,
) -> Option<Box<PolicyBuilder>> {
    shield(None, || {
        let catalog = installation.take_into_use();
        let family = context.family.text();
        let config = catalog.config.of(&family);
        if !catalog.gated && !catalog.config.families.is_empty() {
            catalog.note_replaced(Some(&family), context.replaced_bits_per_key);
        }
        if config.policy == Policy::Stock || config.keeps_stock {
            *stock_bits = config.bits_per_key();
            return None;
        }
        let sizing = Sizing::of(catalog, context)?;
        let (filter, witnesses) = (sizing.builder(), context.verify.then(Vec::new));
        Some(Box::new(PolicyBuilder { filter, sizing, whole_keys: context.whole_keys, witnesses }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add(builder: &mut PolicyBuilder, entry: Bytes<'_>) {
    builder.add(entry, !builder.whole_keys);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add_with_prefix(
    builder: &mut PolicyBuilder,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
) {
    builder.add(prefix, true);
    builder.add(key, false);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries(builder: &PolicyBuilder) -> usize {
    builder.filter.entries()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_bytes_for(builder: &PolicyBuilder, entries: usize) -> usize {
    ((entries as f64 * builder.sizing.bits_per_key / 8.0) as usize).saturating_add(TRAILER_LEN)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries_for(builder: &PolicyBuilder, bytes: usize) -> usize {
    // Whole cache lines, so that rounding up does not push a partition past its size.
    ((bytes.saturating_sub(TRAILER_LEN) / 64) as f64 * 512.0 / builder.sizing.bits_per_key) as usize
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_rate_for(
    builder: &PolicyBuilder,
    entries: usize,
    bytes: usize,
) -> f64 {
    let bits_per_key = bytes.saturating_sub(TRAILER_LEN) as f64 * 8.0 / entries.max(1) as f64;
    shield(1.0, || {
        builder.sizing.layout.rate_for_bits(
            bits_per_key.clamp(Layout::MIN_BITS_PER_KEY, builder.sizing.layout.max_bits_per_key()),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_finish(
    builder: &mut PolicyBuilder,
    keep: extern "C" fn(*mut c_void, Bytes<'_>),
    place: *mut c_void,
) {
    let filter = shield(None, || {
        builder.sizing.fit(&mut builder.filter);
        Some(builder.filter.finish())
    });
    keep(place, Bytes::of(filter.as_ref().map_or(ALWAYS_MAYBE, |filter| filter.as_bytes())));
}

/// False if the block that was just finished would hide something that went into it.
#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_verify(builder: &mut PolicyBuilder, block: Bytes<'_>) -> bool {
    let Some(witnesses) = builder.witnesses.as_mut().map(std::mem::take) else { return true };
    let holds_all =
        |filter: Filter<'_>| witnesses.iter().all(|&hash| filter.may_contain_entry(hash));
    shield(false, || block.get() == ALWAYS_MAYBE || Filter::parse(block.get()).is_ok_and(holds_all))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_free(builder: Box<PolicyBuilder>) {
    shield((), || drop(builder));
}

/// A block that RocksDB holds in its cache, and frees only after this.
struct CachedBlock<'a>(Result<FilterBlock<'a>, Unusable>);

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_new(contents: Bytes<'_>) -> Box<CachedBlock<'_>> {
    Box::new(CachedBlock(shield(Err(Unusable::Unreadable(String::new())), || {
        FilterBlock::parse(Block::Borrowed(contents.get()))
    })))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_probe(
    block: &CachedBlock<'_>,
    entry: Bytes<'_>,
    table: Option<&TableHold>,
) -> Answer {
    shield(Answer::Unknown, || match (&block.0, table) {
        (Ok(_), Some(table)) if table.is_distrusted() => Answer::Unknown,
        (Ok(block), _) => audited(block.ask_entry(entry.get())),
        (Err(reason), table) => {
            table.inspect(|table| table.report(reason.clone()));
            Answer::Unknown
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_free(_: Box<CachedBlock<'_>>) {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[test]
    fn verification_catches_a_block_that_lost_a_key_or_a_bit() {
        extern "C" fn keep(place: *mut c_void, block: Bytes<'_>) {
            // SAFETY: `place` is the vector below.
            unsafe { *place.cast::<Vec<u8>>() = block.get().to_vec() };
        }
        let installation = Installation::ungated(&Config::default());
        let verifies = |whole_keys: bool, harm: fn(&mut PolicyBuilder), flip: u8| {
            let family = Bytes::of(b"default");
            let context = BuildContext {
                family,
                replaced_bits_per_key: 0.0,
                level: 0,
                flush: true,
                bottommost: false,
                whole_keys,
                verify: true,
            };
            let mut builder = skipstone_builder_new(&installation, &context, &mut 0.0).unwrap();
            for key in 0..1000u32 {
                skipstone_builder_add(&mut builder, Bytes::of(&key.to_le_bytes()));
                if key == 500 {
                    harm(&mut builder);
                }
            }
            let mut block = Vec::<u8>::new();
            skipstone_builder_finish(&mut builder, keep, (&raw mut block).cast());
            block[0] ^= flip;
            skipstone_builder_verify(&mut builder, Bytes::of(&block))
        };
        for whole_keys in [true, false] {
            assert!(verifies(whole_keys, |_| {}, 0));
            assert!(!verifies(whole_keys, |_| {}, 1));
            assert!(!verifies(whole_keys, |builder| drop(builder.filter.finish()), 0));
        }
    }
}
