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

  ~CacheCharge() {
    for (Cache::Handle* handle : placeholders) cache->Release(handle, /*erase_if_last_ref=*/true);
  }
};

extern "C" {

const Cache* sk_cache_identity(const std::shared_ptr<Cache>* cache) noexcept {
  return cache->get();
}

size_t sk_cache_capacity(const std::shared_ptr<Cache>* cache) noexcept {
  return (*cache)->GetCapacity();
}

// Null if the cache has a strict limit and no room.
CacheCharge* sk_cache_charge(const std::shared_ptr<Cache>* cache, size_t bytes) noexcept {
  // Small pieces spread over the shards; one large entry would overfill its own.
  constexpr size_t kPiece = 32 << 10;
  auto charge = std::make_unique<CacheCharge>();
  charge->cache = *cache;
  PlaceholderCacheInterface<CacheEntryRole::kFilterBlock> placeholders(cache->get());
  for (size_t done = 0; done < bytes; done += kPiece) {
    const CacheKey key = CacheKey::CreateUniqueForCacheLifetime(cache->get());
    Cache::Handle* handle = nullptr;
    if (!placeholders.Insert(key.AsSlice(), std::min(kPiece, bytes - done), &handle).ok()) {
      return nullptr;
    }
    charge->placeholders.push_back(handle);
  }
  return charge.release();
}

void sk_cache_release(CacheCharge* charge) noexcept { delete charge; }

}  // extern "C"
}  // namespace skipstone
