// What the lookups of a database and of a transaction share: which reads the gate may answer, and how a batch
// is divided between the gate and RocksDB.
#pragma once

#include <limits>

#include "src/db/interceptor.h"
#include "src/table/read_context.h"
#include "util/defer.h"

namespace skipstone {

// With these options RocksDB may answer an absent key with an error.
inline bool MayBeRefused(const ReadOptions& options, Env::IOActivity activity) {
  return options.timestamp ||
         options.value_size_soft_limit != std::numeric_limits<uint64_t>::max() ||
         (options.io_activity != Env::IOActivity::kUnknown && options.io_activity != activity);
}

// A batch looks at the clock before it looks at a filter.
inline bool IsLate(const DBImpl* db, const ReadOptions& options) {
  const uint64_t deadline = options.deadline.count();
  return deadline && db->GetSystemClock()->NowMicros() > deadline;
}

// A read that Rust calls back. An exception goes around Rust's frames, and on to the caller.
template <typename Read>
struct Callback {
  template <typename... Arguments>
  static void Call(void* place, Arguments... arguments) noexcept {
    auto* callback = static_cast<Callback*>(place);
    try {
      callback->read(arguments...);
    } catch (...) {
      callback->thrown = std::current_exception();
    }
  }

  Read read;
  std::exception_ptr thrown;
};

inline bool IsPastTheGate() { return read_context.gate.decision != GateDecision::NotChecked; }

template <typename Value>
struct Batch {
  size_t count;
  ColumnFamilyHandle** families;
  const Slice* keys;
  Value* values;
  Status* statuses;
};

// A move would replace the string that the caller may have given the slice as its buffer.
inline void Deliver(PinnableSlice& read, PinnableSlice& callers) {
  callers.Reset();
  if (read.IsPinned()) return callers.PinSlice(read, &read);
  callers.PinSelf(read);
}

inline void Deliver(PinnableWideColumns& read, PinnableWideColumns& callers) { callers = std::move(read); }

// Reads the keys at `places` as one batch. They keep their order, so a sorted batch stays sorted.
template <typename Value, typename Read>
void ReadSome(const Batch<Value>& all, const size_t* places, size_t count, Read read) {
  const auto read_in_context = [&](const Batch<Value>& some) {
    const SaveAndRestore<const Slice*> scope(&read_context.batch_keys, +some.keys);
    read(some);
  };
  if (count == all.count) {
    std::fill_n(all.statuses, count, Status::OK());
    return read_in_context(all);
  }
  std::vector<ColumnFamilyHandle*> families(count);
  std::vector<Slice> keys(count);
  std::vector<Value> values(count);
  std::vector<Status> statuses(count);
  for (size_t i = 0; i < count; ++i) {
    families[i] = all.families[places[i]];
    keys[i] = all.keys[places[i]];
  }
  read_in_context(Batch<Value>{count, families.data(), keys.data(), values.data(), statuses.data()});
  for (size_t i = 0; i < count; ++i) {
    if (statuses[i].ok()) Deliver(values[i], all.values[places[i]]);
    all.statuses[places[i]] = std::move(statuses[i]);
  }
}

// Whether `is_written` holds for a key of the batch that is not at one of the sorted `places`.
template <typename Value, typename IsWritten>
bool IsAnyOtherWritten(const Batch<Value>& all, std::span<const size_t> places, IsWritten is_written) {
  auto next = places.begin();
  for (size_t i = 0; i < all.count; ++i) {
    if (next != places.end() && *next == i) {
      ++next;
    } else if (is_written(all.keys[i])) {
      return true;
    }
  }
  return false;
}

// Gives `read` the keys that pass the gate, and answers for the rest.
//
// `is_written` says whether the reader has a write of its own for a key, of which the gate knows nothing. If
// the gate rejects such a key, `read` gets the whole batch.
template <typename Value, typename Read, typename IsWritten>
void LookUpEach(DBImpl* db, ReadKind kind, const Batch<Value>& all, Read read, IsWritten is_written) {
  std::optional<bool> rejects_own_write;
  const auto keep = [&](const size_t* places, size_t count, bool* found) {
    // In an audit some of `places` are rejected keys, and to find one of those would be a mismatch.
    const size_t passed = read_context.gate.decision == GateDecision::Audit ? 0 : count;
    rejects_own_write = IsAnyOtherWritten(all, {places, passed}, is_written);
    if (*rejects_own_write) return;
    ReadSome(all, places, count, read);
    for (size_t i = 0; i < count; ++i) found[i] = all.statuses[places[i]].ok();
  };
  for (size_t i = 0; i < all.count; ++i) {
    all.values[i].Reset();
    all.statuses[i] = Status::NotFound();
  }
  Callback<decltype(keep)> callback{keep, nullptr};
  const bool asked = !IsPastTheGate() && skipstone_gate_get_each(
      InstallationOf(db), kind, all.families, AsBytes(all.keys), all.count,
      callback.template Call<const size_t*, size_t, bool*>, &callback);
  if (callback.thrown) std::rethrow_exception(callback.thrown);
  if (!asked || (rejects_own_write ? *rejects_own_write : IsAnyOtherWritten(all, {}, is_written))) {
    ReadSome(all, nullptr, all.count, read);
  }
}

}  // namespace skipstone
