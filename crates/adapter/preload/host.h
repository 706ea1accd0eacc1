// Decides whether a RocksDB that the program has loaded can be served, and tells the operator if not.
#pragma once

#include "src/c_api/opening.h"

#pragma GCC visibility push(hidden)
namespace skipstone {

// The value of SKIPSTONE, or null if that is unset or empty.
const char* Setting();

// Whether the RocksDB that holds `address` has the version and ABI that this library was built for. If not,
// standard error is told, once for each such RocksDB.
bool CheckHost(const void* address);

// Our library, for a call of RocksDB's function `real` on the database at `path`. It is null if that call
// goes on as stock.
const PreloadCalls* CallsFor(const void* real, const char* path);

}  // namespace skipstone
#pragma GCC visibility pop
