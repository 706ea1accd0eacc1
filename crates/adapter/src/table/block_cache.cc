// Makes a block cache set room aside, with placeholder entries, for memory that is held outside it.
//
// A cache with a strict capacity limit fails a read when one of its shards is full of pinned entries.
// So there the placeholders are not pinned: RocksDB evicts them as it needs, and Rust has them put back.
#include <algorithm>
#include <vector>

#include "src/table/source.h"
#include "cache/cache_key.h"
#include "rocksdb/advanced_cache.h"

namespace skipstone {

struct CachePlaceholders : OwnedByRust {
  // The cache owns one of these for each placeholder, and deletes it on eviction.
  using Token = std::shared_ptr<char>;

  struct Placeholder {
    CacheKey key;
    Cache::Handle* pin;
    std::weak_ptr<char> token;
  };

  // Small pieces spread over the shards; one large entry would overfill its own.
  explicit CachePlaceholders(std::shared_ptr<Cache> charged)
      : cache(std::move(charged)),
        piece_bytes(std::clamp<size_t>(cache->GetCapacity() / 1024, 1 << 10, 32 << 10)) {}
  ~CachePlaceholders() override { Resize(0); }

  bool Resize(size_t bytes) {
    const size_t wanted = (bytes + piece_bytes - 1) / piece_bytes;
    for (; placeholders.size() > wanted; placeholders.pop_back()) Remove(placeholders.back());
    while (placeholders.size() < wanted) {
      if (!Add()) return false;
    }
    return true;
  }

  bool Add() {
    static constexpr auto kFree = [](Cache::ObjectPtr token, MemoryAllocator*) {
      delete static_cast<Token*>(token);
    };
    static const Cache::CacheItemHelper kHelper(CacheEntryRole::kFilterBlock, kFree);
    auto token = std::make_unique<Token>(std::make_shared<char>());
    Placeholder added{CacheKey::CreateUniqueForCacheLifetime(cache.get()), nullptr, *token};
    Cache::Handle** pin = cache->HasStrictCapacityLimit() ? nullptr : &added.pin;
    const Status status = cache->Insert(added.key.AsSlice(), token.get(), &kHelper, piece_bytes, pin,
                                        Cache::Priority::HIGH);
    if (!status.ok()) return false;
    token.release();
    // A shard that has no room evicts an unpinned entry at once.
    if (added.token.expired()) return false;
    placeholders.push_back(std::move(added));
    return true;
  }

  void Remove(const Placeholder& placeholder) {
    if (placeholder.pin) cache->Release(placeholder.pin);
    cache->Erase(placeholder.key.AsSlice());
  }

  // Forgets the placeholders that were evicted. It unpins the rest if the cache has become strict.
  bool DropEvicted() {
    const bool strict = cache->HasStrictCapacityLimit();
    for (Placeholder& placeholder : placeholders) {
      if (strict && placeholder.pin) cache->Release(std::exchange(placeholder.pin, nullptr));
    }
    return std::erase_if(placeholders, [](const auto& it) { return it.token.expired(); }) > 0;
  }

  const std::shared_ptr<Cache> cache;
  const size_t piece_bytes;
  std::vector<Placeholder> placeholders;
};

extern "C" {

bool sk_cache_is_strict(const TableSource* source) noexcept {
  return source->block_cache->HasStrictCapacityLimit();
}

CachePlaceholders* sk_placeholders_new(const TableSource* source) noexcept {
  return new CachePlaceholders(source->block_cache);
}

size_t sk_placeholders_cache_capacity(const CachePlaceholders* all) noexcept {
  return all->cache->GetCapacity();
}

size_t sk_placeholders_resize(CachePlaceholders* all, size_t bytes) noexcept {
  return all->Resize(bytes) ? bytes : all->placeholders.size() * all->piece_bytes;
}

bool sk_placeholders_drop_evicted(CachePlaceholders* all) noexcept { return all->DropEvicted(); }

}  // extern "C"
}  // namespace skipstone
