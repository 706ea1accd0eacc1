// A skip-list memtable that records each key in a filter as it stores it. Every point write
// comes through here, log replay included.
#include "src/db/memtable.h"

#include "db/dbformat.h"
#include "db/memtable.h"
#include "src/db/entry_order.h"
#include "src/options/options.h"
#include "src/table/read_context.h"
#include "memory/concurrent_arena.h"
#include "rocksdb/advanced_cache.h"
#include "rocksdb/convenience.h"
#include "rocksdb/memtablerep.h"
#include "util/coding.h"
#include "src/versions/differences.h"
#include "src/versions/forwarding.h"

namespace skipstone {

namespace {

// Every virtual of MemTableRep is forwarded.
class FilteredRep final : public ForwardingRep<FilteredRep> {
 public:
  FilteredRep(Allocator* allocator, MemTableRep* inner, MemtableKeys* keys, size_t write_buffer_size,
              WriteBufferManager* manager, SharedInstallation installation)
      : ForwardingRep(allocator),
        inner_(inner),
        write_buffer_size_(write_buffer_size),
        keys_(keys),
        installation_(std::move(installation)),
        writable_(skipstone_is_writable(installation_.get())) {
    // The filter is not in the memtable's arena, since the gate's readers may hold it for longer.
    if (manager && (manager->enabled() || manager->cost_to_cache())) {
      tracker_.reset(NewAllocTracker(manager));
    }
    Charge(skipstone_memtable_bytes(keys_));
  }
  ~FilteredRep() override { skipstone_memtable_free(keys_); }

  MemTableRep& inner() const { return *inner_; }

  void Insert(KeyHandle entry) override {
    const Recording recording(*this, entry, /*alone=*/true);
    inner_->Insert(entry);
  }
  bool InsertKey(KeyHandle entry) override {
    const Recording recording(*this, entry, /*alone=*/true);
    return inner_->InsertKey(entry);
  }
  void InsertWithHint(KeyHandle entry, void** hint) override {
    const Recording recording(*this, entry, /*alone=*/true);
    inner_->InsertWithHint(entry, hint);
  }
  bool InsertKeyWithHint(KeyHandle entry, void** hint) override {
    const Recording recording(*this, entry, /*alone=*/true);
    return inner_->InsertKeyWithHint(entry, hint);
  }
  void InsertWithHintConcurrently(KeyHandle entry, void** hint) override {
    const Recording recording(*this, entry, /*alone=*/false);
    inner_->InsertWithHintConcurrently(entry, hint);
  }
  bool InsertKeyWithHintConcurrently(KeyHandle entry, void** hint) override {
    const Recording recording(*this, entry, /*alone=*/false);
    return inner_->InsertKeyWithHintConcurrently(entry, hint);
  }
  void InsertConcurrently(KeyHandle entry) override {
    const Recording recording(*this, entry, /*alone=*/false);
    inner_->InsertConcurrently(entry);
  }
  bool InsertKeyConcurrently(KeyHandle entry) override {
    const Recording recording(*this, entry, /*alone=*/false);
    return inner_->InsertKeyConcurrently(entry);
  }

  Iterator* GetIterator(Arena* arena) override {
    if (const auto* sink = read_context.memtables) sink->call(sink->state, keys_);
    return inner_->GetIterator(arena);
  }

  Iterator* GetDynamicPrefixIterator(Arena* arena) override {
    return inner_->GetDynamicPrefixIterator(arena);
  }
  KeyHandle Allocate(size_t len, char** buffer) override { return inner_->Allocate(len, buffer); }
  bool Contains(const char* key) const override { return inner_->Contains(key); }
  void MarkReadOnly() override {
    inner_->MarkReadOnly();
    if (tracker_) tracker_->DoneAllocating();
  }
  void MarkFlushed() override { inner_->MarkFlushed(); }
  void Get(const LookupKey& key, void* state, bool (*visit)(void*, const char*)) override {
    ReadContext& context = read_context;
    if (!IsProbeNeedless(context) &&
        skipstone_memtable_lacks(installation_.get(), keys_, BytesOf(key.user_key()), context.gate)) {
      context.memtable_searches = 0;
      return;
    }
    ++context.memtable_searches;
    inner_->Get(key, state, visit);
  }
  uint64_t ApproximateNumEntries(const Slice& start, const Slice& end) override {
    return inner_->ApproximateNumEntries(start, end);
  }
  void UniqueRandomSample(uint64_t entries, uint64_t wanted,
                          std::unordered_set<const char*>* sample) override {
    inner_->UniqueRandomSample(entries, wanted, sample);
  }
  size_t ApproximateMemoryUsage() override {
    return inner_->ApproximateMemoryUsage() + charged_.load(std::memory_order_relaxed);
  }
  bool IsMergeOperatorSupported() const override { return inner_->IsMergeOperatorSupported(); }
  bool IsSnapshotSupported() const override { return inner_->IsSnapshotSupported(); }

 private:
  // While a thread keeps finding its keys, and no memtable's filter rules one out, it probes for only one
  // search in 17. That is a prime, so that lookups which visit a few memtables in turn get to probe each.
  static bool IsProbeNeedless(const ReadContext& context) {
    return context.gate.decision == GateDecision::ExpectHit && context.memtable_searches >= 64 &&
           context.memtable_searches % 17 != 0;
  }

