// Makes a block cache set room aside for memory that is held outside it.
#include <algorithm>
#include <vector>

#include "bridge.h"
#include "cache/cache_key.h"
#include "cache/typed_cache.h"

namespace skipstone {

struct CacheCharge {
  std::shared_ptr<Cache> cache;
  std::vector<Cache::Handle*> placeholders;

  void Release() {
    for (Cache::Handle* handle : placeholders) cache->Release(handle, /*erase_if_last_ref=*/true);
    placeholders.clear();
  }
  ~CacheCharge() { Release(); }
};

extern "C" {

CacheCharge* sk_charge_new(const std::shared_ptr<Cache>* cache) noexcept {
  return new CacheCharge{*cache, {}};
}

uintptr_t sk_charge_cache_address(const CacheCharge* charge) noexcept {
  return reinterpret_cast<uintptr_t>(charge->cache.get());
}

size_t sk_charge_cache_capacity(const CacheCharge* charge) noexcept {
  return charge->cache->GetCapacity();
}

bool sk_charge_set(CacheCharge* charge, size_t bytes) noexcept {
  // Small pieces spread over the shards; one large entry would overfill its own.
  constexpr size_t kPiece = 32 << 10;
  charge->Release();
  PlaceholderCacheInterface<CacheEntryRole::kFilterBlock> placeholders(charge->cache.get());
  for (size_t done = 0; done < bytes; done += kPiece) {
    const CacheKey key = CacheKey::CreateUniqueForCacheLifetime(charge->cache.get());
    Cache::Handle* handle = nullptr;
    if (!placeholders.Insert(key.AsSlice(), std::min(kPiece, bytes - done), &handle).ok()) {
      return false;
    }
    charge->placeholders.push_back(handle);
  }
  return true;
}

void sk_charge_free(CacheCharge* charge) noexcept { delete charge; }

}  // extern "C"
}  // namespace skipstone
