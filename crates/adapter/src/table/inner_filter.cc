// The filter reader inside RocksDB's table reader, where RocksDB's own would be. It serves what the shim
// cannot from outside: prefixes, and filters that are left to the block cache.
#include "src/table/inner_filter.h"

#include <atomic>
#include <limits>

#include "monitoring/perf_context_imp.h"
#include "src/table/iterator.h"
#include "src/table/read_context.h"
#include "src/versions/differences.h"
#include "table/block_based/full_filter_block.h"
#include "table/block_based/partitioned_filter_block.h"
#include "util/defer.h"

namespace skipstone {
namespace {

// Null if the lookup did not come through the shim.
Lookup* FindLookup(const GetContext* context) {
  const auto found = std::ranges::find(read_context.lookups, context, &Lookup::context);
  return found == read_context.lookups.end() ? nullptr : &*found;
}

class InnerFilter final : public FilterBlockReaderCommon<ParsedFullFilterBlock> {
 public:
  InnerFilter(const BlockBasedTable* table, const TableShim* shim,
              std::unique_ptr<FilterBlockReader> cached, bool prefetched)
      : FilterBlockReaderCommon(table, {}),
        shim_(shim),
        cached_(std::move(cached)),
        used_cache_(cached_ && prefetched) {}

  bool RangeMayExist(const Slice* upper_bound, const Slice& key, const SliceTransform* extractor,
                     const Comparator* order, const Slice* const internal_key, bool* checked,
                     bool check_upper_bound, BlockCacheLookupContext* trace,
                     const ReadOptions& options) override {
    // An unknown seek may be part of a scan in either direction, from anywhere within the bounds.
    RawSeek scan{.target = nullptr,
                 .lower_bound = AsBytes(options.iterate_lower_bound),
                 .upper_bound = AsBytes(upper_bound),
                 .backward = true,
                 .prefix_same_as_start = false};
    // The context's seek is another iterator's if this scan runs inside a merge operator.
    const RawSeek* known = read_context.seek;
    if (known && known->lower_bound == scan.lower_bound && known->upper_bound == scan.upper_bound) {
      scan = *known;
    }
    // RocksDB asks for the bound check where the table's extractor is not its Version's.
    scan.prefix_same_as_start &= options.prefix_same_as_start && !check_upper_bound && kVersionHasLatestExtractor;
    *checked = false;
    if (!skipstone_shim_may_filter_seek(shim_, BytesOf(key), &scan, ModeOf(options))) return true;
    return FilterBlockReaderCommon::RangeMayExist(upper_bound, key, extractor, order, internal_key,
                                                  checked, check_upper_bound, trace, options);
  }

  bool KeyMayMatch(const Slice& key, const Slice* internal_key, GetContext* context,
                   BlockCacheLookupContext* trace, const ReadOptions& options) override {
    Lookup* lookup = cached_ ? FindLookup(context) : nullptr;
    if (!lookup) return true;
    if (lookup->answer != Answer::Unknown) {
      EraseCachedBlocks();
      return true;
    }
    lookup->answer = AskCached(&FilterBlockReader::KeyMayMatch, key, internal_key, context, trace,
                               options);
    return lookup->answer != Answer::Absent;
  }

  // A seek has no `context`.
  bool PrefixMayMatch(const Slice& prefix, const Slice* internal_key, GetContext* context,
                      BlockCacheLookupContext* trace, const ReadOptions& options) override {
    Lookup* lookup = context ? FindLookup(context) : nullptr;
    if (lookup && lookup->answer != Answer::Unknown) {
      EraseCachedBlocks();
      return true;
    }
    Answer answer = AskResident(prefix, *internal_key);
    if (answer != Answer::Unknown) {
      EraseCachedBlocks();
    } else if (cached_) {
      answer = AskCached(&FilterBlockReader::PrefixMayMatch, prefix, internal_key, context, trace,
                         options);
    }
    if (lookup) lookup->answer = answer;
    if (!context) skipstone_shim_record_seek(shim_, answer);
    return answer != Answer::Absent;
  }

  size_t ApproximateMemoryUsage() const override {
    return cached_ ? cached_->ApproximateMemoryUsage() : 0;
  }

  void EraseFromCacheBeforeDestruction(uint32_t aggressiveness) override {
    if (cached_) cached_->EraseFromCacheBeforeDestruction(aggressiveness);
  }

 private:
  // Called when the filter in memory has answered. Its blocks in the cache are then a second copy, and
  // their high priority could keep them there for long. `cached_` pins nothing, so erasing them changes
  // nothing in it, and other threads may be using it.
  void EraseCachedBlocks() const {
    if (used_cache_.load(std::memory_order_relaxed) && used_cache_.exchange(false)) {
      cached_->EraseFromCacheBeforeDestruction(std::numeric_limits<uint32_t>::max());
    }
  }

