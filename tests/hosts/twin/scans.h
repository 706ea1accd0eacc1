// Seeks and scans, of which the transcript has only the rows that RocksDB defines.
#pragma once

#include "session.h"

inline std::string DrawSeekTarget(Session& session) {
  if (session.choices.load != Load::kMixed || session.dice.OneIn(2)) return session.keys.ToRead();
  const std::string name = session.keys.Name();
  if (session.choices.short_arguments && session.dice.OneIn(4)) {
    return name.substr(0, 1 + session.dice.Below(2));
  }
  return name + session.dice.Among({":", ":", ""});
}

inline void Scan(Session& session) {
  Dice& dice = session.dice;
  const Choices& choices = session.choices;
  const rocksdb::SliceTransform* extractor = choices.options.prefix_extractor.get();
  const std::string target = DrawSeekTarget(session);
  const bool backward = dice.OneIn(4);
  std::string call = (backward ? "SeekForPrev " : "Seek ") + target;

  rocksdb::ReadOptions options = session.DrawReadOptions();
  const bool has_prefix = choices.AllowsPrefixSeeks() && extractor->InDomain(target);
  const std::string mode = has_prefix ? dice.Among({"total order", "prefix mode", "prefix mode",
                                                    "same prefix", "auto prefix"})
                                      : "total order";
  options.total_order_seek = mode == "total order";
  options.prefix_same_as_start = mode == "same prefix";
  options.auto_prefix_mode = mode == "auto prefix";
  call += " in " + mode;

  // The bounds hold all that starts with the target's name, or with a part of the target.
  const size_t shortest = choices.short_arguments ? 1 : 3;
  const std::string start =
      target.substr(0, dice.OneIn(2) ? target.find(':') : shortest + dice.Below(6));
  const std::string end = Keys::After(start);
  const rocksdb::Slice lower(start), upper(end);
  if (dice.OneIn(2)) {
    options.iterate_upper_bound = &upper;
    call += " below " + end;
  }
  if (dice.OneIn(backward ? 2 : 6)) {
    options.iterate_lower_bound = &lower;
    call += " from " + start;
  }

  // With a filter policy, the rows past the target's prefix depend on false positives.
  const bool only_prefix = mode == "prefix mode" && choices.has_policy;
  const auto is_defined = [&](const rocksdb::Slice& key) {
    return !only_prefix ||
           (extractor->InDomain(key) && extractor->Transform(key) == extractor->Transform(target));
  };
  const std::unique_ptr<rocksdb::Iterator> rows(session.db->NewIterator(options));
  backward ? rows->SeekForPrev(target) : rows->Seek(target);
  std::string seen;
  for (int left = 6; left > 0 && rows->Valid() && is_defined(rows->key()); --left) {
    seen += rows->key().ToString() + "=" + rows->value().ToString() + " ";
    backward ? rows->Prev() : rows->Next();
  }
  session.transcript.Say(call, seen + rows->status().ToString());
}

inline void ScanAll(Session& session) {
  rocksdb::ReadOptions options;
  options.total_order_seek = true;
  const std::unique_ptr<rocksdb::Iterator> rows(session.db->NewIterator(options));
  const std::hash<std::string_view> hash;
  size_t count = 0, digest = 0;
  for (rows->SeekToFirst(); rows->Valid(); rows->Next(), ++count) {
    digest = (digest * 31 + hash(rows->key().ToStringView())) ^ hash(rows->value().ToStringView());
  }
  session.transcript.Say("all rows", std::to_string(count) + " with digest " +
                                         std::to_string(digest) + " " + rows->status().ToString());
}
