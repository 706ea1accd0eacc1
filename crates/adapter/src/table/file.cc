#include "src/table/file.h"

#include <cstring>

#include "src/table/meta_block.h"
#include "rocksdb/unique_id.h"
#include "table/meta_blocks.h"
#include "table/sst_file_writer_collectors.h"
#include "table/unique_id_impl.h"
#include "util/hash.h"
#include "src/versions/differences.h"

namespace skipstone {

const ImmutableOptions& DefaultOptions() {
  static const auto* const defaults = new ImmutableOptions(Options());
  return *defaults;
}

Status TableFile::Borrow(const BlockBasedTable::Rep& rep, bool checksummed) {
  reader = rep.file.get();
  size = rep.file_size;
  footer = rep.footer;
  if (checksummed) properties = rep.table_properties;
  const Status status = FindFilter();
  if (!properties) properties = rep.table_properties;
  return status;
}

Status TableFile::OpenAt(std::string path) {
  const std::shared_ptr<FileSystem>& fs = source.fs;
  Status status = fs->GetFileSize(path, IOOptions(), &size, nullptr);
  // RocksDB also looks for a table under LevelDB's name for it.
  if (status.IsPathNotFound() && path.ends_with(".sst")) {
    path.replace(path.size() - 3, 3, "ldb");
    if (fs->GetFileSize(path, IOOptions(), &size, nullptr).ok()) status = Status::OK();
  }
  if (!status.ok()) return status;
  status = RandomAccessFileReader::Create(fs, path, source.options, &owned_reader_, nullptr);
  if (!status.ok()) return status;
  reader = owned_reader_.get();
  status = ReadFooterFromFile(IOOptions(), reader, *fs, nullptr, size, &footer,
                              kBlockBasedTableMagicNumber);
  if (!status.ok()) return status;
  return FindFilter();
}

Status TableFile::FindFilter() {
  BlockContents contents;
  Status status = ReadBlock(footer.metaindex_handle(), &contents);
  if (status.ok()) status = CheckMetaBlock(contents.data);
  if (!status.ok()) return status;
  Block metaindex(std::move(contents));
  const std::unique_ptr<MetaBlockIter> entry(metaindex.NewMetaIterator());

  const std::pair<std::string, FilterForm> forms[] = {
      {BlockBasedTable::kFullFilterBlockPrefix, FilterForm::Whole},
      {BlockBasedTable::kPartitionedFilterBlockPrefix, FilterForm::Partitioned},
      {BlockBasedTable::kObsoleteFilterBlockPrefix, FilterForm::Obsolete}};
  // A seek would trust the later restart points, which have not been checked.
  std::string properties_place;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    if (entry->key() == kPropertiesBlockName) properties_place = entry->value().ToString();
    for (const auto& [prefix, form] : forms) {
      if (!entry->key().starts_with(prefix)) continue;
      Slice encoded = entry->value();
      status = filter_handle.DecodeFrom(&encoded);
      if (!status.ok()) return status;
      filter_block_name = entry->key().ToString().substr(prefix.size());
      const bool known = filter_block_name == kFilterName || form == FilterForm::Obsolete;
      filter_form = known ? form : FilterForm::Foreign;
    }
  }
  if (!entry->status().ok() || properties) return entry->status();
  if (properties_place.empty()) return Status::Corruption("the table has no properties");
  return ReadProperties(properties_place);
}

Status TableFile::ReadProperties(Slice place) {
  BlockHandle handle;
  Status status = handle.DecodeFrom(&place);
  if (status.ok()) status = CheckBounds(handle);
  if (!status.ok()) return status;
  // An ingest may rewrite one property and not the checksum. RocksDB allows for that by parsing this
  // block before it checks it, so the checksum is left to RocksDB, and the parse made safe first.
  BlockContents contents;
  status = ReadBlock(handle, &contents);
  if (status.ok() || status.IsCorruption()) status = CheckMetaBlock(contents.data);
  if (!status.ok()) return status;
  std::unique_ptr<TableProperties> read;
  status = ReadTablePropertiesHelper(ReadOptions(), handle, reader, nullptr, footer,
                                     DefaultOptions(), &read);
  properties = std::move(read);
  return status;
}

size_t TableFile::StoredTimestampSize() const {
  if (!properties->user_defined_timestamps_persisted) return 0;
  // A table from before its column family had timestamps names the older comparator.
  if (source.comparator == properties->comparator_name) return source.timestamp_size;
  const auto& extra = properties->user_collected_properties;
  const auto oldest = extra.find("rocksdb.timestamp_min");
  if (oldest != extra.end()) return oldest->second.size();
  return properties->comparator_name.ends_with(".u64ts") ? sizeof(uint64_t) : 0;
}

Status TableFile::CheckBounds(const BlockHandle& handle) const {
  if (handle.size() > size || handle.offset() > size ||
      handle.offset() + BlockBasedTable::BlockSizeWithTrailer(handle) > size) {
    return Status::Corruption("a block lies outside the file");
  }
  return Status::OK();
}

Status TableFile::ReadBlock(const BlockHandle& handle, char* buffer) const {
  const size_t len = BlockBasedTable::BlockSizeWithTrailer(handle);
  Slice read;
  Status status = ReadBytes(*reader, handle.offset(), len, &read, buffer);
  if (!status.ok()) return status;
  if (read.size() != len) return Status::IOError("short read of a block");
  // A mapped file hands back its own memory.
  if (read.data() != buffer) std::memcpy(buffer, read.data(), len);
  status = CheckBlock(footer, buffer, handle, reader->file_name());
  if (status.ok() &&
      BlockBasedTable::GetBlockCompressionType(buffer, handle.size()) != kNoCompression) {
    return Status::Corruption("a block that is never compressed says that it is");
  }
  return status;
}

