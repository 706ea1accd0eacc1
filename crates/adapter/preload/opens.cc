// libskipstone_preload.so, which stands in for RocksDB's opens and for DestroyDB.
//
// It is loaded into every child process too, whatever RocksDB that has, if any. So it needs only the C
// library, and looks inside none of RocksDB's objects. The rest is loaded at the first open.
#include <cstdio>
#include <cstdlib>

#include "preload/host.h"
#include "preload/loader.h"
#include "rocksdb/utilities/transaction_db.h"
#include "src/versions/since.h"

using namespace rocksdb;
using namespace skipstone;

namespace {

void* Displaced(const void* own, const void* caller) {
  if (void* found = FindDisplaced(own, caller)) return found;
  std::fputs("skipstone: cannot find RocksDB's own open\n", stderr);
  std::abort();
}

// `call` makes the open, given RocksDB's function and the options. Being inlined, these two see the
// program's return address.
template <typename Function, typename Db, typename Call>
[[gnu::always_inline]] inline Status One(Function* own, const Options& options,
                                         const std::string& path, Db* db, Call call) {
  void* real = Displaced(reinterpret_cast<void*>(own), __builtin_return_address(0));
  const auto open = [&](const Options& ours) {
    return call(reinterpret_cast<Function*>(real), ours);
  };
  const auto* calls = CallsFor(real, path.c_str());
  if (!calls) return open(options);
  const Opening opening{Setting(), true};
  return (opening.*calls->one)(options, open, [db] { return std::to_address(*db); });
}

template <typename Function, typename Call>
[[gnu::always_inline]] inline Status Each(Function* own, const DBOptions& options,
                                          const std::string& path, const Families& families,
                                          const Handles* handles, Call call) {
  void* real = Displaced(reinterpret_cast<void*>(own), __builtin_return_address(0));
  const auto open = [&](const DBOptions& ours, const Families& prepared) {
    return call(reinterpret_cast<Function*>(real), ours, prepared);
  };
  const auto* calls = CallsFor(real, path.c_str());
  if (!calls) return open(options, families);
  const Opening opening{Setting(), true};
  return (opening.*calls->each)(options, families, open, handles);
}

using Path = const std::string&;
using Owner = OpenedDb*;

}  // namespace

// The opens of optimistic and TTL databases call these, as does the C API.

Status DB::Open(const Options& options, Path path, Owner db) {
  return One<Status(const Options&, Path, Owner)>(
      Open, options, path, db, [&](auto real, auto& ours) { return real(ours, path, db); });
}

Status DB::Open(const DBOptions& options, Path path, const Families& families, Handles* handles,
                Owner db) {
  return Each<Status(const DBOptions&, Path, const Families&, Handles*, Owner)>(
      Open, options, path, families, handles,
      [&](auto real, auto& ours, auto& each) { return real(ours, path, each, handles, db); });
}

Status DB::OpenForReadOnly(const Options& options, Path path, Owner db, bool no_log) {
  return One<Status(const Options&, Path, Owner, bool)>(
      OpenForReadOnly, options, path, db,
      [&](auto real, auto& ours) { return real(ours, path, db, no_log); });
}

Status DB::OpenForReadOnly(const DBOptions& options, Path path, const Families& families,
                           Handles* handles, Owner db, bool no_log) {
  return Each<Status(const DBOptions&, Path, const Families&, Handles*, Owner, bool)>(
      OpenForReadOnly, options, path, families, handles, [&](auto real, auto& ours, auto& each) {
        return real(ours, path, each, handles, db, no_log);
      });
}

Status DB::OpenAsSecondary(const Options& options, Path path, Path own_path, Owner db) {
  return One<Status(const Options&, Path, Path, Owner)>(
      OpenAsSecondary, options, path, db,
      [&](auto real, auto& ours) { return real(ours, path, own_path, db); });
}

Status DB::OpenAsSecondary(const DBOptions& options, Path path, Path own_path,
                           const Families& families, Handles* handles, Owner db) {
  return Each<Status(const DBOptions&, Path, Path, const Families&, Handles*, Owner)>(
      OpenAsSecondary, options, path, families, handles, [&](auto real, auto& ours, auto& each) {
        return real(ours, path, own_path, each, handles, db);
      });
}

Status TransactionDB::Open(const Options& options, const TransactionDBOptions& locking, Path path,
                           TransactionDB** db) {
  return One<Status(const Options&, const TransactionDBOptions&, Path, TransactionDB**)>(
      Open, options, path, db,
      [&](auto real, auto& ours) { return real(ours, locking, path, db); });
}

Status TransactionDB::Open(const DBOptions& options, const TransactionDBOptions& locking, Path path,
                           const Families& families, Handles* handles, TransactionDB** db) {
  return Each<Status(const DBOptions&, const TransactionDBOptions&, Path, const Families&, Handles*,
                     TransactionDB**)>(
      Open, options, path, families, handles, [&](auto real, auto& ours, auto& each) {
        return real(ours, locking, path, each, handles, db);
      });
}

Status rocksdb::DestroyDB(Path path, const Options& options, const Families& families) {
  void* real = Displaced(reinterpret_cast<void*>(DestroyDB), __builtin_return_address(0));
  const auto destroy = [&] { return reinterpret_cast<decltype(&DestroyDB)>(real)(path, options, families); };
  const auto* calls = CallsFor(real, path.c_str());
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
