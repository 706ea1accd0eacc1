// Ends the transactions in the log of a copy of a database.
#include "rocksdb/utilities/transaction_db.h"
#include "src/ffi/bridge.h"

namespace skipstone {
namespace {

Status RollBackAndFlush(const std::string& path, const DBOptions& options,
                        const std::vector<ColumnFamilyDescriptor>& families, TxnDBWritePolicy policy) {
  TransactionDBOptions locking;
  locking.write_policy = policy;
  std::vector<ColumnFamilyHandle*> handles;
  TransactionDB* opened = nullptr;
  Status status = TransactionDB::Open(options, locking, path, families, &handles, &opened);
  if (!status.ok()) return status;
  const std::unique_ptr<TransactionDB> db(opened);
  std::vector<Transaction*> prepared;
  db->GetAllPreparedTransactions(&prepared);
  for (Transaction* transaction : prepared) {
    if (status.ok()) status = transaction->Rollback();
    delete transaction;
  }
  if (status.ok()) status = db->Flush(FlushOptions(), handles);
  for (ColumnFamilyHandle* handle : handles) delete handle;
  return status;
}

}  // namespace

extern "C" void sk_end_transactions(Bytes folder, const NamedOptions* each, size_t count, Text* error) noexcept {
  Attempt(error, [&] {
    std::vector<ColumnFamilyDescriptor> families;
    for (size_t i = 0; i < count; ++i) families.emplace_back(SliceOf(each[i].name).ToString(), *each[i].options);
    const std::string path = SliceOf(folder).ToString();
    const Status status = RollBackAndFlush(path, *each->options, families, WRITE_PREPARED);
    return status.IsNotSupported() ? RollBackAndFlush(path, *each->options, families, WRITE_UNPREPARED) : status;
  });
}

}  // namespace skipstone
