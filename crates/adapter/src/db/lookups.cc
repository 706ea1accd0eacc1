// Sends lookups of keys, single and in batches, through the gate.
#include "src/db/gated_read.h"
#include "src/versions/differences.h"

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

constexpr auto kNoOwnWrites = [](const Slice&) { return false; };

// RocksDB's lookups overflow the CPU's return-address predictor, so each further frame costs a mispredicted
// return. That is why these functions, and each `read`, are inlined.
template <typename Read>
[[gnu::always_inline]] inline Status ReadExpectingHit(DBImpl* db, ReadKind kind, const ColumnFamilyData* family, Read read) {
  const SaveAndRestore<GateState> scope(&read_context.gate, {GateDecision::ExpectHit, nullptr});
  Status status = read();
  if (!status.ok()) skipstone_gate_missed(InstallationOf(db), kind, family);
  return status;
}

template <typename Read>
[[gnu::always_inline]] inline Status LookUp(DBImpl* db, ReadKind kind, ColumnFamilyHandle* handle, const Slice& key, Read read) {
  const ColumnFamilyData* family = PrefetchedFamilyOf(handle);
  Status status = Status::NotFound();
  const auto keep = [&](bool* found) { *found = (status = read()).ok(); };
  Callback<decltype(keep)> callback{keep, nullptr};
  const NextStep next = skipstone_gate_get(InstallationOf(db), kind, family, BytesOf(key),
                                           callback.template Call<bool*>, &callback);
  if (callback.thrown) std::rethrow_exception(callback.thrown);
  if (next == NextStep::ReadExpectingHit) return ReadExpectingHit(db, kind, family, read);
  if (next == NextStep::Read) status = read();
  return status;
}

// A database that only reads may have a Get of its own. In a writable one, Get only repacks its arguments for
// GetImpl. Doing that here saves three frames.
template <bool kWritable>
Status Get(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family, const Slice& key,
           PinnableSlice* value, std::string* timestamp) {
  if (MayBeRefused(options, Env::IOActivity::kGet)) return kGet.Original(db, options, family, key, value, timestamp);
  const auto read = [&]() __attribute__((always_inline)) {
    if (!kWritable) return kGet.Original(db, options, family, key, value, timestamp);
    ReadOptions of_get = options;
    of_get.io_activity = Env::IOActivity::kGet;
    DBImpl::GetImplOptions wanted;
    wanted.column_family = family;
    wanted.value = value;
    wanted.timestamp = timestamp;
    return kGetImpl.Original(db, of_get, key, wanted);
  };
  value->Reset();
  if (IsPastTheGate()) return read();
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
  const auto read = [&]() __attribute__((always_inline)) { return kGetImpl.Original(db, options, key, wanted); };
  if (IsPastTheGate() || MayBeRefused(options, options.io_activity) || AsksMoreThanTheGateKnows(wanted)) return read();
  if (wanted.timestamp) wanted.timestamp->clear();
  if (const GetMergeOperandsOptions* operands = wanted.get_merge_operands_options) {
    for (int i = 0; i < operands->expected_max_number_of_operands; ++i) {
      wanted.merge_operands[i].Reset();
    }
  }
  return LookUp(db, KindOf(options, wanted), wanted.column_family, key, read);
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
  }, kNoOwnWrites);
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
  LookUpEach(db, ReadKind::Entity, all, read, kNoOwnWrites);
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

bool IsIntercepted(const DBImpl* db) { return kGetImpl.IsOverriddenBy(db, GetImpl); }

void OverrideLookups(VirtualTable& table, bool writable) {
  kGet.Override(table, writable ? Get<true> : Get<false>);
  kGetImpl.Override(table, GetImpl);
  kMultiGet.Override(table, MultiGet);
  kEntities.Override(table, Entities);
  kEntitiesOfOneFamily.Override(table, EntitiesOfOneFamily);
}

}  // namespace skipstone
