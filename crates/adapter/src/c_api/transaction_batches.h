// Sends the batched MultiGet of a transaction through the gate.
#pragma once

#include "rocksdb/utilities/transaction_db.h"
#include "src/ffi/bridge.h"

namespace skipstone {

// `db` is a TransactionDB that RocksDB has just made with the options `locking`, or if that is null an
// OptimisticTransactionDB. One that has no gate is left alone.
void GateTransactions(DB* db, const TransactionDBOptions* locking);

}  // namespace skipstone
