// The C++ half of skipstone.h.
#include "src/ffi/bridge.h"
#include "src/c_api/opening.h"
#include "src/c_api/skipstone.h"
#include "src/versions/since.h"

namespace skipstone {
namespace {

// Runs one of RocksDB's opens, and leaves its database in `db`. RocksDB too first closes any that is there.
template <typename Open>
Status OpenInto(std::unique_ptr<DB>* db, Open open) {
  db->reset();
  OpenedDb opened{};
  const Status status = open(&opened);
  if (opened) *db = std::unique_ptr<DB>(std::move(opened));
  return status;
}

}  // namespace

Status OpenWith(const std::string& setting, const DBOptions& options, const Families& families,
                const Handles* handles,
                const std::function<Status(const DBOptions&, const Families&)>& open) {
  return Opening{setting.c_str()}.Each(options, families, open, handles);
}

std::string Metrics() {
  std::string page;
  skipstone_host_metrics(&page);
  return page;
}

Status Install(const std::string& setting, Options* options) {
  return Opening{setting.c_str()}.Install(options);
}

Status Destroy(const std::string& path, const Options& options, const Families& families) {
  return Opening{}.Destroy(path, options, families, [&] { return DestroyDB(path, options, families); });
}

Status Open(const std::string& setting, const Options& options, const std::string& path,
            std::unique_ptr<DB>* db) {
  const auto open = [&](const Options& ours) {
    return OpenInto(db, [&](OpenedDb* opened) { return DB::Open(ours, path, opened); });
  };
  return Opening{setting.c_str()}.One(options, open, [&] { return db->get(); });
}

Status Open(const std::string& setting, const DBOptions& options, const std::string& path,
            const Families& families, Handles* handles, std::unique_ptr<DB>* db) {
  return OpenWith(setting, options, families, handles, [&](auto& ours, auto& prepared) {
    return OpenInto(db, [&](OpenedDb* opened) { return DB::Open(ours, path, prepared, handles, opened); });
  });
}

Status OpenForReadOnly(const std::string& setting, const Options& options, const std::string& path,
                       std::unique_ptr<DB>* db, bool error_if_wal_file_exists) {
  const auto open = [&](const Options& ours) {
    return OpenInto(db, [&](OpenedDb* opened) {
      return DB::OpenForReadOnly(ours, path, opened, error_if_wal_file_exists);
    });
  };
  return Opening{setting.c_str()}.One(options, open, [&] { return db->get(); });
}

Status OpenForReadOnly(const std::string& setting, const DBOptions& options,
                       const std::string& path, const Families& families, Handles* handles,
                       std::unique_ptr<DB>* db, bool error_if_wal_file_exists) {
  return OpenWith(setting, options, families, handles, [&](auto& ours, auto& prepared) {
    return OpenInto(db, [&](OpenedDb* opened) {
      return DB::OpenForReadOnly(ours, path, prepared, handles, opened, error_if_wal_file_exists);
    });
  });
}

Status Open(const std::string& setting, const Options& options, const TransactionDBOptions& locking,
            const std::string& path, TransactionDB** db) {
  const auto open = [&](auto& ours) { return TransactionDB::Open(ours, locking, path, db); };
  const auto opened = [&] { return *db; };
  return OpenWithTransactions([&] { return Opening{setting.c_str()}.One(options, open, opened); }, opened, &locking);
}

Status Open(const std::string& setting, const DBOptions& options,
            const TransactionDBOptions& locking, const std::string& path, const Families& families,
            Handles* handles, TransactionDB** db) {
  const auto open = [&](auto& ours, auto& prepared) {
    return TransactionDB::Open(ours, locking, path, prepared, handles, db);
  };
  const auto opened = [&] { return *db; };
  return OpenWithTransactions([&] { return OpenWith(setting, options, families, handles, open); }, opened, &locking);
}

Status Open(const std::string& setting, const Options& options, const std::string& path,
            OptimisticTransactionDB** db) {
  const auto open = [&](auto& ours) { return OptimisticTransactionDB::Open(ours, path, db); };
  const auto opened = [&] { return *db; };
  return OpenWithTransactions([&] { return Opening{setting.c_str()}.One(options, open, opened); }, opened, nullptr);
}

Status Open(const std::string& setting, const DBOptions& options, const std::string& path,
            const Families& families, Handles* handles, OptimisticTransactionDB** db) {
  const auto open = [&](auto& ours, auto& prepared) {
    return OptimisticTransactionDB::Open(ours, path, prepared, handles, db);
  };
  const auto opened = [&] { return *db; };
  return OpenWithTransactions([&] { return OpenWith(setting, options, families, handles, open); }, opened, nullptr);
}

}  // namespace skipstone
