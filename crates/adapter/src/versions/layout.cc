// Checks that the linked RocksDB lays its classes out as the headers say. One of the same version may
// not, if it was built with assertions, with folly or with a patch.
//
// An empty database is opened in memory through the C API, which knows no layout of ours. Members
// that lie late in each class are then compared with what is known by another way. Nothing is read
// through a pointer until the class that holds it has passed.
#include "src/versions/layout.h"

#include "src/ffi/bridge.h"
#include "db/db_impl/db_impl.h"
#include "rocksdb/c.h"
#include "rocksdb/version.h"
#include "table/block_based/block.h"
#include "util/defer.h"
#include "src/versions/differences.h"
#include "src/versions/vtable.h"

namespace skipstone {

// A subclass that overrides nothing, so that the compiler emits the vtable which the headers give DBImpl.
struct ExpectedDb : DBImpl {
  ~ExpectedDb() override;
};
ExpectedDb::~ExpectedDb() = default;

#define SKIPSTONE_QUOTE(text) #text
#define SKIPSTONE_SYMBOL(prefix, name) SKIPSTONE_QUOTE(prefix) name
extern const void* const kExpectedVtable[] asm(
    SKIPSTONE_SYMBOL(__USER_LABEL_PREFIX__, "_ZTVN9skipstone10ExpectedDbE"));

namespace {

constexpr int kOddLevels = 5;

// A forked child would take any threads that were started here for its own, and wait for them.
struct ThreadlessEnv final : EnvWrapper {
  ThreadlessEnv() : EnvWrapper(Env::Default()) {}
  void IncBackgroundThreadsIfNeeded(int, Priority) override {}
};

template <typename Signature>
bool IsInItsSlot(const DBImpl* db, Signature DBImpl::*function) {
  const auto* table = *reinterpret_cast<const void* const* const*>(db);
  return table[SlotOf(function)] == kExpectedVtable[kTypeWords + SlotOf(function)];
}

// The library builds one in a marked buffer, and must write up to its last word and no further.
bool BlockHasItsSize() {
  constexpr uint64_t kMark = 0xa5a5a5a5a5a5a5a5;
  constexpr size_t kWords = sizeof(Block) / sizeof kMark, kSpare = 32;
  static constexpr char kEmpty[8] = {0, 0, 0, 0, 1, 0, 0, 0};
  struct {
    BlockContents contents{Slice(kEmpty, sizeof kEmpty)};
    uint64_t spare[kSpare] = {};
  } padded;
  std::vector<uint64_t> words(kWords + kSpare, kMark);
  // It owns nothing, and so needs no destructor.
  new (words.data()) Block(std::move(padded.contents));
  while (!words.empty() && words.back() == kMark) words.pop_back();
  return words.size() == kWords;
}

// The first class that differs, or null.
const char* DifferingClass(DBImpl* db, const ColumnFamilyHandleImpl* handle, uint64_t number) {
  ColumnFamilyData* family = handle->ColumnFamilyHandleImpl::cfd();
  if (handle->db() != db) return "ColumnFamilyHandleImpl";
  if (family->GetSuperVersionNumber() != number || family->NumberLevels() != kOddLevels) {
    return "ColumnFamilyData";
  }
  const SuperVersion* version = family->GetSuperVersion();
  if (version->version_number != number || version->current != family->current()) {
    return "SuperVersion";
  }
  if (version->current->version_set() != db->GetVersionSet()) return "Version";
  // The handle's last member is the database's mutex.
  const bool same =
      reinterpret_cast<const void* const*>(handle + 1)[-1] == db->mutex() &&
      IsInItsSlot<Iterator*(const ReadOptions&, ColumnFamilyHandle*)>(db, &DBImpl::NewIterator) &&
      IsInItsSlot<Status(const ReadOptions&, const Slice&, DBImpl::GetImplOptions&)>(
          db, &DBImpl::GetImpl);
  return same ? nullptr : "DBImpl";
}

// What is wrong, or nothing. It is no Status, since that class is in doubt too.
std::string LayoutProblem() {
  const auto differs = [](const char* name) { return std::string("its ") + name + " differs"; };
  if (!BlockHasItsSize()) return differs("Block");
  // What is made now outlives our threads at exit.
  MakeStaticsOfTableReaders();
  ThreadlessEnv threadless;
  const std::unique_ptr<Env> memory(NewMemEnv(&threadless));
  const std::unique_ptr<rocksdb_options_t, void (*)(rocksdb_options_t*)> options(
      rocksdb_options_create(), rocksdb_options_destroy);
  rocksdb_options_set_create_if_missing(options.get(), true);
  rocksdb_options_set_num_levels(options.get(), kOddLevels);
  auto* inside = reinterpret_cast<Options*>(options.get());
  if (inside->env != Env::Default() || inside->num_levels != kOddLevels) return differs("Options");
  inside->env = memory.get();

  char* error = nullptr;
  const Defer forget([&] { rocksdb_free(error); });
  const std::unique_ptr<rocksdb_t, void (*)(rocksdb_t*)> db(
      rocksdb_open(options.get(), kLayoutCheckPath, &error), rocksdb_close);
  if (!db) return std::string("it cannot open a database in memory: ") + error;
  uint64_t number = 0;
  rocksdb_property_int(db.get(), "rocksdb.current-super-version-number", &number);
  rocksdb_column_family_handle_t* handle = rocksdb_get_default_column_family_handle(db.get());
  const char* name = DifferingClass(*reinterpret_cast<DBImpl**>(db.get()),
                                    *reinterpret_cast<ColumnFamilyHandleImpl**>(handle), number);
  rocksdb_column_family_handle_destroy(handle);
  return name ? differs(name) : "";
}

}  // namespace

extern "C" {

void sk_library_version(Text* version) noexcept {
  skipstone_text_set(version, BytesOf(GetRocksVersionAsString()));
}

void sk_layout_problem(Text* problem) noexcept {
  skipstone_text_set(problem, BytesOf(LayoutProblem()));
}

}  // extern "C"
}  // namespace skipstone
