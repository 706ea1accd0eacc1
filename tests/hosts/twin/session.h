// An open database, with what every call on it needs.
#pragma once

#include "keys.h"
#include "transcript.h"

struct Session {
  const Choices& choices;
  Dice& dice;
  Keys& keys;
  const Transcript& transcript;
  std::unique_ptr<rocksdb::DB> db = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> handles = {};
  const rocksdb::Snapshot* snapshot = nullptr;

  rocksdb::ColumnFamilyHandle* plain() const { return handles[0]; }
  rocksdb::ColumnFamilyHandle* stamped() const { return handles[1]; }

  // Zero on stock RocksDB.
  uint64_t RejectedByGate() const {
    uint64_t rejected = 0;
    db->GetIntProperty("skipstone.gate-rejected", &rejected);
    return rejected;
  }

  rocksdb::ReadOptions DrawReadOptions() {
    rocksdb::ReadOptions options;
    if (dice.OneIn(5)) options.snapshot = snapshot;
    options.fill_cache = !dice.OneIn(8);
    return options;
  }
};

// A timestamp for the column family that has them.
inline const rocksdb::Slice kTimestamp("\1\0\0\0\0\0\0\0", 8);
