// libskipstone_preload.so, which stands in for RocksDB's opens and for DestroyDB.
//
// It is loaded into every child process too, whatever RocksDB that has, if any. So it needs only the C
// library, and looks inside none of RocksDB's objects. The rest is loaded at the first open.
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "src/c_api/opening.h"
#include "rocksdb/utilities/transaction_db.h"
#include "rocksdb/version.h"

using namespace rocksdb;
using skipstone::Families;
using skipstone::Handles;

namespace {

#define QUOTE(text) #text
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)
constexpr char kBuiltFor[] = VERSION(ROCKSDB_MAJOR, ROCKSDB_MINOR, ROCKSDB_PATCH);
constexpr char kVersionSymbol[] = "_ZN7rocksdb23GetRocksVersionAsStringB5cxx11Eb";

const char* Setting() {
  const char* setting = std::getenv("SKIPSTONE");
  return setting && *setting ? setting : nullptr;
}

void RunsAsStock(const char* cause, const char* detail) {
  static std::atomic_flag said;
  if (said.test_and_set()) return;
  std::fprintf(stderr, "skipstone: this program runs as stock, because %s %s\n", cause, detail);
}

bool IsBuiltFor(void* rocksdb) {
  const auto version = reinterpret_cast<std::string (*)(bool)>(dlsym(rocksdb, kVersionSymbol));
  // A string this short owns no memory, and so needs no destructor.
  alignas(std::string) char place[sizeof(std::string)];
  const char* found = version ? (new (place) std::string(version(true)))->c_str() : "unknown";
  if (std::strcmp(found, kBuiltFor) == 0) return true;
  char cause[80];
  std::snprintf(cause, sizeof cause, "Skipstone was built for RocksDB %s, and its is", kBuiltFor);
  RunsAsStock(cause, found);
  return false;
}

// Another RocksDB's opens may have other names, and never come here.
[[gnu::constructor]] void CheckAtStart() {
  if (Setting() && dlsym(RTLD_DEFAULT, kVersionSymbol)) IsBuiltFor(RTLD_DEFAULT);
  dlerror();
}

// Null unless the library that holds `address` is loaded. It then stays so.
void* LibraryOf(const void* address, int flags) {
  Dl_info place;
  return dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | flags) : nullptr;
}

// What the loader would have bound in place of `own`. An interpreter's module has its own libraries.
void* Displaced(const void* own, const void* caller) {
  Dl_info place;
  dladdr(own, &place);
  void* found = dlsym(RTLD_NEXT, place.dli_sname);
  if (!found) found = dlsym(LibraryOf(caller, 0), place.dli_sname);
  if (found && found != own) return found;
  std::fprintf(stderr, "skipstone: cannot find RocksDB's %s\n", place.dli_sname);
  std::abort();
}

// Null if this open goes on as stock.
const skipstone::PreloadCalls* CallsFor(const void* open, const std::string& path) {
  if (!Setting() || std::strcmp(path.c_str(), skipstone::kLayoutCheckPath) == 0) return nullptr;
  if (!IsBuiltFor(LibraryOf(open, 0))) return nullptr;
  // The library names no RocksDB of its own, and takes this one's functions.
  LibraryOf(open, RTLD_GLOBAL);
  void* library = dlopen("libskipstone.so.1", RTLD_NOW);
  void* calls = library ? dlsym(library, "skipstone_preload_calls") : nullptr;
  if (!calls) RunsAsStock("of", dlerror());
  return static_cast<const skipstone::PreloadCalls*>(calls);
}

DB* RootOf(std::unique_ptr<DB>* db) { return db->get(); }
DB* RootOf(TransactionDB** db) { return *db; }

// `call` makes the open, given RocksDB's function and the options. Being inlined, these two see the
// program's return address.
template <typename Function, typename Db, typename Call>
[[gnu::always_inline]] inline Status One(Function* own, const Options& options,
                                         const std::string& path, Db* db, Call call) {
  void* real = Displaced(reinterpret_cast<void*>(own), __builtin_return_address(0));
  const auto open = [&](const Options& ours) {
    return call(reinterpret_cast<Function*>(real), ours);
  };
  const auto* calls = CallsFor(real, path);
  if (!calls) return open(options);
  const skipstone::Opening opening{Setting(), true};
  return (opening.*calls->one)(options, open, [db] { return RootOf(db); });
}

template <typename Function, typename Call>
[[gnu::always_inline]] inline Status Each(Function* own, const DBOptions& options,
                                          const std::string& path, const Families& families,
                                          const Handles* handles, Call call) {
  void* real = Displaced(reinterpret_cast<void*>(own), __builtin_return_address(0));
  const auto open = [&](const DBOptions& ours, const Families& prepared) {
    return call(reinterpret_cast<Function*>(real), ours, prepared);
  };
  const auto* calls = CallsFor(real, path);
  if (!calls) return open(options, families);
  const skipstone::Opening opening{Setting(), true};
  return (opening.*calls->each)(options, families, open, handles);
}

using Path = const std::string&;
using Owner = std::unique_ptr<DB>*;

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
  const auto* calls = CallsFor(real, path);
  if (!calls) return destroy();
  const skipstone::Opening opening{Setting(), true};
  return (opening.*calls->destroy)(path, options, families, destroy);
}

// Every open for writing ended here before RocksDB 10. It is only to tell of one that an interpreter
// loads after the start.
Status OldOpen(const DBOptions& options, Path path, const Families& families, Handles* handles,
               DB** db)
    asm("_ZN7rocksdb2DB4OpenERKNS_9DBOptionsERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
        "RKSt6vectorINS_22ColumnFamilyDescriptorESaISD_EEPSC_IPNS_18ColumnFamilyHandleESaISJ_EEPPS0_");

#if ROCKSDB_MAJOR > 10
Status OldOpen(const DBOptions& options, Path path, const Families& families, Handles* handles,
               DB** db) {
  void* real = Displaced(reinterpret_cast<void*>(OldOpen), __builtin_return_address(0));
  if (Setting()) IsBuiltFor(LibraryOf(real, 0));
  return reinterpret_cast<decltype(&OldOpen)>(real)(options, path, families, handles, db);
}
#endif
