// All that differs between the supported versions of RocksDB, which `versions.txt` lists.
#pragma once

#include <optional>

#include "src/ffi/bridge.h"
#include "db/db_impl/db_impl.h"
#include "file/random_access_file_reader.h"
#include "rocksdb/memtablerep.h"
#include "rocksdb/version.h"
#include "table/block_based/block.h"
#include "table/block_based/block_based_table_builder.h"
#include "table/block_based/data_block_footer.h"
#include "table/block_based/filter_policy_internal.h"
#include "table/block_based/reader_common.h"
#include "table/table_builder.h"
#include "table/table_reader.h"
#include "util/compression.h"

#define SKIPSTONE_SINCE(major, minor) (ROCKSDB_MAJOR * 1000 + ROCKSDB_MINOR >= major * 1000 + minor)

namespace skipstone {

using OptionChanges = std::unordered_map<std::string, std::string>;

// Each `Forwarding` class passes on, to `Self::inner()`, the virtuals whose signatures differ.
#if SKIPSTONE_SINCE(11, 8)

using ScanRanges = MultiScanArgs;
using SetOptionsCall = Status(const std::unordered_map<ColumnFamilyHandle*, OptionChanges>&);
using SizedBitsBuilder = FilterBitsBuilder;

template <typename Self>
struct ForwardingBuilder : TableBuilder {
  uint64_t EstimatedTailSize() const override {
    const auto& self = *static_cast<const Self*>(this);
    return self.inner().EstimatedTailSize() + self.EstimatedExtraSize();
  }
  uint64_t GetWorkerCPUMicros() const override {
    return static_cast<const Self*>(this)->inner().GetWorkerCPUMicros();
  }
};

inline bool IsRetired(const ReadOptions&) { return false; }

template <typename Self>
struct ForwardingReader : TableReader {
  Status DumpTable(WritableFile* out, bool show_sequence_number_type) override {
    return static_cast<Self*>(this)->inner().DumpTable(out, show_sequence_number_type);
  }
  Status VerifyChecksum(const ReadOptions& options, TableReaderCaller caller,
                        bool meta_blocks_only) override {
    return static_cast<Self*>(this)->inner().VerifyChecksum(options, caller, meta_blocks_only);
  }
};

template <typename Self>
struct ForwardingRep : MemTableRep {
  using MemTableRep::MemTableRep;
  Status GetAndValidate(const LookupKey& key, void* state, bool (*visit)(void*, const char*),
                        bool allow_data_in_errors, bool check_order,
                        const std::function<Status(const char*, bool)>& validate) override {
    return static_cast<Self*>(this)->inner().GetAndValidate(key, state, visit, allow_data_in_errors,
                                                            check_order, validate);
  }
  Status MultiGet(size_t count, const char* const* keys, void** states,
                  bool (*visit)(void*, const char*), bool allow_data_in_errors, bool check_order,
                  const std::function<Status(const char*, bool)>& validate) override {
    return static_cast<Self*>(this)->inner().MultiGet(count, keys, states, visit,
                                                      allow_data_in_errors, check_order, validate);
  }
};

inline Status CheckBlock(const Footer& footer, const char* block, const BlockHandle& handle,
                         const std::string& file) {
  return VerifyBlockChecksum(footer, block, handle.size(), file, handle.offset(),
                             BlockType::kFilter);
}

inline Block IndexBlock(BlockContents contents, const TableProperties& properties) {
  return Block(std::move(contents), 0, nullptr,
               static_cast<uint32_t>(properties.index_block_restart_interval));
}

// Takes the footer off a block, and gives its number of restart points if it is of the plain kind.
inline std::optional<uint32_t> TakePlainFooter(Slice* block) {
  DataBlockFooter footer;
  const bool plain = footer.DecodeFrom(block).ok() && !footer.separated_kv &&
                     footer.index_type == BlockBasedTableOptions::kDataBlockBinarySearch;
  return plain ? std::optional(footer.num_restarts) : std::nullopt;
}

#else

using ScanRanges = std::vector<ScanOptions>;
using SetOptionsCall = Status(ColumnFamilyHandle*, const OptionChanges&);

template <typename Self>
struct ForwardingBuilder : TableBuilder {};

// Whether an iterator is of a kind that is no longer made.
inline bool IsRetired(const ReadOptions& options) { return options.managed; }

// Here RocksDB asks these only of its own builders.
struct SizedBitsBuilder : FilterBitsBuilder {
  virtual size_t CalculateSpace(size_t entries) = 0;
  virtual double EstimatedFpRate(size_t entries, size_t bytes) = 0;
};

template <typename Self>
struct ForwardingReader : TableReader {
  Status DumpTable(WritableFile* out) override {
    return static_cast<Self*>(this)->inner().DumpTable(out);
  }
  Status VerifyChecksum(const ReadOptions& options, TableReaderCaller caller) override {
    return static_cast<Self*>(this)->inner().VerifyChecksum(options, caller);
  }
};

template <typename Self>
struct ForwardingRep : MemTableRep {
  using MemTableRep::MemTableRep;
  Status GetAndValidate(const LookupKey& key, void* state, bool (*visit)(void*, const char*),
                        bool allow_data_in_errors) override {
    return static_cast<Self*>(this)->inner().GetAndValidate(key, state, visit,
                                                            allow_data_in_errors);
  }
};

inline Status CheckBlock(const Footer& footer, const char* block, const BlockHandle& handle,
                         const std::string& file) {
  return VerifyBlockChecksum(footer, block, handle.size(), file, handle.offset());
}

inline Block IndexBlock(BlockContents contents, const TableProperties&) {
  return Block(std::move(contents));
}

// The top bit marks a hash index.
inline std::optional<uint32_t> TakePlainFooter(Slice* block) {
  if (block->size() < sizeof(uint32_t)) return std::nullopt;
  block->remove_suffix(sizeof(uint32_t));
  const uint32_t footer = DecodeFixed32(block->data() + block->size());
  return footer >> 31 ? std::nullopt : std::optional(footer);
}

#endif

// The size at which FIFO compaction starts to delete tables.
inline uint64_t FifoSizeLimit(const CompactionOptionsFIFO& fifo) {
#if SKIPSTONE_SINCE(11, 8)
  if (fifo.max_data_files_size > 0) return fifo.max_data_files_size;
#endif
  return fifo.max_table_files_size;
}

// Appends an uncompressed block, with its trailer, to a table that is being finished. A failure is left in
// the builder's status. RocksDB does not put a block of this type in the block cache.
inline void AppendBlock(BlockBasedTableBuilder& builder, const Slice& block, BlockHandle* handle);

// The function that does so is private, and an explicit instantiation may name a private member.
template <auto kWrite>
struct BlockAppender {
  friend void AppendBlock(BlockBasedTableBuilder& builder, const Slice& block, BlockHandle* handle) {
    (builder.*kWrite)(block, kNoCompression, handle, BlockType::kProperties, nullptr
#if SKIPSTONE_SINCE(11, 8)
                      , nullptr
#endif
#if SKIPSTONE_SINCE(11, 12)
                      , nullptr
#endif
    );
  }
};
template struct BlockAppender<&BlockBasedTableBuilder::WriteMaybeCompressedBlock>;

// A copy of the options, with another column family's options and other collectors of properties.
inline TableBuilderOptions With(const TableBuilderOptions& of, const MutableCFOptions& family,
                                const InternalTblPropCollFactories* collectors) {
  TableBuilderOptions copy(
      of.ioptions, family, of.read_options, of.write_options, of.internal_comparator,
      collectors, of.compression_type, of.compression_opts,
      of.column_family_id, of.column_family_name, of.level_at_creation, of.newest_key_time,
      of.is_bottommost, of.reason, of.oldest_key_time, of.file_creation_time, of.db_id,
      of.db_session_id, of.target_file_size, of.cur_file_num,
      of.last_level_inclusive_max_seqno_threshold
#if SKIPSTONE_SINCE(11, 12)
      ,
      of.db_name, of.is_remote_compaction
#endif
#if SKIPSTONE_SINCE(11, 8)
      ,
      of.embedded_blob_options
#endif
  );
#if !SKIPSTONE_SINCE(11, 8)
  copy.skip_filters = of.skip_filters;
#endif
  return copy;
}

inline void MakeStaticsOfTableReaders() {
#if SKIPSTONE_SINCE(11, 8)
  GetBuiltinV2CompressionManager();
#else
  GetBuiltinCompressionManager(2);
#endif
}

inline Status ReadBytes(RandomAccessFileReader& file, uint64_t offset, size_t len, Slice* read,
                        char* buffer) {
#if SKIPSTONE_SINCE(11, 12)
  return file.Read(offset, len, IOOptions(), read, buffer, nullptr);
#else
  return file.Read(IOOptions(), offset, len, read, buffer, nullptr);
#endif
}

// Walking a block compares no keys, so any comparator serves.
inline void WalkIndex(Block& index, const TableProperties& properties,
                      [[maybe_unused]] const Footer& footer, IndexBlockIter* entry) {
  index.NewIndexIterator(BytewiseComparator(), kDisableGlobalSequenceNumber, entry, nullptr,
                         /*total_order_seek=*/true, /*have_first_key=*/false,
                         properties.index_key_is_user_key == 0,
                         properties.index_value_is_delta_encoded == 0
#if SKIPSTONE_SINCE(11, 12)
                         ,
                         false, true, nullptr, BlockBasedTableOptions::kBinary,
                         FormatVersionUsesValueDeltaEscape(footer.format_version())
#endif
  );
}

inline AllocTracker* NewAllocTracker(WriteBufferManager* manager) {
#if SKIPSTONE_SINCE(11, 12)
  return new AllocTracker(manager, nullptr);
#else
  return new AllocTracker(manager);
#endif
}

// A read may ask whether a later range deletion covers its key, which no filter knows. One of a lazy
// batch reads a version that no snapshot holds, and that may be older than the gate's.
inline bool AsksMoreThanTheGateKnows([[maybe_unused]] const DBImpl::GetImplOptions& wanted) {
#if SKIPSTONE_SINCE(11, 12)
  return wanted.newer_version_present || wanted.lazy_columns_shared_sv;
#else
  return false;
#endif
}

}  // namespace skipstone
