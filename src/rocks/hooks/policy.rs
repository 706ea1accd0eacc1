//! The filter policy's calls from C++: building a table's block, and probing one in the block cache.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::budget::tree::{Grant, Job};
use crate::config::Policy;
use crate::filter::aligned::Block;
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;
use crate::format::trailer::TRAILER_LEN;
use crate::rocks::hooks::shim::audited;
use crate::rocks::sst::block::{Answer, FilterBlock};
use crate::rocks::sys::{Bytes, shield};
use crate::rocks::tables::catalog::{Registry, TableRef};
use crate::stats::Unusable;

/// Mirrors `BuildContext` in policy.cc.
#[repr(C)]
struct BuildContext<'a> {
    family: Bytes<'a>,
    /// Negative outside a database.
    level: c_int,
    flush: bool,
    bottommost: bool,
    whole_keys: bool,
}

/// Serves one table. With partitioned filters it is finished once for each partition.
struct TableBuilder {
    filter: FilterBuilder,
    layout: Layout,
    bits_per_key: f64,
    whole_keys: bool,
    auto: Option<Auto>,
}

/// Sizes a table's blocks by its place in the tree.
struct Auto {
    registry: Arc<Registry>,
    family: String,
    job: Job,
    /// Made at the first block, when the table's size is known or can best be guessed.
    grant: Option<Grant>,
    keys: usize,
}

impl Auto {
    fn size_block(&mut self, average: f64, keys: usize) -> (Layout, f64) {
        let grant = self.grant.get_or_insert_with(|| {
            let tree = self.registry.trees().remove(&self.family).unwrap_or_default();
            tree.grant(average, self.job, keys as f64)
        });
        self.keys += keys;
        if matches!(self.job, Job::Flush) {
            self.registry.note_flush(self.family.clone(), self.keys as f64);
        }
        (grant.layout, grant.spend(keys))
    }
}

/// Null if the table is to have no filter.
///
/// # Safety
/// `registry` must come from `Arc::into_raw`, and still be held.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_builder_new(
    registry: *const Registry,
    context: &BuildContext<'_>,
) -> Option<Box<TableBuilder>> {
    // SAFETY: the caller vouches for the pointer, and its reference is not dropped.
    let registry = ManuallyDrop::new(unsafe { Arc::from_raw(registry) });
    registry.in_use.store(true, Ordering::Relaxed);
    let level = u32::try_from(context.level).ok();
    let (layout, bits_per_key) = registry.config.sizing_at(level)?;
    let job = match level {
        _ if context.flush => Job::Flush,
        Some(level) if !context.bottommost => Job::CompactionTo(level),
        _ => Job::Last,
    };
    let auto = (registry.config.policy == Policy::Auto).then(|| {
        let (registry, family) = (Arc::clone(&registry), context.family.text());
        Auto { registry, family, job, grant: None, keys: 0 }
    });
    let (filter, whole_keys) = (FilterBuilder::sized(layout, bits_per_key), context.whole_keys);
    Some(Box::new(TableBuilder { filter, layout, bits_per_key, whole_keys, auto }))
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
    let filter = shield(None, || {
        if let Some(auto) = &mut builder.auto {
            builder.filter.resize(auto.size_block(builder.bits_per_key, builder.filter.entries()));
        }
        Some(builder.filter.finish())
    });
    keep(place, Bytes::of(filter.as_ref().map_or(ALWAYS_MAYBE, |filter| filter.as_bytes())));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_free(builder: Box<TableBuilder>) {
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
