#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

// Gives each memtable a filter, whose memory is charged to `manager`. The memtables must be skip lists.
void FilterMemtables(ColumnFamilyOptions* options, SharedInstallation installation,
                     std::shared_ptr<WriteBufferManager> manager);

}  // namespace skipstone
