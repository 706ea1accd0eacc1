// RocksDB's own reader for its own filters, and its own estimates of their rates.
#include "bridge.h"
#include "table/block_based/filter_policy_internal.h"
#include "util/bloom_impl.h"

namespace skipstone {
extern "C" {

FilterBitsReader* sk_stock_filter_new(Bytes block) noexcept {
  return BuiltinFilterPolicy::GetBuiltinFilterBitsReader(SliceOf(block));
}

bool sk_stock_filter_probe(FilterBitsReader* reader, Bytes entry) noexcept {
  return reader->MayMatch(SliceOf(entry));
}

void sk_stock_filter_free(FilterBitsReader* reader) noexcept { delete reader; }

double sk_stock_bloom_rate(bool legacy, size_t keys, size_t bytes, int probes) noexcept {
  return legacy ? LegacyLocalityBloomImpl<false>::EstimatedFpRate(keys, bytes, probes)
                : FastLocalBloomImpl::EstimatedFpRate(keys, bytes, probes, /*hash_bits=*/64);
}

}  // extern "C"
}  // namespace skipstone
