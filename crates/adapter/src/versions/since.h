// Telling RocksDB's versions apart. This needs only its public headers, so the preload library uses it too.
#pragma once

#include <memory>

#include "rocksdb/db.h"
#include "rocksdb/version.h"

// A difference is dated by the first version in `versions.txt` that has it.
#define SKIPSTONE_SINCE(major, minor) (ROCKSDB_MAJOR * 1000 + ROCKSDB_MINOR >= major * 1000 + minor)

namespace skipstone {

// What the opens in RocksDB's library fill in.
#if SKIPSTONE_SINCE(10, 1)
using OpenedDb = std::unique_ptr<ROCKSDB_NAMESPACE::DB>;
#else
using OpenedDb = ROCKSDB_NAMESPACE::DB*;
#endif

}  // namespace skipstone
