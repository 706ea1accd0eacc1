// A table's file: finds its properties and its filter, and reads blocks.
#pragma once

#include <string>

#include "src/table/source.h"
#include "file/random_access_file_reader.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/format.h"

namespace skipstone {

// A table's filter is looked up under one name only. Ours share RocksDB's, so that each side finds the
// other's blocks.
inline constexpr char kFilterName[] = "rocksdb.BuiltinBloomFilter";

// The table property that locates the extra blocks.
inline constexpr char kExtraBlocksProperty[] = "skipstone.extra.blocks";

const ImmutableOptions& DefaultOptions();

class TableFile : public OwnedByRust {
 public:
  explicit TableFile(TableSource from) : source(std::move(from)) {}

  // Borrows the file of a table that RocksDB has open. If it was opened with checksums off, its
  // properties may be damaged, and are read again.
  Status Borrow(const BlockBasedTable::Rep& rep, bool checksummed);

  Status OpenAt(std::string path);

  TableIdentity Identity() const;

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
