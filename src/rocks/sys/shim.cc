// The table shim: asks a table's filter before RocksDB touches an index or data block.
#include "shim.h"

#include <array>

#include "monitoring/perf_context_imp.h"
#include "monitoring/statistics_impl.h"
#include "policy.h"
#include "table/block_based/full_filter_block.h"
#include "table/block_based/partitioned_filter_block.h"
#include "table_file.h"
#include "table_iterator.h"
#include "versions.h"

namespace skipstone {

namespace {

// A key that the shim has let through to RocksDB's table reader.
struct Lookup {
  GetContext* context;
  GetContext::GetState before;
  Answer answer;

  Found Outcome(const Status& status) const {
    if (!status.ok()) return Found::CannotTell;
    if (context->State() != before) return Found::Yes;
    // A merge operand on top of another leaves the state as it was.
    return before == GetContext::kNotFound ? Found::No : Found::CannotTell;
  }
};

// Lets the filter inside RocksDB's table reader tell the shim what it answered.
class LookupScope {
 public:
  LookupScope(Lookup* lookups, size_t count) : lookups_(lookups), count_(count), outer_(current_) {
    current_ = this;
  }
  ~LookupScope() { current_ = outer_; }

  static Lookup* Find(const GetContext* context) {
    for (size_t i = 0; current_ && i < current_->count_; ++i) {
      if (current_->lookups_[i].context == context) return &current_->lookups_[i];
    }
    return nullptr;
  }

 private:
  static inline thread_local LookupScope* current_ = nullptr;
  Lookup* const lookups_;
  const size_t count_;
  LookupScope* const outer_;
};

// Stands where RocksDB's filter would. It serves prefixes, and filters left to the block cache.
class InnerFilter final : public FilterBlockReaderCommon<ParsedFullFilterBlock> {
 public:
  InnerFilter(const BlockBasedTable* inner, const TableHold* table,
              std::unique_ptr<FilterBlockReader> cached, bool filters_chosen,
              bool partitions_lack_prefixes)
      : FilterBlockReaderCommon(inner, {}),
        table_(table),
        cached_(std::move(cached)),
        filters_chosen_(filters_chosen),
        partitions_lack_prefixes_(partitions_lack_prefixes) {}

  // A table that a seek skips stays out of the whole scan. Users who set a filter policy chose that.
  bool RangeMayExist(const Slice* upper_bound, const Slice& key, const SliceTransform* extractor,
                     const Comparator* order, const Slice* const internal_key, bool* checked,
                     bool check_upper_bound, BlockCacheLookupContext* trace,
                     const ReadOptions& options) override {
    *checked = false;
    // A tailing iterator forgets such a table, for its later seeks too.
    if (partitions_lack_prefixes_ || options.tailing) return true;
    // A scan in total order that turns round seeks again from a neighbouring prefix.
    if (!filters_chosen_ || options.total_order_seek) {
      // An unknown seek may be part of a scan in either direction, from anywhere in bounds.
      Seek scan{.target = nullptr,
                .lower_bound = AsBytes(options.iterate_lower_bound),
                .upper_bound = AsBytes(upper_bound),
                .backward = true,
                .prefix_same_as_start = false};
      // The known one is another iterator's, if this scan runs inside a merge operator.
      if (known_seek && known_seek->lower_bound == scan.lower_bound &&
          known_seek->upper_bound == scan.upper_bound) {
        scan = *known_seek;
      }
      // RocksDB asks for the bound check where the table's extractor is not the iterator's.
      scan.prefix_same_as_start &= options.prefix_same_as_start && !check_upper_bound;
      if (!skipstone_scan_keeps_to_prefix(&scan, BytesOf(key), extractor, order)) return true;
    }
    return FilterBlockReaderCommon::RangeMayExist(upper_bound, key, extractor, order, internal_key,
                                                  checked, check_upper_bound, trace, options);
  }

  bool KeyMayMatch(const Slice& key, const Slice* internal_key, GetContext* context,
                   BlockCacheLookupContext* trace, const ReadOptions& options) override {
    if (!cached_) return true;
    Lookup* lookup = LookupScope::Find(context);
    if (!lookup || lookup->answer != Answer::Unknown) return true;
    lookup->answer = AskCached(&FilterBlockReader::KeyMayMatch, key, internal_key, context, trace,
                               options);
    return lookup->answer != Answer::Absent;
  }

