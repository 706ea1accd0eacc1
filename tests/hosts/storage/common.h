// What the cases share. Their options have no filter policy, so every read that is saved is Skipstone's doing.
#pragma once

#include <rocksdb/file_system.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/table.h>
#include <skipstone.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <set>
#include <thread>

#include "../check.h"

using namespace rocksdb;

inline const char kSetting[] = "auto:10+stock+ranges:16";

// An empty folder that the case has to itself.
inline std::string root;

// With no block cache, each use of a block is a read.
inline Options Uncached(Env* env = Env::Default()) {
  Options options;
  options.env = env;
  options.create_if_missing = options.create_missing_column_families = true;
  options.compression = kNoCompression;
  BlockBasedTableOptions table;
  table.no_block_cache = true;
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  return options;
}

// FIFO compaction with a size limit, under which every table gets sidecars.
inline Options Fifo(Env* env = Env::Default()) {
  Options options = Uncached(env);
  options.compaction_style = kCompactionStyleFIFO;
  return options;
}

// A null setting opens it on stock RocksDB.
inline std::unique_ptr<DB> OpenAt(const std::string& path, const Options& options,
                                  const char* setting = kSetting) {
  std::unique_ptr<DB> db;
  Ok(setting ? skipstone::Open(setting, options, path, &db) : DB::Open(options, path, Into(&db)));
  return db;
}

inline void Fill(DB* db) { Fill(db, db->DefaultColumnFamily()); }

inline void CompactAll(DB* db) {
  CompactRangeOptions all;
  all.bottommost_level_compaction = BottommostLevelCompaction::kForceOptimized;
  Ok(db->CompactRange(all, nullptr, nullptr));
  // The compaction's thread deletes the old tables after that has returned.
  Ok(db->WaitForCompact({}));
}

// The blocks that were read for a lookup of each absent key, and for an empty scan from each.
struct WastedReads {
  uint64_t lookups = 0, scans = 0;

  bool AreFew() const { return lookups < kKeys / 20 && scans < kKeys / 20; }
  bool AreStocks() const { return lookups > kKeys * 0.45 && scans > kKeys * 0.45; }
};

// Checks the answer of a lookup and of a scan, for each stored key and each absent one.
inline WastedReads ReadAll(DB* db, ColumnFamilyHandle* family = nullptr) {
  if (!family) family = db->DefaultColumnFamily();
  SetPerfLevel(PerfLevel::kEnableCount);
  uint64_t& blocks = get_perf_context()->block_read_count;
  WastedReads wasted;
  for (int i = 0; i < kKeys; ++i) {
    const bool absent = i % 2;
    const std::string key = Key(i), end = key + "~";
    std::string value;
    blocks = 0;
    const Status status = db->Get({}, family, key, &value);
    CHECK(absent ? status.IsNotFound() : status.ok() && value == "value");
    if (absent) wasted.lookups += blocks;

    const Slice bound = end;
    ReadOptions bounded;
    bounded.iterate_upper_bound = &bound;
    blocks = 0;
    const std::unique_ptr<Iterator> rows(db->NewIterator(bounded, family));
    rows->Seek(key);
    Ok(rows->status());
    CHECK(absent ? !rows->Valid() : rows->Valid() && rows->key() == key && rows->value() == "value");
    if (absent) wasted.scans += blocks;
  }
  return wasted;
}

// Waits for background work. The limit is only so that a failure ends.
template <typename Condition>
bool Eventually(Condition holds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return true;
}

// The names in a folder that end so. A missing folder has none.
inline std::set<std::string> Names(Env* env, const std::string& folder, const char* ending = "") {
  std::vector<std::string> all;
  env->GetChildren(folder, &all).PermitUncheckedError();
  std::erase_if(all, [&](const std::string& name) { return !name.ends_with(ending); });
  return {all.begin(), all.end()};
}

// The offsets of the filter of keys and of the range filter, in the database's only table.
inline std::array<uint64_t, 2> ExtraBlockOffsets(DB* db) {
  TablePropertiesCollection tables;
  Ok(db->GetPropertiesOfAllTables(&tables));
  CHECK(tables.size() == 1);
  const std::string& property = tables.begin()->second->user_collected_properties.at("skipstone.extra.blocks");
  std::array<uint64_t, 2> offsets;
  for (int i : {0, 1}) std::memcpy(&offsets[i], &property[16 * i], sizeof(uint64_t));
  CHECK(offsets[0] > 0 && offsets[1] > offsets[0]);
  return offsets;
}
