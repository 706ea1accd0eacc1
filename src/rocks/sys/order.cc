// A column family's order of keys.
#include "bridge.h"
#include "rocksdb/comparator.h"

namespace skipstone {
extern "C" {

bool sk_order_is_bytewise(const Comparator* comparator) noexcept {
  return comparator == BytewiseComparator();
}

const Comparator* sk_order_reversed() noexcept { return ReverseBytewiseComparator(); }

// Neither key has a timestamp.
int sk_order_compare(const Comparator* comparator, Bytes a, Bytes b) noexcept {
  return comparator->CompareWithoutTimestamp(SliceOf(a), false, SliceOf(b), false);
}

}  // extern "C"
}  // namespace skipstone
