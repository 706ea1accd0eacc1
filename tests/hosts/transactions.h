// The batched MultiGet of a transaction, for a linked program and a preloaded one.
#pragma once

#include <rocksdb/convenience.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/utilities/optimistic_transaction_db.h>
#include <rocksdb/utilities/transaction_db.h>

#include "check.h"

// The options for `BatchesAreGated`.
inline rocksdb::Options WithMergeOperator(rocksdb::Options options) {
  Ok(rocksdb::MergeOperator::CreateFromString({}, "stringappend", &options.merge_operator));
  return options;
}

// Reads every key in batches, and compares each answer with that of a single Get. Returns how many were found.
inline int ReadInBatches(rocksdb::Transaction* transaction, rocksdb::ColumnFamilyHandle* family,
                         const rocksdb::ReadOptions& options, bool compare) {
  constexpr int kBatch = 20;
  int found = 0;
  for (int first = 0; first < kKeys; first += kBatch) {
    // One batch in two has only absent keys.
    const int step = first / kBatch % 2 + 1, count = kBatch / step;
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) names.push_back(Key(first + step - 1 + i * step));
    const std::vector<rocksdb::Slice> keys(names.begin(), names.end());
    std::vector<rocksdb::PinnableSlice> values(count);
    std::vector<rocksdb::Status> statuses(count);
    transaction->MultiGet(options, family, count, keys.data(), values.data(), statuses.data());
    for (int i = 0; i < count; ++i) {
      found += statuses[i].ok();
      if (std::string value; compare) {
        CHECK(transaction->Get(options, family, keys[i], &value) == statuses[i] && values[i] == value);
      }
    }
  }
  return found;
}

// Checks the answers of a new database's transactions, and returns whether the gate gave most of those for
// absent keys. It deletes the database.
template <typename Db>
bool BatchesAreGated(Db* db) {
  rocksdb::ColumnFamilyHandle* family = db->DefaultColumnFamily();
  Fill(db, family);
  rocksdb::ReadOptions earlier;
  earlier.snapshot = db->GetSnapshot();
  // The second call uses the first one's object again.
  rocksdb::Transaction* transaction = db->BeginTransaction({}, {}, db->BeginTransaction({}));
  const uint64_t before = Number(db, "skipstone.gate-rejected");
  CHECK(ReadInBatches(transaction, family, {}, /*compare=*/false) == kKeys / 4);
  const bool gated = Number(db, "skipstone.gate-rejected") - before > kKeys * 0.45;

  // These are in batches of both kinds, and the gate would reject the odd ones.
  for (int first : {0, 20}) {
    Ok(transaction->Put(Key(first + 1), "own"));
    Ok(transaction->Merge(Key(first + 43), "own"));
    Ok(transaction->Delete(Key(first + 85)));
  }
  Ok(transaction->Merge(Key(120), "own"));
  Ok(transaction->Delete(Key(160)));
  Ok(db->Put({}, Key(201), "another's"));
  for (const char* audit : {"0", "1"}) {
    if (gated) Ok(db->SetOptions({{"skipstone.audit", audit}}));
    CHECK(ReadInBatches(transaction, family, {}, /*compare=*/true) == kKeys / 4 + 4);
    CHECK(ReadInBatches(transaction, family, earlier, /*compare=*/true) == kKeys / 4 + 3);
  }
  CHECK(Number(db, "skipstone.gate-mismatches") == 0);
  Ok(transaction->Rollback());
  delete transaction;
  db->ReleaseSnapshot(earlier.snapshot);
  delete db;
  return gated;
}
