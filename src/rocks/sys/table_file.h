// The one piece of code that finds a table's filter and properties, for every user of them.
#pragma once

#include <string>

#include "bridge.h"
#include "file/random_access_file_reader.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/format.h"

namespace skipstone {

// What it takes to open a table, and what its column family's options say about it.
struct TableSource {
  // For a table outside any open database.
  TableSource() : fs(FileSystem::Default()) {}

  TableSource(std::shared_ptr<FileSystem> files, const EnvOptions& how, const Comparator& order,
              const BlockBasedTableOptions* table, bool for_hits = false)
      : fs(std::move(files)),
        options(how),
        comparator(order.Name()),
        timestamp_size(order.timestamp_size()),
        block_cache(table ? table->block_cache : nullptr),
        cache_filters(table && table->cache_index_and_filter_blocks),
        filters_for_hits(for_hits) {}

  std::shared_ptr<FileSystem> fs;
  FileOptions options;
  // Empty where the comparator is not at hand.
  std::string comparator;
  size_t timestamp_size = 0;
  std::shared_ptr<Cache> block_cache;
  bool cache_filters = false, filters_for_hits = false;
};

const ImmutableOptions& DefaultOptions();

class TableFile {
 public:
  explicit TableFile(TableSource from) : source(std::move(from)) {}

  // Borrows the file of a table that RocksDB has open. If it was opened with checksums off, its
  // properties may be damaged, and are read again.
  Status Borrow(const BlockBasedTable::Rep& rep, bool checksummed);

  Status OpenAt(const std::string& path);

  // The bytes of timestamp that end each key in the file.
  size_t StoredTimestampSize() const;

  // Reads a block and its trailer into `buffer`, and checks it whatever the user's ReadOptions say.
  Status ReadBlock(const BlockHandle& handle, char* buffer) const;
  Status ReadBlock(const BlockHandle& handle, BlockContents* contents) const;
  Status CheckBounds(const BlockHandle& handle) const;

  const TableSource source;
  RandomAccessFileReader* reader = nullptr;
  uint64_t size = 0;
  Footer footer;
  std::shared_ptr<const TableProperties> properties;
  FilterForm filter_form = FilterForm::None;
  BlockHandle filter_handle = BlockHandle::NullBlockHandle();
  std::string filter_block_name;

 private:
  Status FindFilter();
  Status ReadProperties(Slice place);

  std::unique_ptr<RandomAccessFileReader> owned_reader_;
};

}  // namespace skipstone