  // Records an entry in the filter, round its insert into the skip list.
  //
  // A writer that is alone prefetches the filter's word first and sets the bits last, so that the cache
  // miss overlaps with the insert. That is safe because RocksDB publishes the entry's sequence number only
  // afterwards. It publishes first with `unordered_write`, whose inserts are all concurrent ones, and may
  // have in a secondary that is replaying a log. In those two cases the bits are set first.
  class Recording {
   public:
    Recording(FilteredRep& rep, KeyHandle entry, bool alone)
        : rep_(rep), deferred_(alone && rep.writable_) {
      // Only the skip list's handle is the entry itself.
      const Slice key = ExtractUserKey(GetLengthPrefixedSlice(static_cast<const char*>(entry)));
      skipstone_memtable_hash(rep.keys_, BytesOf(key), &hashes_);
      if (!deferred_) rep.Add(hashes_, alone);
    }
    ~Recording() {
      if (deferred_) rep_.Add(hashes_, /*alone=*/true);
    }

   private:
    FilteredRep& rep_;
    const bool deferred_;
    EntryHashes hashes_;
  };

  void Add(const EntryHashes& hashes, bool alone) {
    if (!skipstone_memtable_add(keys_, &hashes, alone)) return;
    // MemTable, the only caller of the factory, passes its arena.
    const size_t used = static_cast<ConcurrentArena*>(allocator_)->ApproximateMemoryUsage();
    Charge(skipstone_memtable_grow(keys_, used, write_buffer_size_));
  }

  void Charge(size_t bytes) {
    charged_.fetch_add(bytes, std::memory_order_relaxed);
    if (tracker_) tracker_->Allocate(bytes);
  }

  const std::unique_ptr<MemTableRep> inner_;
  const size_t write_buffer_size_;
  MemtableKeys* const keys_;
  const SharedInstallation installation_;
  const bool writable_;
  std::atomic<size_t> charged_ = 0;
  std::unique_ptr<AllocTracker> tracker_;
};

size_t LookaheadOf(const MemTableRepFactory& skip_list) {
  const size_t* lookahead = skip_list.GetOptions<size_t>("SkipListFactoryOptions");
  return lookahead ? *lookahead : 0;
}

// A manager that charges a cache pins that much of it, and a strict cache then fails reads sooner.
bool MayCharge(const WriteBufferManager& manager, const ColumnFamilyOptions& options) {
  const auto& cache = options.table_factory->GetOptions<BlockBasedTableOptions>()->block_cache;
  return !(manager.cost_to_cache() && cache && cache->HasStrictCapacityLimit());
}

// Keeps the stock name, which is what the OPTIONS file records.
class FilteredRepFactory final : public SkipListFactory {
 public:
  FilteredRepFactory(const ColumnFamilyOptions& options, SharedInstallation installation,
                     std::shared_ptr<WriteBufferManager> manager)
      : SkipListFactory(LookaheadOf(*options.memtable_factory)),
        installation_(std::move(installation)),
        replaced_(options.memtable_factory),
        order_(options.comparator),
        extractor_(options.prefix_extractor),
        has_policy_(HasFilterPolicy(*options.table_factory)),
        write_buffer_size_(options.write_buffer_size),
        manager_(MayCharge(*manager, options) ? manager : nullptr) {}

  using SkipListFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& order, Allocator* allocator,
                                 const SliceTransform* extractor, Logger* logger) override {
    const auto skip_list = [&](const MemTableRep::KeyComparator& by) {
      return SkipListFactory::CreateMemTableRep(by, allocator, extractor, logger);
    };
    // Options that were copied from a database keep this factory, and may have been given a comparator under
    // which different bytes are equal. MemTable, the only caller, passes its own kind of KeyComparator.
    if (static_cast<const MemTable::KeyComparator&>(order).comparator.user_comparator() != order_) return skip_list(order);
    MemTableRep* inner = order_ == BytewiseComparator() ? skip_list(BytewiseEntryOrder::Get()) : skip_list(order);
    MemtableKeys* keys = skipstone_memtable_new(IfSet(Own(extractor)), has_policy_);
    return new FilteredRep(allocator, inner, keys, write_buffer_size_, manager_.get(), installation_);
  }

 private:
  // A change of options can free an extractor before the memtable that was made with it. One that
  // came by such a change was made from text, and so can be made again.
  SharedExtractor Own(const SliceTransform* extractor) const {
    if (!extractor || !(has_policy_ || IsBuiltIn(*extractor))) return nullptr;
    if (extractor == extractor_.get()) return extractor_;
    SharedExtractor copy;
    SliceTransform::CreateFromString(ConfigOptions(), extractor->AsString(), &copy)
        .PermitUncheckedError();
    return copy;
  }

  const SharedInstallation installation_;
  // `sk_keep_with_family` may have tied other objects to the life of this one.
  const std::shared_ptr<MemTableRepFactory> replaced_;
  const Comparator* const order_;
  const SharedExtractor extractor_;
  const bool has_policy_;
  const size_t write_buffer_size_;
  const std::shared_ptr<WriteBufferManager> manager_;
};

}  // namespace

void FilterMemtables(ColumnFamilyOptions* options, SharedInstallation installation,
                     std::shared_ptr<WriteBufferManager> manager) {
  options->memtable_factory = std::make_shared<FilteredRepFactory>(*options, installation, manager);
}

}  // namespace skipstone
