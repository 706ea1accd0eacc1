// RocksDB's own reader for its own filters, and its own estimates of their rates.
#include "src/ffi/bridge.h"
#include "table/block_based/filter_policy_internal.h"
#include "util/bloom_impl.h"

namespace skipstone {

struct StockFilterReader : OwnedByRust {
  explicit StockFilterReader(const Slice& block)
      : reader(BuiltinFilterPolicy::GetBuiltinFilterBitsReader(block)) {}
  const std::unique_ptr<FilterBitsReader> reader;
};

extern "C" {

StockFilterReader* sk_stock_filter_new(Bytes block) noexcept {
  return new StockFilterReader(SliceOf(block));
}

bool sk_stock_filter_probe(const StockFilterReader* stock, Bytes entry) noexcept {
  return stock->reader->MayMatch(SliceOf(entry));
}

double sk_stock_bloom_rate(bool legacy, size_t keys, size_t bytes, int probes) noexcept {
  return legacy ? LegacyLocalityBloomImpl<false>::EstimatedFpRate(keys, bytes, probes)
                : FastLocalBloomImpl::EstimatedFpRate(keys, bytes, probes, /*hash_bits=*/64);
}

}  // extern "C"
}  // namespace skipstone