  bool PrefixMayMatch(const Slice& prefix, const Slice* internal_key, GetContext* context,
                      BlockCacheLookupContext* trace, const ReadOptions& options) override {
    Lookup* lookup = context ? LookupScope::Find(context) : nullptr;
    if (lookup && lookup->answer != Answer::Unknown) return true;
    const Answer answer = cached_ ? AskCached(&FilterBlockReader::PrefixMayMatch, prefix,
                                              internal_key, context, trace, options)
                                  : AskResident(prefix, *internal_key);
    if (lookup) lookup->answer = answer;
    if (!context) skipstone_table_count_seek(table_, answer);
    return answer != Answer::Absent;
  }

  size_t ApproximateMemoryUsage() const override {
    return cached_ ? cached_->ApproximateMemoryUsage() : 0;
  }

  void EraseFromCacheBeforeDestruction(uint32_t aggressiveness) override {
    if (cached_) cached_->EraseFromCacheBeforeDestruction(aggressiveness);
  }

 private:
  Answer AskResident(const Slice& prefix, const Slice& internal_key) const {
    const Comparator* order = table()->get_rep()->internal_comparator.user_comparator();
    const Slice key = ExtractUserKeyAndStripTimestamp(internal_key, order->timestamp_size());
    const Answer answer =
        skipstone_table_probe_prefix(table_, order, BytesOf(key), BytesOf(prefix));
    if (answer == Answer::Absent) PERF_COUNTER_ADD(bloom_sst_miss_count, 1);
    if (answer == Answer::Maybe) PERF_COUNTER_ADD(bloom_sst_hit_count, 1);
    return answer;
  }

  Answer AskCached(decltype(&FilterBlockReader::KeyMayMatch) ask, const Slice& entry,
                   const Slice* internal_key, GetContext* context, BlockCacheLookupContext* trace,
                   const ReadOptions& options) const {
    if (!options.verify_checksums) {
      ReadOptions checked(options);
      checked.verify_checksums = true;
      return AskCached(ask, entry, internal_key, context, trace, checked);
    }
    CachedProbe probe{table_};
    CachedProbe* const outer = std::exchange(cached_probe, &probe);
    (cached_.get()->*ask)(entry, internal_key, context, trace, options);
    cached_probe = outer;
    if (!probe.reached_block && options.read_tier != kBlockCacheTier) {
      skipstone_table_cached_read_failed(table_);
    }
    return probe.answer;
  }

  const TableHold* const table_;
  const std::unique_ptr<FilterBlockReader> cached_;
  const bool filters_chosen_, partitions_lack_prefixes_;
};

// Every virtual of TableReader is forwarded. Leaving one out would compile, and the default
// NewRangeTombstoneIterator would revive deleted keys.
class Shim final : public ForwardingReader<Shim> {
 public:
  Shim(std::unique_ptr<TableReader> inner, const BlockBasedTable::Rep& rep, TableHold* table,
       bool watch_seeks)
      : table_(table, skipstone_table_release),
        inner_(std::move(inner)),
        order_(rep.internal_comparator.user_comparator()),
        statistics_(rep.ioptions.stats),
        level_(rep.level),
        watch_seeks_(watch_seeks) {}

  TableReader& inner() const { return *inner_; }

  Status Get(const ReadOptions& options, const Slice& key, GetContext* context,
             const SliceTransform* extractor, bool skip_filters) override {
    Lookup lookup{context, context->State(), Answer::Unknown};
    if (!skip_filters) {
      const Slice user_key = ExtractUserKeyAndStripTimestamp(key, order_->timestamp_size());
      lookup.answer = skipstone_table_probe(table_.get(), order_, BytesOf(user_key));
      if (RulesOut(lookup.answer)) return Status::OK();
    }
    const LookupScope scope(&lookup, 1);
    Status status = inner_->Get(options, key, context, extractor, skip_filters);
    Conclude(lookup, status, ExtractUserKey(key), options);
    return status;
  }