  Answer AskResident(const Slice& prefix, const Slice& internal_key) const {
    const Comparator* order = table()->get_rep()->internal_comparator.user_comparator();
    const Slice key = ExtractUserKeyAndStripTimestamp(internal_key, order->timestamp_size());
    const Answer answer =
        skipstone_shim_check_prefix(shim_, BytesOf(key), BytesOf(prefix), read_context.gate.decision);
    if (answer == Answer::Absent) PERF_COUNTER_ADD(bloom_sst_miss_count, 1);
    if (answer == Answer::Maybe) PERF_COUNTER_ADD(bloom_sst_hit_count, 1);
    return answer;
  }

  // A filter block is always checksummed, whatever the user's options say.
  Answer AskCached(decltype(&FilterBlockReader::KeyMayMatch) ask, const Slice& entry,
                   const Slice* internal_key, GetContext* context, BlockCacheLookupContext* trace,
                   const ReadOptions& options) const {
    if (!options.verify_checksums) {
      ReadOptions checked(options);
      checked.verify_checksums = true;
      return AskCached(ask, entry, internal_key, context, trace, checked);
    }
    if (!used_cache_.load(std::memory_order_relaxed)) used_cache_ = true;
    CachedProbe probe{shim_};
    const SaveAndRestore<CachedProbe*> scope(&read_context.cached_probe, &probe);
    (cached_.get()->*ask)(entry, internal_key, context, trace, options);
    if (!probe.reached_block && options.read_tier != kBlockCacheTier) {
      skipstone_shim_record_cache_failure(shim_);
    } else if (!probe.reached_block && context) {
      skipstone_shim_record_uncached_filter(shim_);
    }
    return probe.answer;
  }

  const TableShim* const shim_;
  // RocksDB's own filter reader, if the block cache serves the filter whenever it is not in memory.
  const std::unique_ptr<FilterBlockReader> cached_;
  // Whether `cached_` has loaded anything since its blocks were last erased.
  mutable std::atomic<bool> used_cache_;
};

// RocksDB's own reader, which loads blocks into the cache now if `prefetch`, or else when they are needed.
std::unique_ptr<FilterBlockReader> NewCachedFilter(BlockBasedTable* inner, const TableFile& file,
                                                   bool prefetch) {
  using FilterType = BlockBasedTable::Rep::FilterType;
  const bool partitioned = file.filter_form == FilterForm::Partitioned;
  BlockBasedTable::Rep* rep = inner->get_rep();
  rep->filter_type = partitioned ? FilterType::kPartitionedFilter : FilterType::kFullFilter;
  rep->filter_handle = file.filter_handle;
  const auto create =
      partitioned ? PartitionedFilterBlockReader::Create : FullFilterBlockReader::Create;
  BlockCacheLookupContext trace{TableReaderCaller::kPrefetch};
  auto reader = create(inner, ReadOptions(), nullptr, /*use_cache=*/true, prefetch, /*pin=*/false,
                       &trace);
  // If the blocks cannot be read now, the first lookup tries again and reports the failure.
  if (!reader && prefetch) return NewCachedFilter(inner, file, false);
  if (prefetch) reader->CacheDependencies(ReadOptions(), /*pin=*/false, nullptr).PermitUncheckedError();
  return reader;
}

}  // namespace

bool WouldPinFilter(const BlockBasedTable::Rep& rep, const TableFile& file,
                    const TableReaderOptions& options) {
  const MetadataCacheOptions& tiers = rep.table_options.metadata_cache_options;
  const PinningTier tier = file.filter_form == FilterForm::Partitioned ? tiers.partition_pinning
                                                                       : tiers.unpartitioned_pinning;
  const bool pins_flushed = tier == PinningTier::kFallback
                                ? rep.table_options.pin_l0_filter_and_index_blocks_in_cache
                                : tier == PinningTier::kFlushedAndSimilar;
  const bool flushed = options.level == 0 && rep.file_size <= options.max_file_size_for_l0_meta_pin;
  return tier == PinningTier::kAll || (pins_flushed && flushed);
}

void AddInnerFilter(BlockBasedTable* table, const TableFile& file, const TableShim* shim,
                    bool prefetch) {
  const Placement placement = skipstone_shim_placement(shim);
  if (placement == Placement::Nowhere) return;
  prefetch = prefetch && !skipstone_shim_has_filter_in_memory(shim);
  auto cached = placement == Placement::BlockCache ? NewCachedFilter(table, file, prefetch) : nullptr;
  table->get_rep()->filter = std::make_unique<InnerFilter>(table, shim, std::move(cached), prefetch);
}

}  // namespace skipstone
