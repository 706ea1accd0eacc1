// Reads with arguments that RocksDB refuses, whether or not the keys exist.
#pragma once

#include <utility>

#include "session.h"

// Makes every kind of read, with two keys from each of `first` and `second` in the batches.
inline void ReadEveryWay(Session& session, const std::string& flaw,
                         const rocksdb::ReadOptions& options, rocksdb::ColumnFamilyHandle* first,
                         rocksdb::ColumnFamilyHandle* second) {
  constexpr int kSize = 4;
  rocksdb::DB& db = *session.db;
  std::string keys[kSize];
  for (std::string& key : keys) key = session.keys.ToRead();
  const std::vector<rocksdb::Slice> slices(keys, keys + kSize);
  rocksdb::ColumnFamilyHandle* families[kSize] = {first, second, first, second};
  rocksdb::PinnableSlice values[kSize];
  rocksdb::PinnableWideColumns entities[kSize];
  rocksdb::Status statuses[kSize];
  const auto say = [&](const std::string& call, int index, const rocksdb::Status& status) {
    session.transcript.Say(call + " " + keys[index] + " with " + flaw, status);
  };
  const auto say_each = [&](const std::string& call) {
    for (int i = 0; i < kSize; ++i) say(call, i, std::exchange(statuses[i], {}));
  };

  std::string value;
  say("Get", 0, db.Get(options, first, keys[0], &value));
  say("GetEntity", 0, db.GetEntity(options, first, keys[0], &entities[0]));
  db.MultiGet(options, kSize, families, slices.data(), values, statuses);
  say_each("MultiGet across families");
  db.MultiGet(options, first, kSize, slices.data(), values, statuses);
  say_each("MultiGet");
  db.MultiGetEntity(options, kSize, families, slices.data(), entities, statuses);
  say_each("MultiGetEntity across families");
  // This call alone does not check timestamps, and its answer to a wrong one is undefined.
  if ((first == session.stamped()) == (options.timestamp != nullptr)) {
    db.MultiGetEntity(options, first, kSize, slices.data(), entities, statuses);
    say_each("MultiGetEntity");
  }

  if (session.choices.load == Load::kStrictCache) return;
  rocksdb::ReadOptions bounded = options;
  const std::string end = keys[0] + "~";
  const rocksdb::Slice upper(end);
  bounded.total_order_seek = true;
  bounded.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> rows(db.NewIterator(bounded, first));
  rows->Seek(keys[0]);
  say("Seek", 0, rows->status());
}

inline void ReadWithNulls(Session& session) {
  rocksdb::DB& db = *session.db;
  const std::string text = session.keys.ToRead();
  const rocksdb::Slice key(text);
  rocksdb::ColumnFamilyHandle *family = session.plain(), *no_family = nullptr;
  rocksdb::PinnableWideColumns entity, *no_entity = nullptr;
  rocksdb::Status status;
  const auto say = [&](const char* call) {
    session.transcript.Say(call, std::exchange(status, {}));
  };

  status = db.GetEntity({}, no_family, key, &entity);
  say("GetEntity with no family");
  status = db.GetEntity({}, family, key, no_entity);
  say("GetEntity with no result");
  db.MultiGetEntity({}, no_family, 1, &key, &entity, &status);
  say("MultiGetEntity with no family");
  db.MultiGetEntity({}, family, 1, nullptr, &entity, &status);
  say("MultiGetEntity with no keys");
  db.MultiGetEntity({}, family, 1, &key, no_entity, &status);
  say("MultiGetEntity with no results");
  db.MultiGetEntity({}, 1, nullptr, &key, &entity, &status);
  say("MultiGetEntity with no families");
  db.MultiGetEntity({}, 1, &no_family, &key, &entity, &status);
  say("MultiGetEntity with a null among its families");
}

inline void ReadWithBadArguments(Session& session) {
  rocksdb::ColumnFamilyHandle *plain = session.plain(), *stamped = session.stamped();
  rocksdb::ReadOptions timed, misnamed, limited;
  timed.timestamp = &kTimestamp;
  ReadEveryWay(session, "an unwanted timestamp", timed, plain, plain);
  ReadEveryWay(session, "a timestamp that one family wants", timed, stamped, plain);
  ReadEveryWay(session, "a missing timestamp", {}, stamped, stamped);
  ReadEveryWay(session, "a timestamp missing for one family", {}, plain, stamped);

  using enum rocksdb::Env::IOActivity;
  misnamed.io_activity =
      session.dice.Among({kCompaction, kGet, kMultiGet, kGetEntity, kDBIterator});
  ReadEveryWay(session, "another call's io_activity", misnamed, plain, plain);

  // Which keys are read before the limit is reached depends on which tables hold them.
  if (session.choices.options.disable_auto_compactions) {
    limited.value_size_soft_limit = session.dice.Among({0, 6});
    ReadEveryWay(session, "a limit on values", limited, plain, plain);
  }
  ReadWithNulls(session);
}
