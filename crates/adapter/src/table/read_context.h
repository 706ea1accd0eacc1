// The state of the read that a thread is in.
//
// RocksDB lies between the gate and the shim, and has no argument in which to pass our state down. So the
// layers above leave it here, for the layers beneath on the same thread. Whoever sets a field restores it
// afterwards, because a merge operator or a listener may start a read inside another.
#pragma once

#include <span>

#include "src/ffi/bridge.h"
#include "table/get_context.h"

namespace skipstone {

// A key that the shim has let through to RocksDB's table reader.
struct Lookup {
  GetContext* context;
  GetContext::GetState state_before;
  Answer answer;
};

// A probe of a filter block that RocksDB holds in its cache. The block does not know its table.
struct CachedProbe {
  const TableShim* table;
  bool reached_block = false;
  Answer answer = Answer::Unknown;
};

struct ReadContext {
  // Set by the gate, for the shim and the memtables.
  GateState gate{GateDecision::NotChecked, nullptr};
  // How many memtables in a row this thread's lookups have had to search. It alone is not restored.
  uint64_t memtable_searches = 0;
  // Set by the interceptor during a batch, so that the shim can tell each key's place in it.
  const Slice* batch_keys = nullptr;
  // Set by the shim, for the filter inside RocksDB's table reader to record its answers in.
  std::span<Lookup> lookups;
  // Set by that filter, for the cached block.
  CachedProbe* cached_probe = nullptr;
  // Set by an iterator during a seek that is known to be the user's own, or to go forward.
  const RawSeek* seek = nullptr;
  // Set while a version's memtables are listed. RocksDB offers no way from a memtable to its rep, so each
  // of our reps gives itself to this sink when an iterator is opened on it.
  const Sink<MemtableKeys>* memtables = nullptr;
};

inline constinit thread_local ReadContext read_context;

}  // namespace skipstone
