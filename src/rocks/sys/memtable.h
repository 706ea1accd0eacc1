#pragma once

#include <vector>

#include "bridge.h"

namespace skipstone {

// RocksDB offers no way from a memtable to its rep. While this is set, each of our reps that this
// thread opens an iterator on adds its filter to the list.
inline thread_local std::vector<const rust::MemtableFilter*>* memtable_roll_call = nullptr;

}  // namespace skipstone
