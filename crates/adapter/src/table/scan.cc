// Lists the key of every point entry in a table, tombstones and merge operands too.
#include "table/block_based/block_based_table_factory.h"
#include "table/table_builder.h"
#include "src/table/file.h"
#include "src/versions/differences.h"

namespace skipstone {

// The table reader refers to the members above it.
struct KeyScan : OwnedByRust {
  // Opens the table afresh and with no cache, so that a scan evicts nothing.
  Status Open(const TableFile& file) {
    options = file.source.options;
    suffix = kNumInternalBytes + file.StoredTimestampSize();
    std::unique_ptr<RandomAccessFileReader> reader;
    const Status status = RandomAccessFileReader::Create(file.source.fs, file.reader->file_name(),
                                                         options, &reader, nullptr);
    if (!status.ok()) return status;

    BlockBasedTableOptions uncached;
    uncached.no_block_cache = true;
    factory = std::make_unique<BlockBasedTableFactory>(uncached);
    // RocksDB asks this for the file's size.
    defaults.fs = file.source.fs;
    // Walking a table from end to end compares no keys, so any comparator serves.
    TableReaderOptions how = UnfilteredReaderOptions(defaults, no_extractor, options);
    how.largest_seqno = kMaxSequenceNumber;
    // The name may have passed to another table since `file` was opened.
    const TableIdentity identity = file.Identity();
    how.unique_id = {identity.unique_id[0], identity.unique_id[1]};
    reading.fill_cache = false;
    reading.total_order_seek = true;
    reading.readahead_size = 256 << 10;
    return factory->NewTableReader(reading, how, std::move(reader), file.size, &table, true);
  }

  Status Advance(const Sink<Bytes>* sink, bool* ended) {
    if (!entry) {
      entry.reset(table->NewIterator(reading, nullptr, nullptr, /*skip_filters=*/true,
                                     TableReaderCaller::kSSTFileReader));
      entry->SeekToFirst();
    }
    for (bool wanted = true; wanted && entry->Valid(); entry->Next()) {
      const Slice key = entry->key();
      if (key.size() < suffix) return Status::Corruption("a key is too short");
      wanted = Give(sink, BytesOf({key.data(), key.size() - suffix}));
    }
    *ended = !entry->Valid();
    return entry->status();
  }

  ImmutableOptions defaults = DefaultOptions();
  FileOptions options;
  ReadOptions reading;
  const SharedExtractor no_extractor;
  size_t suffix = 0;
  std::unique_ptr<BlockBasedTableFactory> factory;
  std::unique_ptr<TableReader> table;
  std::unique_ptr<InternalIterator> entry;
};

extern "C" {

KeyScan* sk_scan_open(const TableFile* file, Text* error) noexcept {
  auto scan = std::make_unique<KeyScan>();
  return Attempt(error, [&] { return scan->Open(*file); }) ? scan.release() : nullptr;
}

bool sk_scan_advance(KeyScan* scan, const Sink<Bytes>* sink, Text* error) noexcept {
  bool ended = false;
  Attempt(error, [&] { return scan->Advance(sink, &ended); });
  return ended;
}

}  // extern "C"
}  // namespace skipstone
