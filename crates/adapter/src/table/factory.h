#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

// Gives the options our table factory, made from a copy of their own, which must be a plain one.
void FilterTables(ColumnFamilyOptions* options, SharedInstallation installation, double bits_per_key);

// Takes our table factory out of the options, if they have it.
void UnfilterTables(ColumnFamilyOptions* options);

}  // namespace skipstone
