//! The filter policy's calls from C++: building a table's filter block, and probing one in the block cache.

use std::ffi::c_void;

use skipstone_core::filter::aligned::Block;
use skipstone_core::stats::Unusable;
use skipstone_engine::build::filter_block::{FilterBlockBuilder, NewFilter};
use skipstone_engine::host::{Answer, GateDecision};
use skipstone_engine::installation::Installation;
use skipstone_engine::shim::TableShim;
use skipstone_engine::sync::catch_panic;
use skipstone_engine::table::block::FilterBlock;

use super::builder::RawNewTable;
use super::stock_filter::new_stock_reader;
use crate::ffi::Bytes;

/// Every reader takes these bytes for "maybe". A block of five bytes or fewer would say "absent".
const ALWAYS_MAYBE: &[u8] = &[0; 6];

/// The engine's builder, under a name that none of RocksDB's classes has.
struct PolicyBuilder(FilterBlockBuilder);

/// Null if the table is to have no filter, or else RocksDB's own, whose size `stock_bits` then gets.
#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_new(
    installation: &Installation,
    table: &RawNewTable<'_>,
    whole_keys: bool,
    verify: bool,
    stock_bits: &mut f64,
) -> Option<Box<PolicyBuilder>> {
    match catch_panic(NewFilter::None, || {
        NewFilter::of(installation, &table.into(), whole_keys, verify)
    }) {
        NewFilter::Ours(builder) => return Some(Box::new(PolicyBuilder(*builder))),
        NewFilter::Stock(bits) => *stock_bits = bits,
        NewFilter::None => {}
    }
    None
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add(builder: &mut PolicyBuilder, entry: Bytes<'_>) {
    builder.0.add(&entry);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_add_with_prefix(
    builder: &mut PolicyBuilder,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
) {
    builder.0.add_with_prefix(&key, &prefix);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries(builder: &PolicyBuilder) -> usize {
    builder.0.entries()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_bytes_for(builder: &PolicyBuilder, entries: usize) -> usize {
    builder.0.bytes_for(entries)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_entries_for(builder: &PolicyBuilder, bytes: usize) -> usize {
    builder.0.entries_for(bytes)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_rate_for(
    builder: &PolicyBuilder,
    entries: usize,
    bytes: usize,
) -> f64 {
    catch_panic(1.0, || builder.0.rate_for(entries, bytes))
}

/// Calls `copy` with `place` and the finished block.
#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_finish(
    builder: &mut PolicyBuilder,
    copy: extern "C" fn(*mut c_void, Bytes<'_>),
    place: *mut c_void,
) {
    let filter = catch_panic(None, || Some(builder.0.finish()));
    copy(place, Bytes::of(filter.as_ref().map_or(ALWAYS_MAYBE, |filter| filter.as_bytes())));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_verify(builder: &mut PolicyBuilder, block: Bytes<'_>) -> bool {
    catch_panic(false, || builder.0.verify(&block) || *block == *ALWAYS_MAYBE)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_builder_free(builder: Box<PolicyBuilder>) {
    catch_panic((), || drop(builder));
}

/// A block that RocksDB holds in its cache. RocksDB frees this before the block's bytes.
struct CachedBlock<'a>(Result<FilterBlock<'a>, Unusable>);

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_new(contents: Bytes<'_>) -> Box<CachedBlock<'_>> {
    let parse = || FilterBlock::parse(Block::Borrowed(contents.into_slice()), new_stock_reader);
    Box::new(CachedBlock(catch_panic(Err(Unusable::Unreadable(String::new())), parse)))
}

/// `table` is null if the block is reached through a table reader that has no shim.
#[unsafe(no_mangle)]
extern "C" fn skipstone_block_probe(
    block: &CachedBlock<'_>,
    entry: Bytes<'_>,
    table: Option<&TableShim>,
    decision: GateDecision,
) -> Answer {
    catch_panic(Answer::Unknown, || match table {
        Some(table) => table.check_cached_block(&block.0, &entry, decision),
        None => block.0.as_ref().map_or(Answer::Unknown, |block| block.ask_entry(&entry)),
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_block_free(_: Box<CachedBlock<'_>>) {}
