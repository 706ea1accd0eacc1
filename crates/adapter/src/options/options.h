// Reading the user's choices out of RocksDB's options.
#pragma once

#include "src/ffi/bridge.h"
#include "rocksdb/comparator.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/table.h"

namespace skipstone {

// Our table factory is an instance of this.
constexpr char kOurFactory[] = "skipstone.TableFactory";

// The name under which our table factory registers its FilterSizes, for `GetOptions`.
constexpr char kFilterSizes[] = "skipstone.FilterSizes";

// Bits a key: what the setting asks for, and what the options asked for before they got our factory.
struct FilterSizes {
  double setting, replaced;
};

// Whether it is RocksDB's block-based factory or ours, and so can be copied. A subclass or a wrapper cannot.
bool IsPlainFactory(const TableFactory* factory);

// The size of RocksDB's Bloom or Ribbon policy. It is zero for no policy, and for the application's own,
// which must not be called with a made-up context.
double BitsPerKeyOf(const FilterPolicy* policy);

// Whether the user has set RocksDB's Bloom or Ribbon policy.
bool HasFilterPolicy(const TableFactory& factory);

// The comparator's name if it may call keys with different bytes equal, and otherwise nothing.
Slice AliasingName(const Comparator* comparator);

inline KeyOrder OrderOf(const Comparator* comparator) {
  return {comparator, comparator == BytewiseComparator(), comparator == ReverseBytewiseComparator()};
}

// RocksDB's own extractors accept any key. The C API's wrappers round them pass the name on.
inline bool IsBuiltIn(const SliceTransform& extractor) {
  const Slice name = extractor.Name();
  return name == "rocksdb.FixedPrefix" || name == "rocksdb.CappedPrefix" || name == "rocksdb.Noop";
}

// Null if there is no extractor.
inline const SharedExtractor* IfSet(const SharedExtractor& extractor) {
  return extractor ? &extractor : nullptr;
}

}  // namespace skipstone
