// Calls that no binding for Rust offers.
#include <cstdlib>
#include <stdexcept>

#include "rocksdb/db.h"
#include "rocksdb/merge_operator.h"
#include "rocksdb/utilities/write_batch_with_index.h"
#include "rocksdb/version.h"

using namespace ROCKSDB_NAMESPACE;

namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

bool Found(const Status& status, const Slice& value) {
  Require(status.ok() ? value == "value" : status.IsNotFound() && value.empty());
  return status.ok();
}

Slice ValueOf(const PinnableWideColumns& entity) {
  return entity.columns().empty() ? Slice() : entity.columns()[0].value();
}

struct Throwing final : MergeOperator {
  const char* Name() const override { return "throwing"; }
  bool FullMergeV2(const MergeOperationInput&, MergeOperationOutput*) const override {
    throw std::runtime_error("from the user's code");
  }
};

}  // namespace

extern "C" {

bool entity(DB** db, const char* key) {
  PinnableWideColumns columns;
  const Status status = (*db)->GetEntity({}, (*db)->DefaultColumnFamily(), key, &columns);
  return Found(status, ValueOf(columns));
}

bool entities(DB** db, const char* key) {
  const Slice keys[] = {"no such key", key};
  PinnableWideColumns columns[2];
  Status statuses[2];
  (*db)->MultiGetEntity({}, (*db)->DefaultColumnFamily(), 2, keys, columns, statuses);
  return Found(statuses[1], ValueOf(columns[1]));
}

bool entities_by_family(DB** db, const char* key) {
  ColumnFamilyHandle* family = (*db)->DefaultColumnFamily();
  const Slice sought = key;
  PinnableWideColumns columns;
  Status status;
  (*db)->MultiGetEntity({}, 1, &family, &sought, &columns, &status);
  return Found(status, ValueOf(columns));
}

bool later_range_deletion_is_reported([[maybe_unused]] DB** db, [[maybe_unused]] const char* key) {
#if ROCKSDB_MAJOR * 1000 + ROCKSDB_MINOR >= 11012
  ManagedSnapshot before(*db);
  ColumnFamilyHandle* family = (*db)->DefaultColumnFamily();
  Require((*db)->DeleteRange({}, family, key, std::string(key) + "!").ok());
  ReadOptions options;
  options.snapshot = before.snapshot();
  PinnableSlice value;
  OutputMetadata metadata;
  metadata.newer_version_present = false;
  Require((*db)->GetWithMetadata(options, family, key, &value, &metadata).IsNotFound());
  return *metadata.newer_version_present;
#else
  return true;
#endif
}

bool merge_operands(DB** db, const char* key) {
  PinnableSlice operand;
  operand.PinSelf("left over");
  GetMergeOperandsOptions room;
  room.expected_max_number_of_operands = 1;
  int count = 0;
  const Status status =
      (*db)->GetMergeOperands({}, (*db)->DefaultColumnFamily(), key, &operand, &room, &count);
  return Found(status, operand);
}

// This form has RocksDB write into the caller's own strings.
bool strings(DB** db, const char* key) {
  std::vector<std::string> values;
  const std::vector<Status> statuses = (*db)->MultiGet({}, {"no such key", key}, &values);
  return Found(statuses[1], values[1]);
}

bool indexed_batch(DB** db, const char* key) {
  WriteBatchWithIndex batch;
  std::string own, value;
  Require(batch.Put("own", "value").ok());
  const Status status = batch.GetFromBatchAndDB(*db, {}, "own", &own);
  Require(Found(status, own));
  const Status other = batch.GetFromBatchAndDB(*db, {}, key, &value);
  return Found(other, value);
}

bool auto_prefix(DB** db, const char* key) {
  std::string end = key;
  ++end.back();
  const Slice bound = end;
  ReadOptions options;
  options.auto_prefix_mode = true;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<Iterator> cursor((*db)->NewIterator(options));
  cursor->Seek(key);
  return cursor->Valid();
}

// Makes three column families, and misses once in each.
bool new_families(DB** db, const char* key) {
  std::vector<ColumnFamilyHandle*> alike, each;
  Require((*db)->CreateColumnFamilies({}, {"one", "two"}, &alike).ok());
  Require((*db)->CreateColumnFamilies({ColumnFamilyDescriptor("three", {})}, &each).ok());
  for (ColumnFamilyHandle* family : {alike[0], alike[1], each[0]}) {
    PinnableSlice value;
    Require((*db)->Get({}, family, key, &value).IsNotFound());
    Require((*db)->Put({}, family, key, "value").ok() && (*db)->Get({}, family, key, &value).ok());
    value.Reset();
    Require((*db)->DropColumnFamily(family).ok() && (*db)->DestroyColumnFamilyHandle(family).ok());
  }
  return true;
}

// Rust's frames lie between the operator and this function, and the exception must go around them.
bool exception_reaches_the_caller(DB** db, const char* key) {
  ColumnFamilyOptions options;
  options.merge_operator = std::make_shared<Throwing>();
  ColumnFamilyHandle* family = nullptr;
  Require((*db)->CreateColumnFamily(options, "throwing", &family).ok());
  Require((*db)->Merge({}, family, key, "value").ok());
  bool caught = false;
  try {
    PinnableSlice value;
    (*db)->Get({}, family, key, &value).PermitUncheckedError();
  } catch (const std::runtime_error&) {
    caught = true;
  }
  Require((*db)->DropColumnFamily(family).ok() && (*db)->DestroyColumnFamilyHandle(family).ok());
  return caught;
}

#if ROCKSDB_MAJOR * 1000 + ROCKSDB_MINOR >= 10004
bool ingest_batch(DB** db, const char* key) {
  const auto batch = std::make_shared<WriteBatchWithIndex>(BytewiseComparator(), 0, true);
  WriteOptions unlogged;
  unlogged.disableWAL = true;
  return batch->Put(key, "value").ok() && (*db)->IngestWriteBatchWithIndex(unlogged, batch).ok();
}
#endif

}  // extern "C"
