// libskipstone_preload.so, which stands in for RocksDB's opens and for DestroyDB.
//
// It is loaded into every child process too, whatever RocksDB that has, if any. So it needs only the C
// library, and looks inside none of RocksDB's objects. The rest is loaded at the first open.
#include <cstdio>
#include <cstdlib>

#include "preload/host.h"
#include "preload/loader.h"
#include "rocksdb/utilities/optimistic_transaction_db.h"
#include "rocksdb/utilities/transaction_db.h"
#include "src/versions/since.h"

using namespace rocksdb;
using namespace skipstone;

namespace {

// RocksDB's function that `own` stands in for. Being inlined, this sees the program's return address.
template <typename Function>
[[gnu::always_inline]] inline Function* Displaced(Function* own) {
  if (void* found = FindDisplaced(reinterpret_cast<void*>(own), __builtin_return_address(0))) {
    return reinterpret_cast<Function*>(found);
  }
  std::fputs("skipstone: cannot find RocksDB's own open\n", stderr);
  std::abort();
}

using Path = const std::string&;
using Owner = OpenedDb*;

template <typename Function>
const PreloadCalls* CallsOf(Function* real, Path path) {
  return CallsFor(reinterpret_cast<void*>(real), path.c_str());
}

// In these three, `open` calls RocksDB's function `real`.

template <typename Function, typename Db, typename Open>
Status One(Function* real, const Options& options, Path path, Db* db, Open open) {
  const auto* calls = CallsOf(real, path);
  if (!calls) return open(options);
  const Opening opening{Setting(), true};
  return (opening.*calls->one)(options, open, [db] { return std::to_address(*db); });
}

template <typename Function, typename Open>
Status Each(Function* real, const DBOptions& options, Path path, const Families& families, const Handles* handles,
            Open open) {
  const auto* calls = CallsOf(real, path);
  if (!calls) return open(options, families);
  const Opening opening{Setting(), true};
  return (opening.*calls->each)(options, families, open, handles);
}

template <typename Function, typename Db, typename Open>
Status Transactions(Function* real, Path path, Db** db, const TransactionDBOptions* locking, Open open) {
  const auto* calls = CallsOf(real, path);
  if (!calls) return open();
  return calls->transactions(open, [db] { return *db; }, locking);
}

}  // namespace

// The opens of optimistic and TTL databases call these, as does the C API.

Status DB::Open(const Options& options, Path path, Owner db) {
  auto* real = Displaced<Status(const Options&, Path, Owner)>(Open);
  return One(real, options, path, db, [&](auto& ours) { return real(ours, path, db); });
}

Status DB::Open(const DBOptions& options, Path path, const Families& families, Handles* handles, Owner db) {
  auto* real = Displaced<Status(const DBOptions&, Path, const Families&, Handles*, Owner)>(Open);
  return Each(real, options, path, families, handles,
              [&](auto& ours, auto& each) { return real(ours, path, each, handles, db); });
}

Status DB::OpenForReadOnly(const Options& options, Path path, Owner db, bool no_log) {
  auto* real = Displaced<Status(const Options&, Path, Owner, bool)>(OpenForReadOnly);
  return One(real, options, path, db, [&](auto& ours) { return real(ours, path, db, no_log); });
}

Status DB::OpenForReadOnly(const DBOptions& options, Path path, const Families& families, Handles* handles, Owner db,
                           bool no_log) {
  auto* real = Displaced<Status(const DBOptions&, Path, const Families&, Handles*, Owner, bool)>(OpenForReadOnly);
  return Each(real, options, path, families, handles,
              [&](auto& ours, auto& each) { return real(ours, path, each, handles, db, no_log); });
}

Status DB::OpenAsSecondary(const Options& options, Path path, Path own_path, Owner db) {
  auto* real = Displaced<Status(const Options&, Path, Path, Owner)>(OpenAsSecondary);
  return One(real, options, path, db, [&](auto& ours) { return real(ours, path, own_path, db); });
}

Status DB::OpenAsSecondary(const DBOptions& options, Path path, Path own_path, const Families& families,
                           Handles* handles, Owner db) {
  auto* real = Displaced<Status(const DBOptions&, Path, Path, const Families&, Handles*, Owner)>(OpenAsSecondary);
  return Each(real, options, path, families, handles,
              [&](auto& ours, auto& each) { return real(ours, path, own_path, each, handles, db); });
}

Status TransactionDB::Open(const Options& options, const TransactionDBOptions& locking, Path path,
                           TransactionDB** db) {
  auto* real = Displaced<Status(const Options&, const TransactionDBOptions&, Path, TransactionDB**)>(Open);
  return Transactions(real, path, db, &locking, [&] {
    return One(real, options, path, db, [&](auto& ours) { return real(ours, locking, path, db); });
  });
}

Status TransactionDB::Open(const DBOptions& options, const TransactionDBOptions& locking, Path path,
                           const Families& families, Handles* handles, TransactionDB** db) {
  auto* real = Displaced<Status(const DBOptions&, const TransactionDBOptions&, Path, const Families&, Handles*,
                                TransactionDB**)>(Open);
  return Transactions(real, path, db, &locking, [&] {
    return Each(real, options, path, families, handles,
                [&](auto& ours, auto& each) { return real(ours, locking, path, each, handles, db); });
  });
}

// Its other two opens call this one, which gets its gate from DB::Open.
Status OptimisticTransactionDB::Open(const DBOptions& options, const OptimisticTransactionDBOptions& optimistic,
                                     Path path, const Families& families, Handles* handles,
                                     OptimisticTransactionDB** db) {
  auto* real = Displaced<Status(const DBOptions&, const OptimisticTransactionDBOptions&, Path, const Families&,
                                Handles*, OptimisticTransactionDB**)>(Open);
  return Transactions(real, path, db, nullptr, [&] { return real(options, optimistic, path, families, handles, db); });
}

Status rocksdb::DestroyDB(Path path, const Options& options, const Families& families) {
  auto* real = Displaced(DestroyDB);
  const auto destroy = [&] { return real(path, options, families); };
  const auto* calls = CallsOf(real, path);
  if (!calls) return destroy();
  const Opening opening{Setting(), true};
  return (opening.*calls->destroy)(path, options, families, destroy);
}

// An open of another version or ABI may have another name, and so pass all of the above by. Every version
// calls this as it makes a database, under one name, so this is where such a RocksDB is reported.
namespace ROCKSDB_NAMESPACE {

void DumpRocksDBBuildVersion(Logger* log) {
  void* real = FindDisplaced(reinterpret_cast<void*>(DumpRocksDBBuildVersion), __builtin_return_address(0));
  if (!real) return;
  if (Setting()) CheckHost(real);
  reinterpret_cast<decltype(&DumpRocksDBBuildVersion)>(real)(log);
}

}  // namespace ROCKSDB_NAMESPACE
