// usage: unmodified FOLDER
//
// It links only RocksDB, and prints which of its databases and column families were gated.
#include <rocksdb/c.h>
#include <rocksdb/memtablerep.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/db_ttl.h>

#include "transactions.h"

using namespace rocksdb;

static void Report(const char* name, DB* db, ColumnFamilyHandle* family, bool writes = true) {
  if (writes) Fill(db, family);
  if (IsGated(db, family)) std::printf("%s ", name);
}

static void Report(const char* name, DB* db, bool writes = true) {
  Report(name, db, db->DefaultColumnFamily(), writes);
  delete db;
}

int main(int, char** arguments) {
  const std::string path = arguments[1];
  Options options;
  options.create_if_missing = options.create_missing_column_families = true;
  std::unique_ptr<DB> db;
  Ok(DB::Open(options, path, Into(&db)));
  Report("plain", db.release());
  Ok(DB::OpenForReadOnly(options, path, Into(&db)));
  Report("read-only", db.release(), false);
  Ok(DB::OpenAsSecondary(options, path, path + "/secondary", Into(&db)));
  Report("secondary", db.release(), false);
  TransactionDB* pessimistic;
  Ok(TransactionDB::Open(options, {}, path, &pessimistic));
  Report("pessimistic", pessimistic);
  OptimisticTransactionDB* optimistic;
  Ok(OptimisticTransactionDB::Open(options, path, &optimistic));
  Report("optimistic", optimistic);
  Ok(TransactionDB::Open(WithMergeOperator(options), {}, path + "/pessimistic", &pessimistic));
  if (BatchesAreGated(pessimistic)) std::printf("pessimistic-batches ");
  Ok(OptimisticTransactionDB::Open(WithMergeOperator(options), path + "/optimistic", &optimistic));
  if (BatchesAreGated(optimistic)) std::printf("optimistic-batches ");
  DBWithTTL* expiring;
  Ok(DBWithTTL::Open(options, path + "/ttl", &expiring, 3600));
  Report("ttl", expiring);

  ColumnFamilyOptions unserved;
  unserved.table_factory.reset(NewAdaptiveTableFactory());
  for (int again = 0; again < 2; ++again) {
    std::vector<ColumnFamilyHandle*> handles;
    Ok(DB::Open(options, path + "/mixed", {{"default", unserved}, {"served", {}}}, &handles, Into(&db)));
    Report("unserved", db.get(), handles[0]);
    Report("served", db.get(), handles[1]);
    for (auto* handle : handles) delete handle;
    db.reset();
  }

  // In RocksDB 11, a database with this many column families gets no listener. This open calls another of RocksDB's.
  std::vector<ColumnFamilyDescriptor> families{{"default", {}}};
  for (int i = 0; i < 100; ++i) families.push_back({std::to_string(i), {}});
  std::vector<ColumnFamilyHandle*> handles;
  Ok(OptimisticTransactionDB::Open(options, path + "/many", families, &handles, &optimistic));
  CHECK(ROCKSDB_MAJOR < 11 || optimistic->GetDBOptions().listeners.empty());
  Report("many", optimistic, handles[7]);
  Ok(optimistic->DropColumnFamily(handles[7]));
  IsGated(optimistic, handles[7]);
  for (auto* handle : handles) delete handle;
  delete optimistic;

  // This one is still open at exit.
  char* error = nullptr;
  rocksdb_t* in_c = rocksdb_open(rocksdb_options_create(), path.c_str(), &error);
  CHECK(!error);
  DB* inside = *reinterpret_cast<DB**>(in_c);
  Report("c", inside, inside->DefaultColumnFamily());
}
