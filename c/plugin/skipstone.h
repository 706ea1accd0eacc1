/* Skipstone makes "this key is not here" nearly free in RocksDB.
 *
 * Each function is RocksDB's open of the same name, with a setting in front, such as "auto:10" or
 * "auto:10;utxo=compact:16". It works on copies of the options, and reports errors as that open does.
 * What it returns is RocksDB's own: use it and close it as before.
 *
 * The statistics are properties of the database, such as "skipstone.stats" and "skipstone.metrics".
 * rocksdb_set_options takes "skipstone.gate", "skipstone.memory" and "skipstone.audit" while it runs.
 */
#ifndef SKIPSTONE_H
#define SKIPSTONE_H

#include <rocksdb/c.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes options that will open no database through this header, such as those of an SstFileWriter or
 * of a remote compaction, so that their tables get filters. Call it after setting the table options. */
void skipstone_install(const char* setting, rocksdb_options_t* options, char** errptr);

/* rocksdb_destroy_db, which also removes any sidecars. */
void skipstone_destroy_db(const rocksdb_options_t* options, const char* path, char** errptr);

/* One page of Prometheus's text for all of this process's open databases. Release it with free(). */
char* skipstone_metrics(void);

rocksdb_t* skipstone_open(const char* setting, const rocksdb_options_t* options, const char* path,
                          char** errptr);

rocksdb_t* skipstone_open_column_families(const char* setting, const rocksdb_options_t* options,
                                          const char* path, int count, const char* const* names,
                                          const rocksdb_options_t* const* family_options,
                                          rocksdb_column_family_handle_t** handles, char** errptr);

rocksdb_t* skipstone_open_for_read_only(const char* setting, const rocksdb_options_t* options,
                                        const char* path, unsigned char error_if_wal_file_exists,
                                        char** errptr);

rocksdb_t* skipstone_open_for_read_only_column_families(
    const char* setting, const rocksdb_options_t* options, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, unsigned char error_if_wal_file_exists,
    char** errptr);

rocksdb_transactiondb_t* skipstone_transactiondb_open(
    const char* setting, const rocksdb_options_t* options,
    const rocksdb_transactiondb_options_t* locking, const char* path, char** errptr);

rocksdb_transactiondb_t* skipstone_transactiondb_open_column_families(
    const char* setting, const rocksdb_options_t* options,
    const rocksdb_transactiondb_options_t* locking, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, char** errptr);

rocksdb_optimistictransactiondb_t* skipstone_optimistictransactiondb_open(
    const char* setting, const rocksdb_options_t* options, const char* path, char** errptr);

rocksdb_optimistictransactiondb_t* skipstone_optimistictransactiondb_open_column_families(
    const char* setting, const rocksdb_options_t* options, const char* path, int count,
    const char* const* names, const rocksdb_options_t* const* family_options,
    rocksdb_column_family_handle_t** handles, char** errptr);

#ifdef __cplusplus
}

#include <rocksdb/db.h>
#include <rocksdb/utilities/optimistic_transaction_db.h>
#include <rocksdb/utilities/transaction_db.h>

#include <functional>

namespace skipstone {

using Families = std::vector<rocksdb::ColumnFamilyDescriptor>;
using Handles = std::vector<rocksdb::ColumnFamilyHandle*>;

// The same as skipstone_metrics, skipstone_install and skipstone_destroy_db.
std::string Metrics();
rocksdb::Status Install(const std::string& setting, rocksdb::Options* options);
rocksdb::Status Destroy(const std::string& path, const rocksdb::Options& options,
                        const Families& families = {});

rocksdb::Status Open(const std::string& setting, const rocksdb::Options& options,
                     const std::string& path, std::unique_ptr<rocksdb::DB>* db);
rocksdb::Status Open(const std::string& setting, const rocksdb::DBOptions& options,
                     const std::string& path, const Families& families, Handles* handles,
                     std::unique_ptr<rocksdb::DB>* db);

rocksdb::Status OpenForReadOnly(const std::string& setting, const rocksdb::Options& options,
                                const std::string& path, std::unique_ptr<rocksdb::DB>* db,
                                bool error_if_wal_file_exists = false);
rocksdb::Status OpenForReadOnly(const std::string& setting, const rocksdb::DBOptions& options,
                                const std::string& path, const Families& families, Handles* handles,
                                std::unique_ptr<rocksdb::DB>* db,
                                bool error_if_wal_file_exists = false);

// The same four for a plain pointer, which RocksDB's own opens take before version 11.
inline rocksdb::Status Open(const std::string& setting, const rocksdb::Options& options,
                            const std::string& path, rocksdb::DB** db) {
  std::unique_ptr<rocksdb::DB> owned;
  const rocksdb::Status status = Open(setting, options, path, &owned);
  *db = owned.release();
  return status;
}
inline rocksdb::Status Open(const std::string& setting, const rocksdb::DBOptions& options,
                            const std::string& path, const Families& families, Handles* handles,
                            rocksdb::DB** db) {
  std::unique_ptr<rocksdb::DB> owned;
  const rocksdb::Status status = Open(setting, options, path, families, handles, &owned);
  *db = owned.release();
  return status;
}
inline rocksdb::Status OpenForReadOnly(const std::string& setting, const rocksdb::Options& options,
                                       const std::string& path, rocksdb::DB** db,
                                       bool error_if_wal_file_exists = false) {
  std::unique_ptr<rocksdb::DB> owned;
  const rocksdb::Status status = OpenForReadOnly(setting, options, path, &owned, error_if_wal_file_exists);
  *db = owned.release();
  return status;
}
inline rocksdb::Status OpenForReadOnly(const std::string& setting, const rocksdb::DBOptions& options,
                                       const std::string& path, const Families& families,
                                       Handles* handles, rocksdb::DB** db,
                                       bool error_if_wal_file_exists = false) {
  std::unique_ptr<rocksdb::DB> owned;
  const rocksdb::Status status =
      OpenForReadOnly(setting, options, path, families, handles, &owned, error_if_wal_file_exists);
  *db = owned.release();
  return status;
}

rocksdb::Status Open(const std::string& setting, const rocksdb::Options& options,
                     const rocksdb::TransactionDBOptions& locking, const std::string& path,
                     rocksdb::TransactionDB** db);
rocksdb::Status Open(const std::string& setting, const rocksdb::DBOptions& options,
                     const rocksdb::TransactionDBOptions& locking, const std::string& path,
                     const Families& families, Handles* handles, rocksdb::TransactionDB** db);

rocksdb::Status Open(const std::string& setting, const rocksdb::Options& options,
                     const std::string& path, rocksdb::OptimisticTransactionDB** db);
rocksdb::Status Open(const std::string& setting, const rocksdb::DBOptions& options,
                     const std::string& path, const Families& families, Handles* handles,
                     rocksdb::OptimisticTransactionDB** db);

// For any other of RocksDB's opens, such as that of a TTL or a secondary database. `open` must open
// one database with the options that it is given, and have RocksDB fill `handles`.
rocksdb::Status OpenWith(
    const std::string& setting, const rocksdb::DBOptions& options, const Families& families,
    const Handles* handles,
    const std::function<rocksdb::Status(const rocksdb::DBOptions&, const Families&)>& open);

}  // namespace skipstone
#endif

#endif
