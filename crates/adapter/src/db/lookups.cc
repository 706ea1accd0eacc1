// Sends lookups of keys, single and in batches, through the gate.
#include <limits>

#include "src/db/interceptor.h"
#include "src/table/read_context.h"
#include "src/versions/differences.h"
#include "util/defer.h"

namespace skipstone {
namespace {

// Every lookup of one key ends in GetImpl, which is also all that a transaction or an indexed write
// batch calls. By then the transaction has taken its lock, and looked among its own writes.
constexpr Virtual<Status(const ReadOptions&, const Slice&, DBImpl::GetImplOptions&)> kGetImpl(
    &DBImpl::GetImpl);
constexpr Virtual<Status(const ReadOptions&, ColumnFamilyHandle*, const Slice&, PinnableSlice*,
                     std::string*)>
    kGet(&DBImpl::Get);
constexpr Virtual<void(const ReadOptions&, size_t, ColumnFamilyHandle**, const Slice*, PinnableSlice*,
                   std::string*, Status*, bool)>
    kMultiGet(&DBImpl::MultiGet);
constexpr Virtual<void(const ReadOptions&, size_t, ColumnFamilyHandle**, const Slice*,
                   PinnableWideColumns*, Status*, bool)>
    kEntities(&DBImpl::MultiGetEntity);
constexpr Virtual<void(const ReadOptions&, ColumnFamilyHandle*, size_t, const Slice*,
                   PinnableWideColumns*, Status*, bool)>
    kEntitiesOfOneFamily(&DBImpl::MultiGetEntity);

// With these options RocksDB may answer an absent key with an error.
bool MayBeRefused(const ReadOptions& options, Env::IOActivity activity) {
  return options.timestamp ||
         options.value_size_soft_limit != std::numeric_limits<uint64_t>::max() ||
         (options.io_activity != Env::IOActivity::kUnknown && options.io_activity != activity);
}

// A batch looks at the clock before it looks at a filter.
bool IsLate(const DBImpl* db, const ReadOptions& options) {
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

bool IsPastTheGate() { return read_context.gate.decision != GateDecision::NotChecked; }

// This is inlined because RocksDB's lookups overflow the CPU's return-address predictor. Each further frame
// then costs a mispredicted return.
template <typename Read>
[[gnu::flatten, gnu::always_inline]] inline Status LookUp(DBImpl* db, ReadKind kind, ColumnFamilyHandle* handle, const Slice& key, Read read) {
  const ColumnFamilyData* family = PrefetchedFamilyOf(handle);
  Status status = Status::NotFound();
  const auto keep = [&](bool* found) { *found = (status = read()).ok(); };
  Callback<decltype(keep)> callback{keep, nullptr};
  const NextStep next = skipstone_gate_get(InstallationOf(db), kind, family, BytesOf(key),
                                           callback.template Call<bool*>, &callback);
  if (callback.thrown) std::rethrow_exception(callback.thrown);
  if (next == NextStep::ReadExpectingHit) {
    const SaveAndRestore<GateState> scope(&read_context.gate, {GateDecision::ExpectHit, nullptr});
    status = read();
    if (!status.ok()) skipstone_gate_missed(InstallationOf(db), kind, family);
  } else if (next == NextStep::Read) {
    status = read();
  }
  return status;
}

Status Get(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family, const Slice& key,
           PinnableSlice* value, std::string* timestamp) {
  const auto read = [&] { return kGet.Original(db, options, family, key, value, timestamp); };
  if (IsPastTheGate() || MayBeRefused(options, Env::IOActivity::kGet)) return read();
  value->Reset();
  if (timestamp) timestamp->clear();
  return LookUp(db, ReadKind::Get, family, key, read);
}

// A plain Get has been past the gate before it gets here.
ReadKind KindOf(const ReadOptions& options, const DBImpl::GetImplOptions& wanted) {
  if (wanted.merge_operands) return ReadKind::MergeOperands;
  if (options.io_activity == Env::IOActivity::kGetEntity) return ReadKind::Entity;
  const bool may_exist = options.read_tier == kBlockCacheTier &&
                     options.io_activity == Env::IOActivity::kUnknown;
  return may_exist ? ReadKind::MayExist : ReadKind::Transaction;
}

Status GetImpl(DBImpl* db, const ReadOptions& options, const Slice& key,
               DBImpl::GetImplOptions& wanted) {
  const auto read = [&] { return kGetImpl.Original(db, options, key, wanted); };
  if (IsPastTheGate() || MayBeRefused(options, options.io_activity) || AsksMoreThanTheGateKnows(wanted)) return read();
  if (wanted.timestamp) wanted.timestamp->clear();
  if (const GetMergeOperandsOptions* operands = wanted.get_merge_operands_options) {
    for (int i = 0; i < operands->expected_max_number_of_operands; ++i) {
      wanted.merge_operands[i].Reset();
    }
  }
  return LookUp(db, KindOf(options, wanted), wanted.column_family, key, read);
}

template <typename Value>
struct Batch {
  size_t count;
  ColumnFamilyHandle** families;
  const Slice* keys;
  Value* values;
  Status* statuses;
};

// A move would replace the string that the caller may have given the slice as its buffer.
void Deliver(PinnableSlice& read, PinnableSlice& callers) {
  callers.Reset();
  if (read.IsPinned()) return callers.PinSlice(read, &read);
  callers.PinSelf(read);
}

void Deliver(PinnableWideColumns& read, PinnableWideColumns& callers) { callers = std::move(read); }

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

template <typename Value, typename Read>
void LookUpEach(DBImpl* db, ReadKind kind, const Batch<Value>& all, Read read) {
  const auto keep = [&](const size_t* places, size_t count, bool* found) {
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
  if (!asked) ReadSome(all, nullptr, all.count, read);
}

void MultiGet(DBImpl* db, const ReadOptions& options, size_t count, ColumnFamilyHandle** families,
              const Slice* keys, PinnableSlice* values, std::string* timestamps, Status* statuses,
              bool sorted) {
  if (MayBeRefused(options, Env::IOActivity::kMultiGet) || IsLate(db, options) || timestamps) {
    return kMultiGet.Original(db, options, count, families, keys, values, timestamps, statuses,
                              sorted);
  }
  const Batch<PinnableSlice> all{count, families, keys, values, statuses};
  LookUpEach(db, ReadKind::MultiGet, all, [&](const Batch<PinnableSlice>& some) {
    kMultiGet.Original(db, options, some.count, some.families, some.keys, some.values, nullptr,
                       some.statuses, sorted);
  });
}

void Entities(DBImpl* db, const ReadOptions& options, size_t count, ColumnFamilyHandle** families,
              const Slice* keys, PinnableWideColumns* values, Status* statuses, bool sorted) {
  const auto read = [&](const Batch<PinnableWideColumns>& some) {
    kEntities.Original(db, options, some.count, some.families, some.keys, some.values,
                       some.statuses, sorted);
  };
  const Batch<PinnableWideColumns> all{count, families, keys, values, statuses};
  // RocksDB answers a null argument to these with an error.
  if (MayBeRefused(options, Env::IOActivity::kMultiGetEntity) || IsLate(db, options) ||
      !families || !keys || !values || std::count(families, families + count, nullptr) > 0) {
    return read(all);
  }
  LookUpEach(db, ReadKind::Entity, all, read);
}

void EntitiesOfOneFamily(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family,
                         size_t count, const Slice* keys, PinnableWideColumns* values,
                         Status* statuses, bool sorted) {
  if (!family) {
    return kEntitiesOfOneFamily.Original(db, options, family, count, keys, values, statuses, sorted);
  }
  std::vector<ColumnFamilyHandle*> families(count, family);
  Entities(db, options, count, families.data(), keys, values, statuses, sorted);
}

}  // namespace

void OverrideLookups(VirtualTable& table) {
  kGet.Override(table, Get);
  kGetImpl.Override(table, GetImpl);
  kMultiGet.Override(table, MultiGet);
  kEntities.Override(table, Entities);
  kEntitiesOfOneFamily.Override(table, EntitiesOfOneFamily);
}

}  // namespace skipstone
