// Seeded random choices. No draw may depend on a database's answer, so that twins draw alike.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int Below(int limit) { return engine_() % limit; }
  bool OneIn(int chances) { return Below(chances) == 0; }

  template <typename Value>
  Value Among(std::initializer_list<Value> values) {
    return values.begin()[Below(values.size())];
  }

 private:
  std::mt19937_64 engine_;
};
