#pragma once

#include "src/ffi/bridge.h"
#include "table/block_based/block_based_table_factory.h"
#include "table/table_builder.h"

namespace skipstone {

// Makes RocksDB's builder with `stock`, which must be RocksDB's own class, and follows the plan. Takes
// over `extra`, which may be null.
TableBuilder* NewPlannedBuilder(const BlockBasedTableFactory& stock, const TableBuilderOptions& options,
                                WritableFileWriter* file, const BuildPlan& plan, ExtraFilters* extra);

}  // namespace skipstone
