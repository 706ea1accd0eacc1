// Keys and values. A mixed load's keys look like "anna:3", and many names start with other names.
#pragma once

#include <string>

#include "choices.h"

class Keys {
 public:
  static constexpr int kTables = 12, kRowsInTable = 10000;

  Keys(const Choices& choices, Dice& dice) : choices_(choices), dice_(dice) {}

  // The tables of the other loads overlap, and hold only even numbers.
  static std::string InTable(int table, int row) { return Numbered(2 * (row * kTables + table)); }

  std::string ToStore() {
    if (choices_.short_stored_keys && dice_.OneIn(60)) return Letters(dice_.Below(3));
    stored_.push_back(Name() + ":" + std::to_string(dice_.Below(6)));
    return stored_.back();
  }

  // About half of these are present.
  std::string ToRead() {
    if (choices_.load != Load::kMixed) return Numbered(dice_.Below(2 * kTables * kRowsInTable));
    if (choices_.short_arguments && dice_.OneIn(12)) return Letters(dice_.Below(3));
    if (stored_.empty() || dice_.OneIn(2)) return Name() + ":" + std::to_string(dice_.Below(9));
    // Recent keys are in the memtable, whose values are copied where a table's are pinned.
    const int newest = std::min<int>(stored_.size(), dice_.Among({30, 1 << 30}));
    return stored_[stored_.size() - 1 - dice_.Below(newest)];
  }

  std::string Name() { return Letters(3 + dice_.Below(3)); }
  std::string Value() { return "v" + std::to_string(++values_); }

  // The first string after all that start with `start`.
  static std::string After(std::string start) {
    if (start.empty()) return "~";
    ++start.back();
    return start;
  }

 private:
  static std::string Numbered(int number) { return "k" + std::to_string(1000000 + number); }

  std::string Letters(int count) {
    std::string letters;
    while (count--) letters += "abdemnoz"[dice_.Below(8)];
    return letters;
  }

  const Choices& choices_;
  Dice& dice_;
  std::vector<std::string> stored_;
  int values_ = 0;
};
