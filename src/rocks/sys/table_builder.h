#pragma once

#include "bridge.h"
#include "table/table_builder.h"

namespace skipstone {

// Takes over the builder of `file`, and has the table's sidecars made beside it, if it is to have any.
TableBuilder* WithSidecars(TableBuilder* inner, const Installation* installation,
                           const TableBuilderOptions& options, const WritableFileWriter& file);

}  // namespace skipstone
