// RocksDB's own reader for its own filters.
#include "bridge.h"
#include "table/block_based/filter_policy_internal.h"

namespace skipstone {
extern "C" {

FilterBitsReader* sk_stock_filter_new(Bytes block) noexcept {
  return BuiltinFilterPolicy::GetBuiltinFilterBitsReader(SliceOf(block));
}

bool sk_stock_filter_probe(FilterBitsReader* reader, Bytes entry) noexcept {
  return reader->MayMatch(SliceOf(entry));
}

void sk_stock_filter_free(FilterBitsReader* reader) noexcept { delete reader; }

}  // extern "C"
}  // namespace skipstone
