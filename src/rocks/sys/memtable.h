#pragma once

#include "bridge.h"

namespace skipstone {

// RocksDB offers no way from a memtable to its rep. While this is set, each of our reps that this
// thread opens an iterator on gives its filter to the sink.
struct RollCall {
  void (*sink)(void*, const MemtableFilter*) = nullptr;
  void* list = nullptr;
};
inline thread_local RollCall roll_call;

}  // namespace skipstone
