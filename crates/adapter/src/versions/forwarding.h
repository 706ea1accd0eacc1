// Base classes for the adapter's wrappers. Each passes on, to `Self::inner()`, the virtual functions that
// only some versions of RocksDB have, or whose signatures differ.
#pragma once

#include "src/ffi/bridge.h"
#include "rocksdb/memtablerep.h"
#include "src/versions/since.h"
#include "table/internal_iterator.h"
#include "table/table_builder.h"
#include "table/table_reader.h"

namespace skipstone {

#if SKIPSTONE_SINCE(10, 9)
using ScanRanges = MultiScanArgs;
#elif SKIPSTONE_SINCE(10, 1)
using ScanRanges = std::vector<ScanOptions>;
#endif

// After `Prepare`, RocksDB checks each seek against the prepared ranges, and so must see them all.
template <typename Self>
struct ForwardingIterator : Iterator {
#if SKIPSTONE_SINCE(10, 1)
  void Prepare(const ScanRanges& ranges) override {
    static_cast<Self*>(this)->StopSkipping();
    static_cast<Self*>(this)->inner().Prepare(ranges);
  }
#endif
};

template <typename Self>
struct ForwardingTableIterator : InternalIterator {
#if SKIPSTONE_SINCE(10, 1)
  void Prepare(const ScanRanges* ranges) override {
    static_cast<Self*>(this)->StopSkipping();
    static_cast<Self*>(this)->inner().Prepare(ranges);
  }
#endif
};

template <typename Self>
struct ForwardingBuilder : TableBuilder {
#if SKIPSTONE_SINCE(10, 4)
  uint64_t PreCompressionSize() const override {
    return static_cast<const Self*>(this)->inner().PreCompressionSize();
  }
#endif
#if SKIPSTONE_SINCE(10, 9)
  uint64_t EstimatedTailSize() const override {
    const auto& self = *static_cast<const Self*>(this);
    return self.inner().EstimatedTailSize() + self.EstimatedExtraSize();
  }
  uint64_t GetWorkerCPUMicros() const override {
    return static_cast<const Self*>(this)->inner().GetWorkerCPUMicros();
  }
#endif
};

template <typename Self>
struct ForwardingReader : TableReader {
#if SKIPSTONE_SINCE(10, 10)
  Status DumpTable(WritableFile* out, bool show_sequence_number_type) override {
    return static_cast<Self*>(this)->inner().DumpTable(out, show_sequence_number_type);
  }
#else
  Status DumpTable(WritableFile* out) override { return static_cast<Self*>(this)->inner().DumpTable(out); }
#endif
#if SKIPSTONE_SINCE(10, 9)
  Status VerifyChecksum(const ReadOptions& options, TableReaderCaller caller, bool meta_blocks_only) override {
    return static_cast<Self*>(this)->inner().VerifyChecksum(options, caller, meta_blocks_only);
  }
#else
  Status VerifyChecksum(const ReadOptions& options, TableReaderCaller caller) override {
    return static_cast<Self*>(this)->inner().VerifyChecksum(options, caller);
  }
#endif
};

template <typename Self>
struct ForwardingRep : MemTableRep {
  using MemTableRep::MemTableRep;
#if SKIPSTONE_SINCE(10, 4)
  void BatchPostProcess() override { static_cast<Self*>(this)->inner().BatchPostProcess(); }
#endif
#if SKIPSTONE_SINCE(10, 9)
  Status GetAndValidate(const LookupKey& key, void* state, bool (*visit)(void*, const char*),
                        bool allow_data_in_errors, bool check_order,
                        const std::function<Status(const char*, bool)>& validate) override {
    return static_cast<Self*>(this)->inner().GetAndValidate(key, state, visit, allow_data_in_errors,
                                                            check_order, validate);
  }
#else
  Status GetAndValidate(const LookupKey& key, void* state, bool (*visit)(void*, const char*),
                        bool allow_data_in_errors) override {
    return static_cast<Self*>(this)->inner().GetAndValidate(key, state, visit, allow_data_in_errors);
  }
#endif
#if SKIPSTONE_SINCE(11, 1)
  Status MultiGet(size_t count, const char* const* keys, void** states,
                  bool (*visit)(void*, const char*), bool allow_data_in_errors, bool check_order,
                  const std::function<Status(const char*, bool)>& validate) override {
    return static_cast<Self*>(this)->inner().MultiGet(count, keys, states, visit,
                                                      allow_data_in_errors, check_order, validate);
  }
#endif
};

}  // namespace skipstone
