// The calls into RocksDB that differ between the versions in `versions.txt`.
#pragma once

#include <optional>

#include "src/ffi/bridge.h"
#include "db/db_impl/db_impl.h"
#include "db/log_reader.h"
#include "file/random_access_file_reader.h"
#include "src/versions/since.h"
#include "table/block_based/block.h"
#include "table/block_based/block_based_table_builder.h"
#include "table/block_based/data_block_footer.h"
#include "table/block_based/filter_policy_internal.h"
#include "table/block_based/reader_common.h"
#include "table/table_builder.h"
#include "util/compression.h"
#if SKIPSTONE_SINCE(10, 1)
#include "db/manifest_ops.h"
#endif

namespace skipstone {

using OptionChanges = std::unordered_map<std::string, std::string>;

// Whether a Version always has the prefix extractor of its SuperVersion, which is the one that an iterator keeps
// to. In older releases a flush or a compaction installs its Version with the options that it started with.
constexpr bool kVersionHasLatestExtractor = SKIPSTONE_SINCE(10, 1);

// The option exists from 10.1.
template <typename TransactionDbOptions>
bool HasSecondaryIndices(const TransactionDbOptions& options) {
  if constexpr (requires { options.secondary_indices; }) return !options.secondary_indices.empty();
  return false;
}

// Whether a database that has any listener visits all of its column families after each flush and compaction.
constexpr bool kListenersCostForEachFamily = SKIPSTONE_SINCE(11, 1);

#if SKIPSTONE_SINCE(10, 1)

inline const ImmutableOptions& OptionsOf(const ColumnFamilyData* family) { return family->ioptions(); }

inline InternalIterator* NewMemtableIterator(const SuperVersion& of, const ReadOptions& options, Arena* arena) {
  return of.mem->NewIterator(options, nullptr, arena, nullptr, /*for_flush=*/false);
}

inline Status FindManifest(const std::string& folder, FileSystem* fs, std::string* path, uint64_t* number) {
  return GetCurrentManifestPath(folder, fs, /*is_retry=*/false, path, number);
}

struct CorruptionReporter : log::Reader::Reporter {
  virtual void Report(const Status& cause) = 0;
  void Corruption(size_t, const Status& cause, uint64_t) override { Report(cause); }
};

#else

inline const ImmutableOptions& OptionsOf(const ColumnFamilyData* family) { return *family->ioptions(); }

inline InternalIterator* NewMemtableIterator(const SuperVersion& of, const ReadOptions& options, Arena* arena) {
  return of.mem->NewIterator(options, nullptr, arena, nullptr);
}

inline Status FindManifest(const std::string& folder, FileSystem* fs, std::string* path, uint64_t* number) {
  return VersionSet::GetCurrentManifestPath(folder, fs, /*is_retry=*/false, path, number);
}

struct CorruptionReporter : log::Reader::Reporter {
  virtual void Report(const Status& cause) = 0;
  void Corruption(size_t, const Status& cause) override { Report(cause); }
};

#endif

#if SKIPSTONE_SINCE(10, 9)
using SizedBitsBuilder = FilterBitsBuilder;
#else
// Here RocksDB asks these only of its own builders.
struct SizedBitsBuilder : FilterBitsBuilder {
  virtual size_t CalculateSpace(size_t entries) = 0;
  virtual double EstimatedFpRate(size_t entries, size_t bytes) = 0;
};
#endif

#if SKIPSTONE_SINCE(11, 1)

using SetOptionsCall = Status(const std::unordered_map<ColumnFamilyHandle*, OptionChanges>&);

inline bool IsRetired(const ReadOptions&) { return false; }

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

using SetOptionsCall = Status(ColumnFamilyHandle*, const OptionChanges&);

// Whether an iterator is of a kind that is no longer made.
inline bool IsRetired(const ReadOptions& options) { return options.managed; }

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

inline uint64_t CountRangeDeletions(const MemTable& memtable) {
#if SKIPSTONE_SINCE(9, 9)
  return memtable.NumRangeDeletion();
#else
  return memtable.num_range_deletes();
#endif
}

// For reading a table outside its database. The result refers to the arguments.
inline TableReaderOptions UnfilteredReaderOptions(const ImmutableOptions& options,
                                                  const SharedExtractor& extractor, const EnvOptions& how) {
  return TableReaderOptions(options, extractor,
#if SKIPSTONE_SINCE(10, 4)
                            /*compression_manager=*/nullptr,
#endif
                            how, options.internal_comparator, 0, /*skip_filters=*/true);
}

// The size at which FIFO compaction starts to delete tables.
inline uint64_t FifoSizeLimit(const CompactionOptionsFIFO& fifo) {
#if SKIPSTONE_SINCE(11, 1)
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
#if SKIPSTONE_SINCE(10, 9)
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
      of.column_family_id, of.column_family_name, of.level_at_creation,
#if SKIPSTONE_SINCE(9, 9)
      of.newest_key_time,
#endif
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
#if !SKIPSTONE_SINCE(11, 1)
  copy.skip_filters = of.skip_filters;
#endif
  return copy;
}

inline void MakeStaticsOfTableReaders() {
#if SKIPSTONE_SINCE(11, 1)
  GetBuiltinV2CompressionManager();
#elif SKIPSTONE_SINCE(10, 4)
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
