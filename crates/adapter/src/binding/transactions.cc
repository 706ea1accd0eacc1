// Recognises the log of a write-prepared database, and ends the transactions in a copy of one.
#include "db/write_batch_internal.h"
#include "file/sequence_file_reader.h"
#include "rocksdb/utilities/transaction_db.h"
#include "src/ffi/bridge.h"
#include "src/versions/differences.h"

namespace skipstone {
namespace {

Status RollBackAndFlush(const std::string& path, const DBOptions& options,
                        const std::vector<ColumnFamilyDescriptor>& families, TxnDBWritePolicy policy) {
  TransactionDBOptions locking;
  locking.write_policy = policy;
  locking.rollback_merge_operands = true;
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

extern "C" bool sk_log_has_overlap(Bytes path, uint64_t number, uint64_t* next_sequence) noexcept try {
  std::unique_ptr<SequentialFileReader> file;
  if (!SequentialFileReader::Create(FileSystem::Default(), SliceOf(path).ToString(), {}, &file, nullptr, nullptr).ok()) {
    return false;
  }
  log::Reader reader(nullptr, std::move(file), nullptr, /*checksum=*/true, number);
  Slice record;
  std::string scratch;
  while (reader.ReadRecord(&record, &scratch) && record.size() >= WriteBatchInternal::kHeader) {
    const WriteBatch batch(record.ToString());
    // Under WRITE_COMMITTED, a prepared batch takes its sequence numbers only at its commit.
    if (batch.Count() == 0 || batch.HasBeginPrepare()) continue;
    if (WriteBatchInternal::Sequence(&batch) < *next_sequence) return true;
    *next_sequence = WriteBatchInternal::Sequence(&batch) + batch.Count();
  }
  return false;
} catch (...) {
  // The open that follows meets the same failure, and reports it.
  return false;
}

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
