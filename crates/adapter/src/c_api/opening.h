// Wrapping any of RocksDB's opens. The preload library calls this too, and has no C++ runtime.
#pragma once

#include <atomic>
#include <vector>

#include "src/versions/layout.h"
#include "rocksdb/db.h"
#include "rocksdb/utilities/transaction_db.h"

namespace skipstone {

using Families = std::vector<ROCKSDB_NAMESPACE::ColumnFamilyDescriptor>;
using Handles = std::vector<ROCKSDB_NAMESPACE::ColumnFamilyHandle*>;

// Borrows a function object. Unlike std::function, it has nothing to destroy.
template <typename Result, typename... Arguments>
struct Borrowed {
  template <typename Function>
  Borrowed(const Function& borrowed)
      : function(&borrowed), call([](const void* self, const Arguments&... arguments) -> Result {
          return (*static_cast<const Function*>(self))(arguments...);
        }) {}

  Result operator()(const Arguments&... arguments) const { return call(function, arguments...); }

  const void* function;
  Result (*call)(const void*, const Arguments&...);
};

struct Opening {
  using Status = ROCKSDB_NAMESPACE::Status;
  using OpenOne = Borrowed<Status, ROCKSDB_NAMESPACE::Options>;
  using OpenEach = Borrowed<Status, ROCKSDB_NAMESPACE::DBOptions, Families>;

  // Each calls `open` with prepared copies of the options. If that succeeds, `db` must give the
  // database, or `handles` have one for each column family.
  Status One(const ROCKSDB_NAMESPACE::Options& options, OpenOne open,
             Borrowed<ROCKSDB_NAMESPACE::DB*> db) const;
  Status Each(const ROCKSDB_NAMESPACE::DBOptions& options, const Families& families,
              OpenEach open, const Handles* handles) const;

  Status Install(ROCKSDB_NAMESPACE::Options* options) const;

  // Calls `destroy`, and then removes the database's sidecars.
  Status Destroy(const std::string& path, const ROCKSDB_NAMESPACE::Options& options,
                 const Families& families, Borrowed<Status> destroy) const;

  // Not even a copy of any options may be made unless this is true. If it is false and `refusal` is
  // not set, the open goes on as stock.
  bool LibraryPasses(Status* refusal) const;

  const char* setting;
  bool preloaded = false;
};

// Calls `open`. If that succeeds, it passes the database that `db` gives, and `locking`, to GateTransactions.
ROCKSDB_NAMESPACE::Status OpenWithTransactions(Borrowed<ROCKSDB_NAMESPACE::Status> open,
                                               Borrowed<ROCKSDB_NAMESPACE::DB*> db,
                                               const ROCKSDB_NAMESPACE::TransactionDBOptions* locking);

// The library exports one of these, as `skipstone_preload_calls`.
struct PreloadCalls {
  decltype(&Opening::One) one;
  decltype(&Opening::Each) each;
  decltype(&Opening::Destroy) destroy;
  decltype(&OpenWithTransactions) transactions;
  // Whether the library has served a database, or has said why it cannot serve any.
  const std::atomic<bool>* served_or_refused;
};

}  // namespace skipstone
