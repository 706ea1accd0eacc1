// What the test programs share. Stored keys are even, and absent ones odd.
#pragma once

#include <rocksdb/db.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "into.h"

#define CHECK(holds) \
  ((holds) ? void() : (std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #holds), std::exit(1)))

constexpr int kKeys = 2000;

inline void Ok(const rocksdb::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::exit(1);
}

inline std::string Key(int index) { return "key" + std::to_string(100000 + index); }

inline void Fill(rocksdb::DB* db, rocksdb::ColumnFamilyHandle* family) {
  for (int i = 0; i < kKeys; i += 2) Ok(db->Put({}, family, Key(i), "value"));
  Ok(db->Flush({}, family));
  // The gate stands aside for a moment after each job, which would blur the counts that tests check.
  Ok(db->WaitForCompact({}));
}

inline uint64_t Number(rocksdb::DB* db, const char* name) {
  uint64_t number = 0;
  db->GetIntProperty(name, &number);
  return number;
}

// Checks every answer, and returns whether the gate gave nearly all of those for absent keys.
inline bool IsGated(rocksdb::DB* db, rocksdb::ColumnFamilyHandle* family) {
  const uint64_t before = Number(db, "skipstone.gate-rejected");
  for (int i = 0; i < kKeys; ++i) {
    std::string value;
    const rocksdb::Status status = db->Get({}, family, Key(i), &value);
    CHECK(i % 2 ? status.IsNotFound() : status.ok() && value == "value");
  }
  return Number(db, "skipstone.gate-rejected") - before > kKeys * 0.45;
}
