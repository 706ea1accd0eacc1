#pragma once

#include "src/table/source.h"
#include "table/table_builder.h"
#include "table/table_reader.h"

namespace skipstone {

// Wraps a block-based table that RocksDB has just opened with no filter, so that its reads ask ours first.
void AddShim(const Installation* installation, const TableSource& source,
             const ReadOptions& read_options, const TableReaderOptions& options, bool prefetch,
             std::unique_ptr<TableReader>* table);

}  // namespace skipstone
