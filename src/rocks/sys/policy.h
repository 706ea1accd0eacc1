#pragma once

#include <string>

#include "bridge.h"
#include "rocksdb/filter_policy.h"

namespace skipstone {

// Recorded in the properties of every table that the policy writes.
inline constexpr char kPolicyName[] = "skipstone";

// A table's filter is looked up under one name only. Ours share RocksDB's, so that each side finds
// the other's blocks.
inline constexpr char kFilterName[] = "rocksdb.BuiltinBloomFilter";

using SharedPolicy = std::shared_ptr<const FilterPolicy>;

// Builds what the installation's setting asks for. It takes the place of `replaced`, which may be
// null, and passes for a Bloom policy of `bits_per_key`.
SharedPolicy NewPolicy(SharedInstallation installation, double bits_per_key,
                       const SharedPolicy& replaced);

// The policy itself, or the user's if it is one of ours.
SharedPolicy UsersPolicy(const SharedPolicy& policy);

// Whether tables would have filters without Skipstone, under options that now have `policy`.
bool UserChoseFilters(const FilterPolicy* policy);

// The size of the filters that a policy of ours replaced, which may have been an earlier one of ours.
double ReplacedBitsPerKey(const FilterPolicy* policy);

// Parses blocks as that policy does, but finds none in a table, so RocksDB loads no second copy.
std::shared_ptr<const FilterPolicy> BlindPolicy();

// A lookup through a block that RocksDB keeps in its cache. The block does not know its table, so
// the two meet here.
struct CachedProbe {
  const TableHold* table;
  bool reached_block = false;
  Answer answer = Answer::Unknown;
};
inline thread_local CachedProbe* cached_probe = nullptr;

}  // namespace skipstone
