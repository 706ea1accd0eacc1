// What the preload library asks of the dynamic loader.
#pragma once

#pragma GCC visibility push(hidden)
namespace skipstone {

// The file that `address` was loaded from.
const char* FileOf(const void* address);

// A handle on the library that holds `address`, which then stays loaded. It is null for the program itself.
void* LibraryOf(const void* address);

// What the loader would have bound, for `caller`, in place of our function `own`. It may be null.
void* FindDisplaced(const void* own, const void* caller);

// Loads libskipstone, from beside the preload library, so that it uses the RocksDB that holds `rocksdb`.
// On failure it returns null and sets `problem`.
void* LoadLibraryFor(const void* rocksdb, const char** problem);

// An address in the first loaded object that has RocksDB's code in it, exported or not. It may be null.
const void* FindAnyRocksDb();

}  // namespace skipstone
#pragma GCC visibility pop
