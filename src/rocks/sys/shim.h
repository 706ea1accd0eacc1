#pragma once

#include "bridge.h"
#include "table/table_reader.h"

namespace skipstone {

// Wraps a block-based table that was opened with no filter, so that lookups ask `table` first.
// Takes over `table`. `filters_chosen` says whether the user's own options have a filter policy.
std::unique_ptr<TableReader> NewShim(std::unique_ptr<TableReader> inner, const TableFile& file,
                                     TableHold* table, bool filters_chosen);

}  // namespace skipstone
