#pragma once

#include "bridge.h"
#include "table/table_reader.h"

namespace skipstone {

// Wraps a block-based table that was opened with no filter, so that lookups ask `table` first.
// Takes over the reference to `table`.
std::unique_ptr<TableReader> NewShim(std::unique_ptr<TableReader> inner, const TableFile& file,
                                     const rust::Table* table);

}  // namespace skipstone
