// Writes, flushes and compactions. Memtables never fill, so only these calls make tables.
#pragma once

#include <rocksdb/sst_file_writer.h>

#include "session.h"

inline void Flush(Session& session) {
  session.transcript.Say("Flush", session.db->Flush({}, session.plain()));
  session.transcript.Say("WaitForCompact", session.db->WaitForCompact({}));
}

inline void Compact(Session& session) {
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  session.transcript.Say("CompactRange", session.db->CompactRange(options, nullptr, nullptr));
}

inline void WriteMixed(Session& session) {
  Dice& dice = session.dice;
  Keys& keys = session.keys;
  rocksdb::WriteBatch batch;
  for (int left = dice.Among({5, 60, 300}); left > 0; --left) {
    const std::string key = keys.ToStore();
    if (dice.OneIn(10)) {
      batch.Merge(key, keys.Value());
    } else {
      batch.Put(key, keys.Value());
    }
    if (dice.OneIn(10)) {
      const std::string deleted = keys.ToRead();
      if (deleted.size() >= 3 || session.choices.short_stored_keys) batch.Delete(deleted);
    }
  }
  if (dice.OneIn(3)) {
    // One that starts with "z" and ends at "{" is the upper bound of its table.
    const std::string begin = dice.Among({"", "zz"}) + keys.Name();
    const int kept = session.choices.short_arguments ? dice.Among({1, 2, 3}) : 3;
    batch.DeleteRange(begin, Keys::After(begin.substr(0, kept)));
  }
  // A transaction database takes no range deletion, and no timestamp outside a transaction.
  rocksdb::DB& root = *session.db->GetRootDB();
  session.transcript.Say("Write", root.Write({}, &batch));
  session.transcript.Say("Put with a timestamp",
                         root.Put({}, session.stamped(), keys.Name(), kTimestamp, keys.Value()));
}

// Long values make large indexes for a cache. Short ones make filters a large part of a FIFO.
inline std::string ValueInTable(Load load, const std::string& key) {
  return load == Load::kFifo ? key.substr(5) : key + std::string(80, '.');
}

inline void WriteTable(Session& session, int table) {
  rocksdb::WriteBatch batch;
  for (int row = 0; row < Keys::kRowsInTable; ++row) {
    const std::string key = Keys::InTable(table, row);
    batch.Put(key, ValueInTable(session.choices.load, key));
  }
  session.transcript.Say("Write", session.db->Write({}, &batch));
  Flush(session);
}

// The size that stock gives one table of a FIFO load, measured with a file at `path`.
inline uint64_t StockTableSize(const rocksdb::Options& options, const std::string& path) {
  rocksdb::SstFileWriter writer({}, options);
  rocksdb::Status status = writer.Open(path);
  for (int row = 0; row < Keys::kRowsInTable && status.ok(); ++row) {
    const std::string key = Keys::InTable(0, row);
    status = writer.Put(key, ValueInTable(Load::kFifo, key));
  }
  rocksdb::ExternalSstFileInfo file;
  if (!status.ok() || !writer.Finish(&file).ok()) throw std::runtime_error("cannot write " + path);
  std::filesystem::remove(path);
  return file.file_size;
}
