// Lets one of RocksDB's own opens fill a unique_ptr, as in `DB::Open(options, path, Into(&db))`.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#if ROCKSDB_MAJOR >= 10
inline std::unique_ptr<rocksdb::DB>* Into(std::unique_ptr<rocksdb::DB>* db) { return db; }
#else
struct Into {
  explicit Into(std::unique_ptr<rocksdb::DB>* db) : owner(db) { db->reset(); }
  ~Into() { owner->reset(opened); }
  operator rocksdb::DB**() { return &opened; }

  std::unique_ptr<rocksdb::DB>* owner;
  rocksdb::DB* opened = nullptr;
};
#endif
