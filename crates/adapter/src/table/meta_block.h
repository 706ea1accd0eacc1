#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

// Checks that every entry of a metaindex or properties block lies within it. RocksDB's own check
// adds the lengths in 32 bits, and misses an entry whose header runs past the end.
Status CheckMetaBlock(Slice block);

}  // namespace skipstone
