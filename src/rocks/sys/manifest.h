#pragma once

#include "bridge.h"
#include "db/version_edit.h"

namespace skipstone {

// The result borrows the table's keys.
ListedTable Listed(const FileMetaData& file, int level);

}  // namespace skipstone
