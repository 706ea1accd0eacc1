// Compiled twice. Without LINKED the program knows nothing of Skipstone, and is stock or preloaded.
#include "open.h"

#include "../into.h"

#ifdef LINKED
#include <skipstone.h>
#endif

rocksdb::Status OpenUnderTest([[maybe_unused]] const std::string& setting,
                              const rocksdb::DBOptions& options, const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              std::unique_ptr<rocksdb::DB>* db) {
#ifdef LINKED
  return skipstone::Open(setting, options, path, families, handles, db);
#else
  return rocksdb::DB::Open(options, path, families, handles, Into(db));
#endif
}

rocksdb::Status OpenUnderTest([[maybe_unused]] const std::string& setting,
                              const rocksdb::DBOptions& options, const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              rocksdb::TransactionDB** db) {
#ifdef LINKED
  return skipstone::Open(setting, options, rocksdb::TransactionDBOptions(), path, families, handles, db);
#else
  return rocksdb::TransactionDB::Open(options, rocksdb::TransactionDBOptions(), path, families, handles, db);
#endif
}

rocksdb::Status OpenUnderTest([[maybe_unused]] const std::string& setting,
                              const rocksdb::DBOptions& options, const std::string& path,
                              const std::vector<rocksdb::ColumnFamilyDescriptor>& families,
                              std::vector<rocksdb::ColumnFamilyHandle*>* handles,
                              rocksdb::OptimisticTransactionDB** db) {
#ifdef LINKED
  return skipstone::Open(setting, options, path, families, handles, db);
#else
  return rocksdb::OptimisticTransactionDB::Open(options, path, families, handles, db);
#endif
}

rocksdb::Status DestroyUnderTest(const std::string& path, const rocksdb::Options& options,
                                 const std::vector<rocksdb::ColumnFamilyDescriptor>& families) {
#ifdef LINKED
  return skipstone::Destroy(path, options, families);
#else
  return rocksdb::DestroyDB(path, options, families);
#endif
}
