// The one piece of code that finds a table's filter and properties, for every user of them.
#pragma once

#include <string>

#include "bridge.h"
#include "file/random_access_file_reader.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/format.h"

namespace skipstone {

// Mirrors `FilterForm` in table_file.rs.
enum class FilterForm : uint8_t { kNone, kWhole, kPartitioned, kObsolete, kForeign };

class TableFile {
 public:
  // Borrows the file of a table that RocksDB has open.
  Status Borrow(const BlockBasedTable::Rep& rep);

  Status Open(const std::shared_ptr<FileSystem>& fs, const FileOptions& options,
              const std::string& path);

  // Takes what the column family's options say about keys and about the block cache.
  void Configure(const Comparator& comparator, const BlockBasedTableOptions* options);

  // Reads a block and its trailer into `buffer`, and checks it whatever the user's ReadOptions say.
  Status ReadBlock(const BlockHandle& handle, char* buffer) const;
  Status ReadBlock(const BlockHandle& handle, BlockContents* contents) const;
  Status CheckBounds(const BlockHandle& handle) const;

  RandomAccessFileReader* reader = nullptr;
  uint64_t size = 0;
  Footer footer;
  std::shared_ptr<const TableProperties> properties;
  FilterForm filter_form = FilterForm::kNone;
  BlockHandle filter_handle = BlockHandle::NullBlockHandle();
  std::string filter_block_name;
  size_t timestamp_size = 0;
  // Set if the user asked for this table's filter to be kept in the block cache.
  std::shared_ptr<Cache> filter_cache;

 private:
  Status FindFilter();

  std::unique_ptr<RandomAccessFileReader> owned_reader_;
};

}  // namespace skipstone
