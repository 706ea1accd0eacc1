#include "src/c_api/opening.h"

#include "src/c_api/transaction_batches.h"
#include "src/db/interceptor.h"
#include "src/options/listeners.h"
#include "util/defer.h"

namespace skipstone {
namespace {

std::atomic<bool> served_or_refused, library_has_passed;

void Refuse(void* status, bool bad_argument, Bytes reason) noexcept {
  const std::string text = "Skipstone: " + SliceOf(reason).ToString();
  *static_cast<Status*>(status) =
      bad_argument ? Status::InvalidArgument(text) : Status::NotSupported(text);
}

// RocksDB's opens call each other, and a preloaded program may have a Skipstone of its own.
bool IsAlreadyInstalled(const DBOptions& options, const Families& families) {
  const auto says_so = [](const auto& object) { return object && object->IsInstanceOf(kAlreadyInstalled); };
  return std::ranges::any_of(options.listeners, says_so) ||
         std::ranges::any_of(families, says_so, [](const auto& it) { return it.options.table_factory; });
}

}  // namespace

bool Opening::LibraryPasses(Status* refusal) const {
  const bool passes = skipstone_host_check(preloaded, Refuse, refusal);
  (passes ? library_has_passed : served_or_refused) = true;
  return passes;
}

Status Opening::Each(const DBOptions& options, const Families& families, OpenEach open,
                     const Handles* handles) const {
  Status refusal;
  if (!LibraryPasses(&refusal)) return refusal.ok() ? open(options, families) : refusal;
  if (preloaded && IsAlreadyInstalled(options, families)) {
    const Status status = open(options, families);
    if (status.ok()) served_or_refused = true;
    return status;
  }
  Options database(options, ColumnFamilyOptions());
  Families prepared = families;
  std::vector<FamilyToPrepare> each;
  for (auto& family : prepared) each.push_back({BytesOf(family.name), &family.options});
  PreparedOpen* opening = skipstone_host_prepare(BytesOf(setting ? setting : ""), preloaded, &database,
                                                 each.data(), each.size(), Refuse, &refusal);
  if (!opening) {
    served_or_refused = true;
    return refusal.ok() ? open(options, families) : refusal;
  }

  Status status = Status::Aborted();
  // This also runs if the open throws.
  const Defer end([&] {
    const size_t count = status.ok() ? handles->size() : 0;
    skipstone_host_opened(opening, preloaded, count ? handles->data() : nullptr, count);
  });
  status = open(database, prepared);
  if (status.ok()) served_or_refused = true;
  return Status(status);
}

Status Opening::One(const Options& options, OpenOne open, Borrowed<DB*> db) const {
  Status refusal;
  if (!LibraryPasses(&refusal)) return refusal.ok() ? open(options) : refusal;
  Handles handles;
  const auto open_default = [&](const DBOptions& database, const Families& families) {
    const Status status = open(Options(database, families.front().options));
    if (status.ok()) handles = {db()->DefaultColumnFamily()};
    return status;
  };
  return Each(options, {{kDefaultColumnFamilyName, options}}, open_default, &handles);
}

Status Opening::Install(Options* options) const {
  Status refusal;
  if (LibraryPasses(&refusal)) skipstone_host_install(BytesOf(setting ? setting : ""), options, Refuse, &refusal);
  return refusal;
}

Status Opening::Destroy(const std::string& path, const Options& options, const Families& families,
                        Borrowed<Status> destroy) const {
  // RocksDB goes first, as it refuses a database that is open.
  const Status status = destroy();
  if (Status unused; !status.ok() || !LibraryPasses(&unused)) return status;
  Options all = options;
  if (!all.env) all.env = Env::Default();
  // RocksDB treats these folders as it does `db_paths`.
  for (const auto& family : families) {
    all.db_paths.insert(all.db_paths.end(), family.options.cf_paths.begin(), family.options.cf_paths.end());
  }
  std::string failure;
  skipstone_host_destroyed(&all, BytesOf(path), &failure);
  // A preloaded program gets the status that stock RocksDB gives it.
  return failure.empty() || preloaded ? status : Status::IOError("Skipstone", failure);
}

Status OpenWithTransactions(Borrowed<Status> open, Borrowed<DB*> db, const TransactionDBOptions* locking) {
  const Status status = open();
  // A preloaded RocksDB that has failed the check opens as stock, and none of its virtual functions may be called.
  if (status.ok() && library_has_passed) GateTransactions(db(), locking);
  return status;
}

extern "C" const PreloadCalls skipstone_preload_calls{&Opening::One, &Opening::Each, &Opening::Destroy,
                                                      &OpenWithTransactions, &served_or_refused};

}  // namespace skipstone
