// Reading a database that belongs to another program.
#include <new>

#include "src/ffi/bridge.h"
#include "db/db_impl/db_impl.h"
#include "port/port.h"
#include "src/versions/differences.h"

namespace skipstone {
namespace {

Status CheckWalkable(const ColumnFamilyHandleImpl& handle) {
  TablePropertiesCollection tables;
  const Status status =
      handle.db()->GetPropertiesOfAllTables(const_cast<ColumnFamilyHandleImpl*>(&handle), &tables);
  // A database that only reads replays its whole log into one memtable.
  uint64_t range_deletions = CountRangeDeletions(*handle.cfd()->mem());
  for (const auto& [path, table] : tables) {
    if (table->user_collected_properties.contains("rocksdb.timestamp_min")) {
      return Status::NotSupported("only that comparator can tell a key from its timestamp");
    }
    range_deletions += table->num_range_deletions;
  }
  if (range_deletions == 0) return status;
  return Status::NotSupported("only that comparator can tell what its range deletions cover");
}

}  // namespace

extern "C" {

size_t sk_open_file_limit() noexcept {
  const int limit = port::GetMaxOpenFiles();
  return limit < 0 ? std::numeric_limits<int>::max() : limit;
}

void sk_set_new_handler(void (*handler)()) noexcept { std::set_new_handler(handler); }

void sk_find_entries(const ColumnFamilyHandle* family, const Bytes* keys, size_t count, bool* found,
                     Text* error) noexcept {
  Attempt(error, [&] {
    const auto& handle = *static_cast<const ColumnFamilyHandleImpl*>(family);
    ReadOptions options;
    options.total_order_seek = options.ignore_range_deletions = true;
    Arena arena;
    const ScopedArenaPtr<InternalIterator> entry(handle.db()->NewInternalIterator(
        options, &arena, kMaxSequenceNumber, const_cast<ColumnFamilyHandle*>(family)));
    for (size_t i = 0; i < count && entry->status().ok(); ++i) {
      entry->Seek(InternalKey(SliceOf(keys[i]), kMaxSequenceNumber, kValueTypeForSeek).Encode());
      found[i] = entry->Valid() && entry->user_key() == SliceOf(keys[i]);
    }
    return entry->status();
  });
}

// A merging iterator with the wrong comparator still yields every entry once.
void sk_walk_entries(const ColumnFamilyHandle* family, const Sink<Entry>* sink,
                     Text* error) noexcept {
  Attempt(error, [&] {
    const auto& handle = *static_cast<const ColumnFamilyHandleImpl*>(family);
    Status status = CheckWalkable(handle);
    if (!status.ok()) return status;
    ReadOptions options;
    options.total_order_seek = true;
    options.fill_cache = false;
    Arena arena;
    const ScopedArenaPtr<InternalIterator> entry(handle.db()->NewInternalIterator(
        options, &arena, kMaxSequenceNumber, const_cast<ColumnFamilyHandle*>(family)));
    for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
      ParsedInternalKey key;
      status = ParseInternalKey(entry->key(), &key, /*log_err_key=*/false);
      if (!status.ok()) return status;
      const bool deletes = key.type == kTypeDeletion || key.type == kTypeSingleDeletion ||
                           key.type == kTypeDeletionWithTimestamp;
      if (!Give(sink, {BytesOf(key.user_key), key.sequence, deletes})) break;
    }
    return entry->status();
  });
}

}  // extern "C"
}  // namespace skipstone
