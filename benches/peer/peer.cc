// RocksDB's own filter builders and batch probe, outside any table, for benches/filters to race.
// The loops are here so that the peer pays for no call across languages.
#include "rocksdb/table.h"
#include "table/block_based/filter_policy_internal.h"

namespace skipstone {

using namespace ROCKSDB_NAMESPACE;

struct PeerFilter {
  std::unique_ptr<const char[]> owner;
  std::unique_ptr<FilterBitsReader> reader;
};

extern "C" {

void* sk_peer_build(bool ribbon, double bits_per_key, const Slice* keys, size_t count,
                    size_t* bytes) noexcept {
  BlockBasedTableOptions options;
  options.optimize_filters_for_memory = false;
  options.filter_policy.reset(ribbon ? NewRibbonFilterPolicy(bits_per_key, -1)
                                     : NewBloomFilterPolicy(bits_per_key));
  const std::unique_ptr<FilterBitsBuilder> builder(
      options.filter_policy->GetBuilderWithContext(FilterBuildingContext(options)));
  for (size_t i = 0; i < count; ++i) builder->AddKey(keys[i]);
  auto* filter = new PeerFilter;
  const Slice block = builder->Finish(&filter->owner);
  filter->reader.reset(options.filter_policy->GetFilterBitsReader(block));
  *bytes = block.size();
  return filter;
}

size_t sk_peer_probe(void* peer, const Slice* keys, size_t count, bool batched) noexcept {
  const auto* filter = static_cast<PeerFilter*>(peer);
  size_t passed = 0;
  if (!batched) {
    for (size_t i = 0; i < count; ++i) passed += filter->reader->MayMatch(keys[i]);
    return passed;
  }
  constexpr size_t kBatch = 32;
  Slice slices[kBatch];
  Slice* pointers[kBatch];
  bool answers[kBatch];
  for (size_t start = 0; start < count; start += kBatch) {
    const size_t size = std::min(kBatch, count - start);
    for (size_t i = 0; i < size; ++i) pointers[i] = &(slices[i] = keys[start + i]);
    filter->reader->MayMatch(static_cast<int>(size), pointers, answers);
    for (size_t i = 0; i < size; ++i) passed += answers[i];
  }
  return passed;
}

void sk_peer_free(void* peer) noexcept { delete static_cast<PeerFilter*>(peer); }

}  // extern "C"
}  // namespace skipstone
