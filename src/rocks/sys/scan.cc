// Lists the key of every point entry in a table, tombstones and merge operands too.
#include "table/block_based/block_based_table_factory.h"
#include "table/table_builder.h"
#include "table_file.h"

namespace skipstone {

// Returns false to stop the scan.
using KeySink = bool (*)(void* state, Bytes key);

namespace {

// Opens the table afresh and with no cache, so that a scan evicts nothing.
Status Scan(const TableFile& file, KeySink sink, void* state) {
  std::unique_ptr<RandomAccessFileReader> reader;
  Status status = RandomAccessFileReader::Create(file.source.fs, file.reader->file_name(),
                                                 file.source.options, &reader, nullptr);
  if (!status.ok()) return status;

  BlockBasedTableOptions uncached;
  uncached.no_block_cache = true;
  const BlockBasedTableFactory factory(uncached);
  // Walking a table from end to end compares no keys, so any comparator serves.
  const ImmutableOptions& defaults = DefaultOptions();
  const std::shared_ptr<const SliceTransform> no_extractor;
  TableReaderOptions how(defaults, no_extractor, nullptr, file.source.options,
                         defaults.internal_comparator, 0, /*skip_filters=*/true);
  how.largest_seqno = kMaxSequenceNumber;
  ReadOptions reading;
  reading.fill_cache = false;
  reading.total_order_seek = true;
  reading.readahead_size = 256 << 10;
  std::unique_ptr<TableReader> table;
  status = factory.NewTableReader(reading, how, std::move(reader), file.size, &table, true);
  if (!status.ok()) return status;

  const std::unique_ptr<InternalIterator> entry(table->NewIterator(
      reading, nullptr, nullptr, /*skip_filters=*/true, TableReaderCaller::kSSTFileReader));
  const size_t suffix = kNumInternalBytes + file.StoredTimestampSize();
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    const Slice key = entry->key();
    if (key.size() < suffix) return Status::Corruption("a key is too short");
    if (!sink(state, {key.data(), key.size() - suffix})) return Status::Aborted("stopped");
  }
  return entry->status();
}

}  // namespace

extern "C" bool sk_table_scan(const TableFile* file, KeySink sink, void* state,
                              rust::Text* error) noexcept {
  return Attempt(error, [&] { return Scan(*file, sink, state); });
}

}  // namespace skipstone