  void MultiGet(const ReadOptions& options, const MultiGetContext::Range* all,
                const SliceTransform* extractor, bool skip_filters) override {
    constexpr size_t kMost = MultiGetContext::MAX_BATCH_SIZE;
    MultiGetContext::Range range(*all, all->begin(), all->end());
    std::array<Bytes, kMost> keys;
    std::array<Answer, kMost> answers{};
    size_t count = 0;
    for (const auto& key : range) keys[count++] = BytesOf(key.ukey_without_ts);
    if (!skip_filters) {
      skipstone_table_probe_each(table_.get(), order_, keys.data(), count, answers.data());
    }

    std::array<Lookup, kMost> lookups;
    size_t asked = 0, passed = 0;
    for (auto key = range.begin(); key != range.end(); ++key) {
      const Answer answer = answers[asked++];
      if (RulesOut(answer)) {
        range.SkipKey(key);
      } else {
        lookups[passed++] = {key->get_context, key->get_context->State(), answer};
      }
    }
    if (passed == 0) return;

    const LookupScope scope(lookups.data(), passed);
    inner_->MultiGet(options, &range, extractor, skip_filters);
    const Lookup* lookup = lookups.data();
    for (const auto& key : range) Conclude(*lookup++, *key.s, key.ukey_with_ts, options);
  }

  // Having this unsupported makes RocksDB leave the filtering to MultiGet, where it is counted.
  Status MultiGetFilter(const ReadOptions&, const SliceTransform*,
                        MultiGetContext::Range*) override {
    return Status::NotSupported();
  }

  size_t ApproximateMemoryUsage() const override {
    return inner_->ApproximateMemoryUsage() + skipstone_table_uncharged_bytes(table_.get());
  }

  InternalIterator* NewIterator(const ReadOptions& options, const SliceTransform* extractor,
                                Arena* arena, bool skip_filters, TableReaderCaller caller,
                                size_t readahead, bool allow_unprepared_value) override {
    InternalIterator* iterator = inner_->NewIterator(options, extractor, arena, skip_filters, caller,
                                                     readahead, allow_unprepared_value);
    if (watch_seeks_) iterator = WatchSeeks(iterator, options, extractor, arena);
    // In a prefix seek, RocksDB takes a table that gives nothing for the end of its whole level.
    const bool total_order = !extractor || options.total_order_seek || options.auto_prefix_mode;
    // A skipped seek would go unwatched.
    const bool watched = watch_seeks_ && options.prefix_same_as_start;
    if (caller != TableReaderCaller::kUserIterator || skip_filters || !total_order || watched ||
        !sk_order_is_bytewise(order_)) {
      return iterator;
    }
    return SkipEmptyRanges(iterator, options, table_.get(), arena);
  }
  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(const ReadOptions& options) override {
    return inner_->NewRangeTombstoneIterator(options);
  }
  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(SequenceNumber sequence,
                                                              const Slice* timestamp) override {
    return inner_->NewRangeTombstoneIterator(sequence, timestamp);
  }
  uint64_t ApproximateOffsetOf(const ReadOptions& options, const Slice& key,
                               TableReaderCaller caller) override {
    return inner_->ApproximateOffsetOf(options, key, caller);
  }
  uint64_t ApproximateSize(const ReadOptions& options, const Slice& start, const Slice& end,
                           TableReaderCaller caller) override {
    return inner_->ApproximateSize(options, start, end, caller);
  }
  Status ApproximateKeyAnchors(const ReadOptions& options, std::vector<Anchor>& anchors) override {
    return inner_->ApproximateKeyAnchors(options, anchors);
  }
  void SetupForCompaction() override { inner_->SetupForCompaction(); }
  std::shared_ptr<const TableProperties> GetTableProperties() const override {
    return inner_->GetTableProperties();
  }
  void Prepare(const Slice& target) override { inner_->Prepare(target); }
  Status Prefetch(const ReadOptions& options, const Slice* begin, const Slice* end) override {
    return inner_->Prefetch(options, begin, end);
  }
  void MarkObsolete(uint32_t aggressiveness) override { inner_->MarkObsolete(aggressiveness); }