Status TableFile::ReadBlock(const BlockHandle& handle, BlockContents* contents) const {
  Status status = CheckBounds(handle);
  if (!status.ok()) return status;
  auto buffer = std::make_unique<char[]>(BlockBasedTable::BlockSizeWithTrailer(handle));
  status = ReadBlock(handle, buffer.get());
  *contents = BlockContents(std::move(buffer), handle.size());
  return status;
}

namespace {

bool HoldsWholeKeys(const TableProperties& properties) {
  const auto& extra = properties.user_collected_properties;
  const auto found = extra.find(BlockBasedTablePropertyNames::kWholeKeyFiltering);
  // RocksDB takes a missing property for "yes". That is so unless the table had prefixes too.
  if (found == extra.end()) {
    const std::string& extractor = properties.prefix_extractor_name;
    return extractor.empty() || extractor == "nullptr";
  }
  return found->second == kPropTrue;
}

bool HoldsPrefixes(const TableProperties& properties) {
  const auto& extra = properties.user_collected_properties;
  const auto found = extra.find(BlockBasedTablePropertyNames::kPrefixFiltering);
  return found != extra.end() && found->second == kPropTrue;
}

Status ListPartitions(const TableFile& file, const Sink<RawPartition>* sink) {
  const TableProperties& properties = *file.properties;
  BlockContents contents;
  Status status = file.ReadBlock(file.filter_handle, &contents);
  if (!status.ok()) return status;
  Block index = IndexBlock(std::move(contents), properties);
  const bool internal_keys = properties.index_key_is_user_key == 0;
  const size_t suffix = (internal_keys ? kNumInternalBytes : 0) + file.StoredTimestampSize();
  IndexBlockIter entry;
  WalkIndex(index, properties, file.footer, &entry);
  for (entry.SeekToFirst(); entry.Valid(); entry.Next()) {
    const BlockHandle handle = entry.value().handle;
    const Slice key = entry.key();
    if (key.size() < suffix) return Status::Corruption("a partition's bound is too short");
    status = file.CheckBounds(handle);
    if (!status.ok()) return status;
    Give(sink, {BytesOf({key.data(), key.size() - suffix}), {handle.offset(), handle.size()}});
  }
  return entry.status();
}

}  // namespace

// The id is worked out as BlockBasedTable::Open does, to compare with the MANIFEST's.
TableIdentity TableFile::Identity() const {
  const TableProperties& it = *properties;
  UniqueId64x2 id{};
  GetSstInternalUniqueId(it.db_id, it.db_session_id, it.orig_file_number, &id, /*force=*/true)
      .PermitUncheckedError();
  const uint64_t figures[] = {it.num_entries, it.raw_key_size,  it.raw_value_size,    it.data_size,
                              it.index_size,  it.creation_time, it.file_creation_time};
  return {size, {id[0], id[1]}, Hash64(reinterpret_cast<const char*>(figures), sizeof figures)};
}

extern "C" {

RawProperties sk_table_properties(const TableFile* file) noexcept {
  const TableProperties& it = *file->properties;
  TableSummary summary{
      .identity = file->Identity(),
      .data_bytes = it.data_size,
      .entries = it.num_entries,
      .range_deletions = it.num_range_deletions,
      .deletions = it.num_deletions,
      .recorded_filter_entries = it.num_filter_entries,
      .filter_bytes = std::max(it.filter_size, file->filter_handle.size()),
      .table_id = {},
      .format_version = file->footer.format_version(),
      .timestamp_size = static_cast<uint32_t>(file->StoredTimestampSize()),
      .filter_form = file->filter_form,
      .whole_keys = HoldsWholeKeys(it),
      .prefixes = HoldsPrefixes(it),
      .checksummed = file->footer.checksum_type() != kNoChecksum,
      .ingested = it.user_collected_properties.contains(ExternalSstFilePropertyNames::kVersion),
      .has_session_id = !it.db_session_id.empty(),
      .has_largest_sequence = it.key_largest_seqno != UINT64_MAX};
  if (std::string id; GetUniqueIdFromTableProperties(it, &id).ok()) {
    id.copy(reinterpret_cast<char*>(summary.table_id), sizeof summary.table_id);
  }
  const auto extra = it.user_collected_properties.find(kExtraBlocksProperty);
  const bool has_extra = extra != it.user_collected_properties.end();
  return {summary, BytesOf(it.column_family_name), BytesOf(file->filter_block_name),
          BytesOf(it.comparator_name), BytesOf(it.prefix_extractor_name),
          BytesOf(has_extra ? Slice(extra->second) : Slice()), has_extra};
}

void sk_table_partitions(const TableFile* file, const Sink<RawPartition>* sink,
                         Text* error) noexcept {
  Attempt(error, [&] {
    if (file->filter_form == FilterForm::Partitioned) return ListPartitions(*file, sink);
    const BlockHandle& handle = file->filter_handle;
    const Status status = file->CheckBounds(handle);
    if (status.ok()) Give(sink, {BytesOf(Slice()), {handle.offset(), handle.size()}});
    return status;
  });
}

void sk_table_read_block(const TableFile* file, BlockLocation location, uint8_t* buffer,
                         Text* error) noexcept {
  Attempt(error, [&] {
    return file->ReadBlock({location.offset, location.len}, reinterpret_cast<char*>(buffer));
  });
}

}  // extern "C"
}  // namespace skipstone
