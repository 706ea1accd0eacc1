// The table shim: asks a table's filter before RocksDB touches an index or data block.
#include "src/table/shim.h"

#include <array>
#include <type_traits>

#include "monitoring/perf_context_imp.h"
#include "monitoring/statistics_impl.h"
#include "src/table/inner_filter.h"
#include "src/table/iterator.h"
#include "src/table/read_context.h"
#include "src/versions/forwarding.h"
#include "src/versions/vtable.h"
#include "util/defer.h"

namespace skipstone {
namespace {

using LookupScope = SaveAndRestore<std::span<Lookup>>;

Found OutcomeOf(const Lookup& lookup, const Status& status) {
  if (!status.ok()) return Found::CannotTell;
  if (lookup.context->State() != lookup.state_before) return Found::Yes;
  // A merge operand on top of another leaves the state as it was.
  return lookup.state_before == GetContext::kNotFound ? Found::No : Found::CannotTell;
}

// Every virtual of TableReader is forwarded. Leaving one out would compile, and the default
// NewRangeTombstoneIterator would revive deleted keys.
class Shim final : public ForwardingReader<Shim> {
 public:
  Shim(std::unique_ptr<TableReader> inner, const BlockBasedTable::Rep& rep, TableShim* shim)
      : shim_(shim, skipstone_shim_free),
        inner_(std::move(inner)),
        order_(rep.internal_comparator.user_comparator()),
        statistics_(rep.ioptions.stats),
        level_(rep.level) {
    UseEmptyPrepareOf(*inner_);
  }

  TableReader& inner() const { return *inner_; }

  Status Get(const ReadOptions& options, const Slice& key, GetContext* context,
             const SliceTransform* extractor, bool skip_filters) override {
    Lookup lookup{context, context->State(), Answer::Unknown};
    const Slice user_key = ExtractUserKeyAndStripTimestamp(key, order_->timestamp_size());
    if (!skip_filters) {
      // A read that may do no I/O is left in doubt by a table whose filter was not asked.
      GateState gate = read_context.gate;
      if (options.read_tier == kBlockCacheTier && gate.decision == GateDecision::ExpectHit) {
        gate.decision = GateDecision::Passed;
      }
      lookup.answer = skipstone_shim_check_key(shim_.get(), BytesOf(user_key), gate);
      if (RulesOut(lookup.answer)) return Status::OK();
      skip_filters = lookup.answer == Answer::ExpectHit;
    }
    const LookupScope scope(&read_context.lookups, {&lookup, 1});
    Status status = inner_->Get(options, key, context, extractor, skip_filters);
    // An expected hit that is found leaves nothing to record.
    if (lookup.answer == Answer::ExpectHit && OutcomeOf(lookup, status) == Found::Yes) [[likely]] return status;
    RecordLookup(lookup, status, ExtractUserKey(key), options);
    // The filter may show that the read which failed was not needed.
    if (!status.ok() && lookup.answer == Answer::ExpectHit &&
        RulesOut(skipstone_shim_check_key(shim_.get(), BytesOf(user_key), {GateDecision::Passed, nullptr}))) {
      return Status::OK();
    }
    return status;
  }

