// Batches that are read in a transaction, over its own writes and those that others make meanwhile.
#pragma once

#include <rocksdb/utilities/transaction.h>

#include "writes.h"

// Returns the key.
inline std::string WriteInTransaction(Session& session, rocksdb::Transaction& transaction) {
  const std::string key = session.keys.ToStore();
  const int kind = session.dice.Below(3);
  session.transcript.Say("a transaction's write of " + key,
                         kind == 0   ? transaction.Put(key, session.keys.Value())
                         : kind == 1 ? transaction.Merge(key, session.keys.Value())
                                     : transaction.Delete(key));
  return key;
}

inline void LookUpInTransaction(Session& session, rocksdb::Transaction& transaction,
                                const std::vector<std::string>& written) {
  Dice& dice = session.dice;
  std::vector<std::string> keys(1 + dice.Below(12));
  for (std::string& key : keys) {
    key = !written.empty() && dice.OneIn(6) ? written[dice.Below(written.size())] : session.keys.ToRead();
  }
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  rocksdb::ReadOptions options;
  if (dice.OneIn(2)) options.snapshot = transaction.GetSnapshot();

  const uint64_t before = session.RejectedByGate();
  transaction.MultiGet(options, session.plain(), keys.size(), slices.data(), values.data(), statuses.data());
  std::cerr << "rejected-in-transactions " << session.RejectedByGate() - before << std::endl;
  for (size_t i = 0; i < keys.size(); ++i) {
    session.transcript.Say("a transaction's MultiGet " + keys[i], Answer(statuses[i], values[i].ToString()));
  }
}

inline void RunTransaction(Session& session, std::unique_ptr<rocksdb::Transaction> transaction) {
  Dice& dice = session.dice;
  if (dice.OneIn(2)) transaction->SetSnapshot();
  std::vector<std::string> written;
  for (int step = 0; step < 6; ++step) {
    for (int left = dice.Below(3); left > 0; --left) written.push_back(WriteInTransaction(session, *transaction));
    if (dice.OneIn(4)) WriteMixed(session);
    if (dice.OneIn(12)) Flush(session);
    LookUpInTransaction(session, *transaction, written);
  }
  // Only the code is compared, since the message of a conflict has sequence numbers that depend on timing.
  const rocksdb::Status ended = dice.OneIn(3) ? transaction->Rollback() : transaction->Commit();
  session.transcript.Say("a transaction's end", std::to_string(ended.code()));
}
