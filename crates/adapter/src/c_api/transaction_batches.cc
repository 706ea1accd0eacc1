// A transaction's batched MultiGet reaches the root database by no virtual function, so each transaction's own
// MultiGet is overridden as it begins. RocksDB's C API reads a transaction's keys one by one, and needs none of this.
#include "src/c_api/transaction_batches.h"

#include "src/db/gated_read.h"
#include "src/versions/differences.h"
#include "utilities/transactions/optimistic_transaction.h"
#include "utilities/transactions/optimistic_transaction_db_impl.h"
#include "utilities/transactions/write_unprepared_txn_db.h"

namespace skipstone {
namespace {

using BatchedMultiGet = void (Transaction::*)(const ReadOptions&, ColumnFamilyHandle*, size_t, const Slice*,
                                              PinnableSlice*, Status*, bool);

template <typename Txn>
using MultiGetOverride = SharedOverride<Txn, BatchedMultiGet(&Transaction::MultiGet)>;

// A key that the transaction has deleted does not count. If the database lacks it too, it is absent either way.
bool HasOwnWrite(WriteBatchWithIndex& writes, ColumnFamilyHandle* family, const Slice& key) {
  static const DBOptions* const kUnused = new DBOptions;
  std::string value;
  return writes.GetWriteBatch()->Count() > 0 && !writes.GetFromBatch(family, *kUnused, key, &value).IsNotFound();
}

template <typename Txn>
void MultiGetInTransaction(Txn* transaction, const ReadOptions& options, ColumnFamilyHandle* family, size_t count,
                           const Slice* keys, PinnableSlice* values, Status* statuses, bool sorted) {
  const auto read = [&](const Batch<PinnableSlice>& some) {
    MultiGetOverride<Txn>::Original(MultiGetInTransaction<Txn>)(transaction, options, family, some.count, some.keys,
                                                                some.values, some.statuses, sorted);
  };
  std::vector<ColumnFamilyHandle*> families(count, family);
  const Batch<PinnableSlice> all{count, families.data(), keys, values, statuses};
  DBImpl* db = family ? static_cast<ColumnFamilyHandleImpl*>(family)->db() : nullptr;
  if (!db || !IsIntercepted(db) || MayBeRefused(options, Env::IOActivity::kMultiGet) || IsLate(db, options)) {
    return read(all);
  }
  WriteBatchWithIndex& writes = *static_cast<Transaction*>(transaction)->GetWriteBatch();
  LookUpEach(db, ReadKind::Transaction, all, read, [&](const Slice& key) { return HasOwnWrite(writes, family, key); });
}

// `Db` is the class of a database that makes transactions of the class `Txn`, with options of the type `TxnOptions`.
template <typename Db, typename Txn, typename TxnOptions = TransactionOptions>
class TransactionsOf {
 public:
  static void Gate(DB* db) { Override::GiveTo(static_cast<Db*>(db), Begin); }

 private:
  using Override = SharedOverride<Db, &Db::BeginTransaction>;

  static Transaction* Begin(Db* db, const WriteOptions& writing, const TxnOptions& options, Transaction* reused) {
    Transaction* transaction = Override::Original(Begin)(db, writing, options, reused);
    if (transaction) MultiGetOverride<Txn>::GiveTo(static_cast<Txn*>(transaction), MultiGetInTransaction<Txn>);
    return transaction;
  }
};

}  // namespace

void GateTransactions(DB* db, const TransactionDBOptions* locking) {
  if (!IsIntercepted(static_cast<DBImpl*>(db->GetRootDB()))) return;
  // Such a database's transactions are of yet another class.
  if (locking && HasSecondaryIndices(*locking)) return;
  if (!locking) {
    TransactionsOf<OptimisticTransactionDBImpl, OptimisticTransaction, OptimisticTransactionOptions>::Gate(db);
  } else if (locking->write_policy == WRITE_COMMITTED) {
    TransactionsOf<WriteCommittedTxnDB, WriteCommittedTxn>::Gate(db);
  } else if (locking->write_policy == WRITE_PREPARED) {
    TransactionsOf<WritePreparedTxnDB, WritePreparedTxn>::Gate(db);
  } else if (locking->write_policy == WRITE_UNPREPARED) {
    TransactionsOf<WriteUnpreparedTxnDB, WriteUnpreparedTxn>::Gate(db);
  }
}

}  // namespace skipstone
