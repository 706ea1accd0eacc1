// What C++ programs do to a database, and the `rocksdb` crate cannot. A failure ends the process.
#include <cstdio>
#include <cstdlib>

#include "db/column_family.h"
#include "rocksdb/trace_reader_writer.h"
#include "rocksdb/utilities/transaction_db.h"

namespace {

using namespace ROCKSDB_NAMESPACE;

void Check(const Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::abort();
}

// The C API's handle starts with a pointer to RocksDB's, and DB is the first base class of DBImpl.
DB* DatabaseOf(ColumnFamilyHandleImpl* const* handle) { return reinterpret_cast<DB*>((*handle)->db()); }

}  // namespace

extern "C" {

void sk_peer_start_trace(ColumnFamilyHandleImpl* const* handle, const char* path) {
  std::unique_ptr<TraceWriter> writer;
  Check(NewFileTraceWriter(Env::Default(), EnvOptions(), path, &writer));
  Check(DatabaseOf(handle)->StartTrace(TraceOptions(), std::move(writer)));
}

void sk_peer_end_trace(ColumnFamilyHandleImpl* const* handle) { Check(DatabaseOf(handle)->EndTrace()); }

void sk_peer_write_transactions(const char* path, bool unprepared, bool prepares) {
  Options options;
  options.create_if_missing = true;
  TransactionDBOptions locking;
  locking.write_policy = unprepared ? WRITE_UNPREPARED : WRITE_PREPARED;
  TransactionDB* db;
  Check(TransactionDB::Open(options, locking, path, &db));
  Check(db->Put({}, "flushed", "old"));
  Check(db->Flush({}));
  if (!prepares) {
    WriteBatch batch;
    for (const char* key : {"a", "b"}) Check(batch.Put(key, "first"));
    Check(batch.Delete("c"));
    Check(db->Write({}, &batch));
    Check(db->Put({}, "c", "second"));
    return delete db;
  }
  const auto prepare = [&](const char* name, std::initializer_list<const char*> keys) {
    std::unique_ptr<Transaction> transaction(db->BeginTransaction({}));
    Check(transaction->SetName(name));
    for (const char* key : keys) Check(transaction->Put(key, name));
    Check(transaction->Prepare());
    return transaction;
  };
  Check(prepare("first", {"a", "b", "c"})->Commit());
  Check(prepare("second", {"c"})->Commit());
  prepare("open", {"flushed", "uncommitted"});
  delete db;
}

}  // extern "C"
