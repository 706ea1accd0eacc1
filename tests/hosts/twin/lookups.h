// Lookups of single keys, and batches into buffers that are used again.
#pragma once

#include <algorithm>

#include "session.h"

inline void LookUp(Session& session) {
  rocksdb::DB& db = *session.db;
  const rocksdb::ReadOptions options = session.DrawReadOptions();
  const std::string key = session.keys.ToRead();
  std::string value;
  const rocksdb::Status found = db.Get(options, key, &value);
  session.transcript.Say("Get " + key, Answer(found, value));
  if (session.dice.OneIn(4)) {
    rocksdb::PinnableWideColumns entity;
    const rocksdb::Status status = db.GetEntity(options, session.plain(), key, &entity);
    value = entity.columns().empty() ? "" : entity.columns()[0].value().ToString();
    session.transcript.Say("GetEntity " + key, Answer(status, value));
    // For an absent key either answer is right.
    const bool wrong = !db.KeyMayExist(options, key, &value) && found.ok();
    session.transcript.Say("KeyMayExist " + key, wrong ? "denies a present key" : "sound");
  }
}

// A PinnableSlice that was given a string leaves its value there, unless it pins the value.
inline void LookUpBatches(Session& session) {
  constexpr int kSize = 8;
  std::string buffers[kSize];
  std::vector<rocksdb::PinnableSlice> values;
  values.reserve(kSize);
  for (std::string& buffer : buffers) values.emplace_back(&buffer);

  for (int batch = 0; batch < 4; ++batch) {
    std::vector<std::string> keys(1 + session.dice.Below(kSize));
    for (std::string& key : keys) key = session.keys.ToRead();
    const bool sorted = session.dice.OneIn(3);
    if (sorted) std::sort(keys.begin(), keys.end());
    const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
    rocksdb::Status statuses[kSize];
    session.db->MultiGet(session.DrawReadOptions(), session.plain(), keys.size(), slices.data(),
                         values.data(), statuses, sorted);
    for (size_t i = 0; i < keys.size(); ++i) {
      const std::string value = values[i].IsPinned() ? values[i].ToString() : buffers[i];
      session.transcript.Say("MultiGet " + keys[i], Answer(statuses[i], value));
      values[i].Reset();
    }
  }
}
