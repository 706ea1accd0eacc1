// A skip-list memtable that records each key in a filter before it stores it. Every point write
// comes through here, log replay included.
#include "memtable.h"

#include "db/dbformat.h"
#include "rocksdb/memtablerep.h"
#include "rocksdb/options.h"
#include "util/coding.h"

namespace skipstone {

extern "C" {
const rust::MemtableFilter* skipstone_memtable_new(const rust::MemtableSource*);
void skipstone_memtable_add(const rust::MemtableFilter*, Bytes key);
void skipstone_memtable_release(const rust::MemtableFilter*);
void skipstone_memtable_source_release(const rust::MemtableSource*);
}

namespace {

// Every virtual of MemTableRep is forwarded.
class FilteredRep final : public MemTableRep {
 public:
  FilteredRep(Allocator* allocator, MemTableRep* inner, const rust::MemtableFilter* filter)
      : MemTableRep(allocator), inner_(inner), filter_(filter) {}
  ~FilteredRep() override { skipstone_memtable_release(filter_); }

  void Insert(KeyHandle entry) override { inner_->Insert(Record(entry)); }
  bool InsertKey(KeyHandle entry) override { return inner_->InsertKey(Record(entry)); }
  void InsertWithHint(KeyHandle entry, void** hint) override {
    inner_->InsertWithHint(Record(entry), hint);
  }
  bool InsertKeyWithHint(KeyHandle entry, void** hint) override {
    return inner_->InsertKeyWithHint(Record(entry), hint);
  }
  void InsertWithHintConcurrently(KeyHandle entry, void** hint) override {
    inner_->InsertWithHintConcurrently(Record(entry), hint);
  }
  bool InsertKeyWithHintConcurrently(KeyHandle entry, void** hint) override {
    return inner_->InsertKeyWithHintConcurrently(Record(entry), hint);
  }
  void InsertConcurrently(KeyHandle entry) override { inner_->InsertConcurrently(Record(entry)); }
  bool InsertKeyConcurrently(KeyHandle entry) override {
    return inner_->InsertKeyConcurrently(Record(entry));
  }

  Iterator* GetIterator(Arena* arena) override {
    if (memtable_roll_call) memtable_roll_call->push_back(filter_);
    return inner_->GetIterator(arena);
  }

  Iterator* GetDynamicPrefixIterator(Arena* arena) override {
    return inner_->GetDynamicPrefixIterator(arena);
  }
  KeyHandle Allocate(size_t len, char** buffer) override { return inner_->Allocate(len, buffer); }
  void BatchPostProcess() override { inner_->BatchPostProcess(); }
  bool Contains(const char* key) const override { return inner_->Contains(key); }
  void MarkReadOnly() override { inner_->MarkReadOnly(); }
  void MarkFlushed() override { inner_->MarkFlushed(); }
  void Get(const LookupKey& key, void* state, bool (*visit)(void*, const char*)) override {
    inner_->Get(key, state, visit);
  }
  Status GetAndValidate(const LookupKey& key, void* state, bool (*visit)(void*, const char*),
                        bool allow_data_in_errors, bool check_order,
                        const std::function<Status(const char*, bool)>& validate) override {
    return inner_->GetAndValidate(key, state, visit, allow_data_in_errors, check_order, validate);
  }
  Status MultiGet(size_t count, const char* const* keys, void** states,
                  bool (*visit)(void*, const char*), bool allow_data_in_errors, bool check_order,
                  const std::function<Status(const char*, bool)>& validate) override {
    return inner_->MultiGet(count, keys, states, visit, allow_data_in_errors, check_order,
                            validate);
  }
  uint64_t ApproximateNumEntries(const Slice& start, const Slice& end) override {
    return inner_->ApproximateNumEntries(start, end);
  }
  void UniqueRandomSample(uint64_t entries, uint64_t wanted,
                          std::unordered_set<const char*>* sample) override {
    inner_->UniqueRandomSample(entries, wanted, sample);
  }
  // The filter is left out, so that memtables fill and flush exactly as they would without it.
  size_t ApproximateMemoryUsage() override { return inner_->ApproximateMemoryUsage(); }
  bool IsMergeOperatorSupported() const override { return inner_->IsMergeOperatorSupported(); }
  bool IsSnapshotSupported() const override { return inner_->IsSnapshotSupported(); }

 private:
  // Only the skip list's handle is the entry itself.
  KeyHandle Record(KeyHandle entry) {
    const Slice internal_key = GetLengthPrefixedSlice(static_cast<const char*>(entry));
    skipstone_memtable_add(filter_, BytesOf(ExtractUserKey(internal_key)));
    return entry;
  }

  const std::unique_ptr<MemTableRep> inner_;
  const rust::MemtableFilter* const filter_;
};

// Keeps the stock name, which is what the OPTIONS file records.
class FilteredRepFactory final : public SkipListFactory {
 public:
  FilteredRepFactory(size_t lookahead, const rust::MemtableSource* source)
      : SkipListFactory(lookahead), source_(source) {}
  ~FilteredRepFactory() override { skipstone_memtable_source_release(source_); }

  using SkipListFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& order, Allocator* allocator,
                                 const SliceTransform* extractor, Logger* logger) override {
    MemTableRep* inner = SkipListFactory::CreateMemTableRep(order, allocator, extractor, logger);
    return new FilteredRep(allocator, inner, skipstone_memtable_new(source_));
  }

 private:
  const rust::MemtableSource* const source_;
};

}  // namespace

// Mirrors `MemtableFacts` in memtable.rs.
struct MemtableFacts {
  size_t write_buffer_size, timestamp_size;
  bool skip_list;
};

extern "C" {

MemtableFacts sk_memtable_facts(const Options* options) noexcept {
  const MemTableRepFactory* factory = options->memtable_factory.get();
  return {options->write_buffer_size, options->comparator->timestamp_size(),
          factory && Slice(factory->Name()) == SkipListFactory::kClassName()};
}

// Takes over the reference to the source. The memtable must be a skip list.
void sk_filter_memtables(Options* options, const rust::MemtableSource* source) noexcept {
  const size_t* lookahead = options->memtable_factory->GetOptions<size_t>("SkipListFactoryOptions");
  options->memtable_factory =
      std::make_shared<FilteredRepFactory>(lookahead ? *lookahead : 0, source);
}

}  // extern "C"
}  // namespace skipstone
