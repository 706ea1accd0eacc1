//! The filter policy's calls from C++: building a table's block, and probing one in the block cache.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use super::ffi::{Bytes, shield};
use super::filter_block::{Answer, FilterBlock};
use super::registry::{Registry, TableRef};
use super::shim::audited;
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;
use crate::format::trailer::TRAILER_LEN;
use crate::stats::Unusable;

/// Mirrors `BuildContext` in policy.cc.
#[repr(C)]
struct BuildContext {
    whole_keys: bool,
}

/// Serves one table. With partitioned filters it is finished once for each partition.
struct TableBuilder {
    filter: FilterBuilder,
    layout: Layout,
    bits_per_key: f64,
    whole_keys: bool,
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_new(
    registry: &Registry,
    context: &BuildContext,
) -> Option<Box<TableBuilder>> {
    registry.in_use.store(true, Ordering::Relaxed);
    let (layout, bits_per_key) = (registry.config.layout(), registry.config.bits_per_key());
    let filter = FilterBuilder::sized(layout, bits_per_key);
    Some(Box::new(TableBuilder { filter, layout, bits_per_key, whole_keys: context.whole_keys }))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add(builder: &mut TableBuilder, entry: Bytes<'_>) {
    if builder.whole_keys {
        builder.filter.add(entry.get())
    } else {
        builder.filter.add_prefix(entry.get())
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add_with_prefix(
    builder: &mut TableBuilder,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
) {
    builder.filter.add_prefix(prefix.get());
    builder.filter.add(key.get());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries(builder: &TableBuilder) -> usize {
    builder.filter.entries()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_bytes_for(builder: &TableBuilder, entries: usize) -> usize {
    ((entries as f64 * builder.bits_per_key / 8.0) as usize).saturating_add(TRAILER_LEN)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries_for(builder: &TableBuilder, bytes: usize) -> usize {
    // Whole cache lines, so that rounding up does not push a partition past its size.
    ((bytes.saturating_sub(TRAILER_LEN) / 64) as f64 * 512.0 / builder.bits_per_key) as usize
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_rate_for(
    builder: &TableBuilder,
    entries: usize,
    bytes: usize,
) -> f64 {
    let bits_per_key = bytes.saturating_sub(TRAILER_LEN) as f64 * 8.0 / entries.max(1) as f64;
    shield(1.0, || {
        builder.layout.rate_for_bits(
            bits_per_key.clamp(Layout::MIN_BITS_PER_KEY, builder.layout.max_bits_per_key()),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_finish(
    builder: &mut TableBuilder,
    keep: extern "C" fn(*mut c_void, Bytes<'_>),
    place: *mut c_void,
) {
    // Every reader takes these bytes for "maybe". A block of five bytes or fewer would say "absent".
    const ALWAYS_MAYBE: &[u8] = &[0; 6];
    let filter = shield(None, || Some(builder.filter.finish()));
    keep(place, Bytes::of(filter.as_ref().map_or(ALWAYS_MAYBE, |filter| filter.as_bytes())));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_free(_: Box<TableBuilder>) {}

/// A block that RocksDB holds in its cache, and frees only after this.
struct CachedBlock<'a>(Result<FilterBlock<'a>, Unusable>);

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_new(contents: Bytes<'_>) -> Box<CachedBlock<'_>> {
    Box::new(CachedBlock(shield(Err(Unusable::Unreadable(String::new())), || {
        FilterBlock::parse(contents.get())
    })))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_probe(
    block: &CachedBlock<'_>,
    entry: Bytes<'_>,
    table: Option<&TableRef>,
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