  void MultiGet(const ReadOptions& options, const MultiGetContext::Range* all,
                const SliceTransform* extractor, bool skip_filters) override {
    constexpr size_t kMost = MultiGetContext::MAX_BATCH_SIZE;
    MultiGetContext::Range range(*all, all->begin(), all->end());
    std::array<Bytes, kMost> keys;
    std::array<Answer, kMost> answers{};
    size_t count = 0;
    // A key's place is only a hint, and may be anything in a batch that the gate has not seen.
    std::array<size_t, kMost> places;
    const auto first = reinterpret_cast<uintptr_t>(read_context.batch_keys);
    for (const auto& key : range) {
      places[count] = (reinterpret_cast<uintptr_t>(key.key) - first) / sizeof(Slice);
      keys[count++] = BytesOf(key.ukey_without_ts);
    }
    if (!skip_filters) {
      skipstone_shim_check_keys(shim_.get(), keys.data(), places.data(), count, read_context.gate,
                                answers.data());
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

    const LookupScope scope(&read_context.lookups, {lookups.data(), passed});
    inner_->MultiGet(options, &range, extractor, skip_filters);
    const Lookup* lookup = lookups.data();
    for (const auto& key : range) RecordLookup(*lookup++, *key.s, key.ukey_with_ts, options);
  }

  // Having this unsupported makes RocksDB leave the filtering to MultiGet, where it is counted.
  Status MultiGetFilter(const ReadOptions&, const SliceTransform*,
                        MultiGetContext::Range*) override {
    return Status::NotSupported();
  }

  size_t ApproximateMemoryUsage() const override {
    return inner_->ApproximateMemoryUsage() + skipstone_shim_uncharged_bytes(shim_.get());
  }

  InternalIterator* NewIterator(const ReadOptions& options, const SliceTransform* extractor,
                                Arena* arena, bool skip_filters, TableReaderCaller caller,
                                size_t readahead, bool allow_unprepared_value) override {
    InternalIterator* iterator = inner_->NewIterator(options, extractor, arena, skip_filters, caller,
                                                     readahead, allow_unprepared_value);
    const TableIteratorPlan plan =
        skipstone_shim_plan_iterator(shim_.get(), ModeOf(options), extractor != nullptr);
    if (plan.watch_seeks) iterator = WatchSeeks(iterator, options, extractor, arena);
    if (plan.check_ranges && caller == TableReaderCaller::kUserIterator && !skip_filters) {
      iterator = SkipEmptyRanges(iterator, options, shim_.get(), arena);
    }
    return iterator;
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
  Status Prefetch(const ReadOptions& options, const Slice* begin, const Slice* end) override {
    return inner_->Prefetch(options, begin, end);
  }
  void MarkObsolete(uint32_t aggressiveness) override { inner_->MarkObsolete(aggressiveness); }

 private:
  // RocksDB calls `Prepare` on every table of level 0 for every lookup, and a block-based table does nothing
  // in it. The compiler skips that call if the slot holds the library's own empty function, so the shim's
  // slot is given that one. With 300 such tables, a forward would double the time of a lookup.
  void UseEmptyPrepareOf(const TableReader& block_based) {
    static_assert(std::is_same_v<decltype(&BlockBasedTable::Prepare), decltype(&TableReader::Prepare)>);
    // The shim adds no virtual function to those of TableReader.
    static const void* const* const copy = CopyWithFunction<TableReader>(
        TableOf(this), &TableReader::Prepare, TableOf(&block_based)[SlotOf(&TableReader::Prepare)]);
    SetTable(this, copy);
  }

  void RecordLookup(const Lookup& lookup, const Status& status, const Slice& key,
                const ReadOptions& options) const {
    const Found found = OutcomeOf(lookup, status);
    if (skipstone_shim_record_lookup(shim_.get(), BytesOf(key), lookup.answer, found) &&
        LacksEveryVersion(key, options)) {
      skipstone_shim_remember_absent(shim_.get(), BytesOf(key));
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

  // Also counts the answer in RocksDB's statistics, as its own filter would.
  bool RulesOut(Answer answer) const {
    if (answer == Answer::Maybe) PERF_COUNTER_ADD(bloom_sst_hit_count, 1);
    if (answer != Answer::Absent) return false;
    RecordTick(statistics_, BLOOM_FILTER_USEFUL);
    PERF_COUNTER_ADD(bloom_sst_miss_count, 1);
    PERF_COUNTER_BY_LEVEL_ADD(bloom_filter_useful, 1, level_);
    return true;
  }

  // Declared first, so that it outlives the InnerFilter that points to it.
  const std::unique_ptr<TableShim, void (*)(TableShim*)> shim_;
  const std::unique_ptr<TableReader> inner_;
  const Comparator* const order_;
  Statistics* const statistics_;
  const int level_;
};

}  // namespace

void AddShim(const Installation* installation, const TableSource& source,
             const ReadOptions& read_options, const TableReaderOptions& options, bool prefetch,
             std::unique_ptr<TableReader>* table) {
  auto* block_based = static_cast<BlockBasedTable*>(table->get());
  const BlockBasedTable::Rep& rep = *block_based->get_rep();
  // RocksDB 10 opens a table whose properties cannot be read.
  if (!rep.table_properties) return;
  TableFile file(source);
  const Status located = file.Borrow(rep, read_options.verify_checksums);
  const std::string failure = located.ok() ? "" : located.ToString();
  const Comparator* comparator = options.internal_comparator.user_comparator();
  const OpenedTable opened{.path = BytesOf(rep.file->file_name()),
                           .number = options.cur_file_num,
                           .family_id = reinterpret_cast<uintptr_t>(&options.ioptions),
                           .level = options.level,
                           .file = &file,
                           .order = OrderOf(comparator),
                           .extractor = IfSet(rep.table_prefix_extractor),
                           .failure = BytesOf(failure),
                           .comparator_may_alias = !AliasingName(comparator).empty(),
                           .has_timestamps = comparator->timestamp_size() > 0,
                           .whole_key_filtering = rep.whole_key_filtering,
                           .pins_filter = WouldPinFilter(rep, file, options)};
  if (TableShim* shim = skipstone_shim_new(installation, &opened, new TableSource(source))) {
    AddInnerFilter(block_based, file, shim, prefetch || options.level == 0);
    *table = std::make_unique<Shim>(std::move(*table), rep, shim);
  }
}

}  // namespace skipstone
