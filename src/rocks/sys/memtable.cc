// A skip-list memtable that records each key in a filter before it stores it. Every point write
// comes through here, log replay included.
#include "memtable.h"

#include "db/dbformat.h"
#include "layer.h"
#include "memory/concurrent_arena.h"
#include "rocksdb/convenience.h"
#include "rocksdb/memtablerep.h"
#include "util/coding.h"
#include "versions.h"

namespace skipstone {

namespace {

// Every virtual of MemTableRep is forwarded.
class FilteredRep final : public ForwardingRep<FilteredRep> {
 public:
  FilteredRep(Allocator* allocator, MemTableRep* inner, SharedExtractor extractor,
              size_t write_buffer_size, WriteBufferManager* manager)
      : ForwardingRep(allocator),
        inner_(inner),
        extractor_(std::move(extractor)),
        write_buffer_size_(write_buffer_size),
        filter_(skipstone_memtable_new(extractor_.get())) {
    // The filter is not in the memtable's arena, since the gate's readers may hold it for longer.
    if (manager && (manager->enabled() || manager->cost_to_cache())) {
      tracker_.reset(NewAllocTracker(manager));
    }
    Charge(skipstone_memtable_bytes(filter_));
  }
  ~FilteredRep() override { skipstone_memtable_release(filter_); }

  MemTableRep& inner() const { return *inner_; }

  void Insert(KeyHandle entry) override { inner_->Insert(Record(entry)); }
  bool InsertKey(KeyHandle entry) override { return inner_->InsertKey(Record(entry)); }
  void InsertWithHint(KeyHandle entry, void** hint) override {
    inner_->InsertWithHint(Record(entry), hint);
  }
  bool InsertKeyWithHint(KeyHandle entry, void** hint) override {
    return inner_->InsertKeyWithHint(Record(entry), hint);
  }
  void InsertWithHintConcurrently(KeyHandle entry, void** hint) override {
    inner_->InsertWithHintConcurrently(Record(entry, false), hint);
  }
  bool InsertKeyWithHintConcurrently(KeyHandle entry, void** hint) override {
    return inner_->InsertKeyWithHintConcurrently(Record(entry, false), hint);
  }
  void InsertConcurrently(KeyHandle entry) override {
    inner_->InsertConcurrently(Record(entry, false));
  }
  bool InsertKeyConcurrently(KeyHandle entry) override {
    return inner_->InsertKeyConcurrently(Record(entry, false));
  }

  Iterator* GetIterator(Arena* arena) override {
    if (roll_call.sink) roll_call.sink(roll_call.list, filter_);
    return inner_->GetIterator(arena);
  }

  Iterator* GetDynamicPrefixIterator(Arena* arena) override {
    return inner_->GetDynamicPrefixIterator(arena);
  }
  KeyHandle Allocate(size_t len, char** buffer) override { return inner_->Allocate(len, buffer); }
  void BatchPostProcess() override { inner_->BatchPostProcess(); }
  bool Contains(const char* key) const override { return inner_->Contains(key); }
  void MarkReadOnly() override {
    inner_->MarkReadOnly();
    if (tracker_) tracker_->DoneAllocating();
  }
  void MarkFlushed() override { inner_->MarkFlushed(); }
  void Get(const LookupKey& key, void* state, bool (*visit)(void*, const char*)) override {
    if (!skipstone_memtable_lacks(filter_, BytesOf(key.user_key()))) inner_->Get(key, state, visit);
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
  // Only the skip list's handle is the entry itself. Like its own inserts, all but the concurrent
  // ones are called by one writer at a time.
  KeyHandle Record(KeyHandle entry, bool alone = true) {
    const Slice key = ExtractUserKey(GetLengthPrefixedSlice(static_cast<const char*>(entry)));
    Add(key, alone);
    if (extractor_ && extractor_->InDomain(key)) Add(extractor_->Transform(key), alone);
    return entry;
  }

  void Add(const Slice& bytes, bool alone) {
    if (!skipstone_memtable_add(filter_, BytesOf(bytes), alone)) return;
    // MemTable, the only caller of the factory, passes its arena.
    const size_t used = static_cast<ConcurrentArena*>(allocator_)->ApproximateMemoryUsage();
    Charge(skipstone_memtable_grow(filter_, used, write_buffer_size_));
  }

  void Charge(size_t bytes) {
    charged_.fetch_add(bytes, std::memory_order_relaxed);
    if (tracker_) tracker_->Allocate(bytes);
  }

  const std::unique_ptr<MemTableRep> inner_;
  const SharedExtractor extractor_;
  const size_t write_buffer_size_;
  const MemtableFilter* const filter_;
  std::atomic<size_t> charged_ = 0;
  std::unique_ptr<AllocTracker> tracker_;
};

size_t LookaheadOf(const MemTableRepFactory& skip_list) {
  const size_t* lookahead = skip_list.GetOptions<size_t>("SkipListFactoryOptions");
  return lookahead ? *lookahead : 0;
}

// Keeps the stock name, which is what the OPTIONS file records.
class FilteredRepFactory final : public SkipListFactory {
 public:
  FilteredRepFactory(const ColumnFamilyOptions& options, const Layer& layer)
      : SkipListFactory(LookaheadOf(*options.memtable_factory)),
        replaced_(options.memtable_factory),
        extractor_(options.prefix_extractor),
        write_buffer_size_(options.write_buffer_size),
        manager_(layer.write_buffer_manager) {}

  using SkipListFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& order, Allocator* allocator,
                                 const SliceTransform* extractor, Logger* logger) override {
    MemTableRep* inner = SkipListFactory::CreateMemTableRep(order, allocator, extractor, logger);
    return new FilteredRep(allocator, inner, Own(extractor), write_buffer_size_, manager_.get());
  }

 private:
  // A change of options can free an extractor before the memtable that was made with it. One that
  // came by such a change was made from text, and so can be made again.
  SharedExtractor Own(const SliceTransform* extractor) const {
    if (extractor == extractor_.get()) return extractor_;
    SharedExtractor copy;
    if (extractor) {
      SliceTransform::CreateFromString(ConfigOptions(), extractor->AsString(), &copy)
          .PermitUncheckedError();
    }
    return copy;
  }

  // Whatever was kept with the column family hangs on this.
  const std::shared_ptr<MemTableRepFactory> replaced_;
  const SharedExtractor extractor_;
  const size_t write_buffer_size_;
  const std::shared_ptr<WriteBufferManager> manager_;
};

}  // namespace

extern "C" void sk_filter_memtables(ColumnFamilyOptions* options, const Layer* layer) noexcept {
  options->memtable_factory = std::make_shared<FilteredRepFactory>(*options, *layer);
}

}  // namespace skipstone