 private:
  void Conclude(const Lookup& lookup, const Status& status, const Slice& key,
                const ReadOptions& options) const {
    const Found found = lookup.Outcome(status);
    skipstone_table_count_lookup(table_.get(), lookup.answer, found);
    if (lookup.answer == Answer::Maybe && found == Found::No && order_->timestamp_size() == 0 &&
        skipstone_table_suspects(table_.get(), BytesOf(key)) && LacksEveryVersion(key, options)) {
      skipstone_table_lacks(table_.get(), BytesOf(key));
    }
  }

  // The lookup itself proves nothing: its snapshot or its transaction may have hidden the key.
  bool LacksEveryVersion(const Slice& key, const ReadOptions& users) const {
    ReadOptions options(users.io_activity);
    options.total_order_seek = true;
    options.read_tier = users.read_tier;
    options.fill_cache = false;
    options.deadline = users.deadline;
    options.io_timeout = users.io_timeout;
    options.rate_limiter_priority = users.rate_limiter_priority;
    const std::unique_ptr<InternalIterator> entry(inner_->NewIterator(
        options, nullptr, nullptr, /*skip_filters=*/true, TableReaderCaller::kUserGet));
    entry->Seek(InternalKey(key, kMaxSequenceNumber, kValueTypeForSeek).Encode());
    return entry->status().ok() && !(entry->Valid() && order_->Equal(entry->user_key(), key));
  }

  // Also keeps RocksDB's own filter statistics as its own filter would.
  bool RulesOut(Answer answer) const {
    if (answer == Answer::Maybe) PERF_COUNTER_ADD(bloom_sst_hit_count, 1);
    if (answer != Answer::Absent) return false;
    RecordTick(statistics_, BLOOM_FILTER_USEFUL);
    PERF_COUNTER_ADD(bloom_sst_miss_count, 1);
    PERF_COUNTER_BY_LEVEL_ADD(bloom_filter_useful, 1, level_);
    return true;
  }

  // Declared first, so that it outlives the InnerFilter that points to it.
  const std::unique_ptr<TableHold, void (*)(TableHold*)> table_;
  const std::unique_ptr<TableReader> inner_;
  const Comparator* const order_;
  Statistics* const statistics_;
  const int level_;
  const bool watch_seeks_;
};

// RocksDB's own reader, which loads blocks into the cache when they are first needed.
std::unique_ptr<FilterBlockReader> NewCachedFilter(BlockBasedTable* inner, const TableFile& file) {
  using FilterType = BlockBasedTable::Rep::FilterType;
  const bool partitioned = file.filter_form == FilterForm::Partitioned;
  BlockBasedTable::Rep* rep = inner->get_rep();
  rep->filter_type = partitioned ? FilterType::kPartitionedFilter : FilterType::kFullFilter;
  rep->filter_handle = file.filter_handle;
  const auto create =
      partitioned ? PartitionedFilterBlockReader::Create : FullFilterBlockReader::Create;
  BlockCacheLookupContext trace{TableReaderCaller::kPrefetch};
  return create(inner, ReadOptions(), nullptr, /*use_cache=*/true, /*prefetch=*/false,
                /*pin=*/false, &trace);
}

}  // namespace

std::unique_ptr<TableReader> NewShim(std::unique_ptr<TableReader> inner, const TableFile& file,
                                     TableHold* table, bool filters_chosen) {
  auto* block_based = static_cast<BlockBasedTable*>(inner.get());
  BlockBasedTable::Rep* rep = block_based->get_rep();
  const Placement placement = skipstone_table_placement(table);
  if (placement != Placement::Nowhere) {
    auto cached = placement == Placement::BlockCache ? NewCachedFilter(block_based, file) : nullptr;
    // Until 9.5, RocksDB could leave a prefix out of a partition that a seek for it ends up in. Tables
    // record their largest sequence number from 9.7.
    const bool lack_prefixes = file.filter_form == FilterForm::Partitioned &&
                               file.properties->key_largest_seqno == UINT64_MAX;
    rep->filter = std::make_unique<InnerFilter>(block_based, table, std::move(cached),
                                                filters_chosen, lack_prefixes);
  }
  // With the last option some tables have no shim, and a scan could begin unseen in one of those.
  const bool watch_seeks = !filters_chosen && !skipstone_table_is_gated(table) &&
                           !rep->ioptions.optimize_filters_for_hits;
  return std::make_unique<Shim>(std::move(inner), *rep, table, watch_seeks);
}

}  // namespace skipstone
