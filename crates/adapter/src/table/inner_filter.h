#pragma once

#include "src/table/file.h"

namespace skipstone {

// Whether the user's options have RocksDB pin this table's filter, or its partitions, in the block cache.
bool WouldPinFilter(const BlockBasedTable::Rep& rep, const TableFile& file,
                    const TableReaderOptions& options);

// Puts a filter reader inside RocksDB's reader of a table, if the shim's placement calls for one.
// `prefetch` says whether RocksDB would have read the filter into the block cache at this open.
void AddInnerFilter(BlockBasedTable* table, const TableFile& file, const TableShim* shim,
                    bool prefetch);

}  // namespace skipstone
