// The C half of skipstone.h. Each function calls RocksDB's own, so it returns just what that does.
//
// A rocksdb_options_t is an Options, and each database or handle starts with a pointer to C++'s.
#include <cstdlib>
#include <cstring>

#include "src/ffi/bridge.h"
#include "src/c_api/opening.h"
#include "src/c_api/skipstone.h"

namespace skipstone {
namespace {

const Options& FromC(const rocksdb_options_t* options) {
  return *reinterpret_cast<const Options*>(options);
}

const rocksdb_options_t* ToC(const Options& options) {
  return reinterpret_cast<const rocksdb_options_t*>(&options);
}

void Report(const Status& status, char** errptr) {
  if (status.ok()) return;
  std::free(*errptr);
  *errptr = strdup(status.ToString().c_str());
}

// `run` is given the function to call with the result of RocksDB's open, which reports its own errors.
template <typename Db, typename Run>
Db* Reporting(char** errptr, Run run) {
  Db* db = nullptr;
  bool tried = false;
  const Status status = run(db, [&](Db* opened) {
    tried = true;
    return (db = opened) ? Status::OK() : Status::Aborted();
  });
  if (!tried) Report(status, errptr);
  return db;
}

template <typename Db, typename Open>
Db* OneInC(const char* setting, const rocksdb_options_t* options, char** errptr, Open open) {
  return Reporting<Db>(errptr, [&](Db*& db, auto keep) {
    return Opening{setting}.One(
        FromC(options), [&](const Options& ours) { return keep(open(ToC(ours))); },
        [&] { return *reinterpret_cast<DB**>(db); });
  });
}

struct FamiliesInC {
  int count;
  const char* const* names;
  const rocksdb_options_t* const* options;
  rocksdb_column_family_handle_t** handles;
};

template <typename Db, typename Open>
Db* EachInC(const char* setting, const rocksdb_options_t* options, FamiliesInC given, char** errptr,
            Open open) {
  return Reporting<Db>(errptr, [&](Db*& db, auto keep) {
    Status refusal;
    if (!Opening{setting}.LibraryPasses(&refusal)) return refusal;
    Families families;
    for (int i = 0; i < given.count; ++i) {
      families.emplace_back(given.names[i], FromC(given.options[i]));
    }
    Handles handles;
    const auto open_each = [&](const DBOptions& database, const Families& prepared) {
      const Options ours(database, ColumnFamilyOptions());
      std::vector<Options> each;
      for (const auto& family : prepared) each.emplace_back(DBOptions(), family.options);
      std::vector<const rocksdb_options_t*> pointers;
      for (const Options& one : each) pointers.push_back(ToC(one));
      const Status status = keep(open(ToC(ours), pointers.data()));
      for (int i = 0; db && i < given.count; ++i) {
        handles.push_back(*reinterpret_cast<ColumnFamilyHandle**>(given.handles[i]));
      }
      return status;
    };
    return Opening{setting}.Each(FromC(options), families, open_each, &handles);
  });
}

}  // namespace
}  // namespace skipstone

void skipstone_install(const char* setting, rocksdb_options_t* options, char** errptr) {
  const skipstone::Opening opening{setting};
  skipstone::Report(opening.Install(reinterpret_cast<rocksdb::Options*>(options)), errptr);
}

void skipstone_destroy_db(const rocksdb_options_t* options, const char* path, char** errptr) {
  skipstone::Report(skipstone::Destroy(path, skipstone::FromC(options)), errptr);
}

char* skipstone_metrics() { return strdup(skipstone::Metrics().c_str()); }

rocksdb_t* skipstone_open(const char* setting, const rocksdb_options_t* options, const char* path,
                          char** errptr) {
  const auto open = [&](auto* ours) { return rocksdb_open(ours, path, errptr); };
  return skipstone::OneInC<rocksdb_t>(setting, options, errptr, open);
}

rocksdb_t* skipstone_open_column_families(const char* setting, const rocksdb_options_t* options,
                                          const char* path, int count, const char* const* names,
                                          const rocksdb_options_t* const* family_options,
                                          rocksdb_column_family_handle_t** handles, char** errptr) {
  const auto open = [&](auto* ours, auto* each) {
    return rocksdb_open_column_families(ours, path, count, names, each, handles, errptr);
  };
  return skipstone::EachInC<rocksdb_t>(setting, options, {count, names, family_options, handles},
                                       errptr, open);
}

rocksdb_t* skipstone_open_for_read_only(const char* setting, const rocksdb_options_t* options,
                                        const char* path, unsigned char error_if_wal_file_exists,
                                        char** errptr) {
  const auto open = [&](auto* ours) {
    return rocksdb_open_for_read_only(ours, path, error_if_wal_file_exists, errptr);
  };
  return skipstone::OneInC<rocksdb_t>(setting, options, errptr, open);
}

rocksdb_t* skipstone_open_for_read_only_column_families(
    const char* setting, const rocksdb_options_t* options, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, unsigned char error_if_wal_file_exists,
    char** errptr) {
  const auto open = [&](auto* ours, auto* each) {
    return rocksdb_open_for_read_only_column_families(ours, path, count, names, each, handles,
                                                      error_if_wal_file_exists, errptr);
  };
  return skipstone::EachInC<rocksdb_t>(setting, options, {count, names, family_options, handles},
                                       errptr, open);
}

rocksdb_transactiondb_t* skipstone_transactiondb_open(
    const char* setting, const rocksdb_options_t* options,
    const rocksdb_transactiondb_options_t* locking, const char* path, char** errptr) {
  const auto open = [&](auto* ours) {
    return rocksdb_transactiondb_open(ours, locking, path, errptr);
  };
  return skipstone::OneInC<rocksdb_transactiondb_t>(setting, options, errptr, open);
}

rocksdb_transactiondb_t* skipstone_transactiondb_open_column_families(
    const char* setting, const rocksdb_options_t* options,
    const rocksdb_transactiondb_options_t* locking, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, char** errptr) {
  const auto open = [&](auto* ours, auto* each) {
    return rocksdb_transactiondb_open_column_families(ours, locking, path, count, names, each,
                                                      handles, errptr);
  };
  return skipstone::EachInC<rocksdb_transactiondb_t>(
      setting, options, {count, names, family_options, handles}, errptr, open);
}

rocksdb_optimistictransactiondb_t* skipstone_optimistictransactiondb_open(
    const char* setting, const rocksdb_options_t* options, const char* path, char** errptr) {
  const auto open = [&](auto* ours) {
    return rocksdb_optimistictransactiondb_open(ours, path, errptr);
  };
  return skipstone::OneInC<rocksdb_optimistictransactiondb_t>(setting, options, errptr, open);
}

rocksdb_optimistictransactiondb_t* skipstone_optimistictransactiondb_open_column_families(
    const char* setting, const rocksdb_options_t* options, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, char** errptr) {
  const auto open = [&](auto* ours, auto* each) {
    return rocksdb_optimistictransactiondb_open_column_families(ours, path, count, names, each,
                                                                handles, errptr);
  };
  return skipstone::EachInC<rocksdb_optimistictransactiondb_t>(
      setting, options, {count, names, family_options, handles}, errptr, open);
}
