// An open column family, and its memtables and tables at one instant: RocksDB's SuperVersion.
#include <algorithm>

#include "db/column_family.h"
#include "db/db_impl/db_impl.h"
#include "db/version_set.h"
#include "manifest.h"
#include "memtable.h"
#include "table_file.h"

namespace skipstone {

// While this lives, RocksDB frees none of the version's memtables and deletes none of its tables.
struct HeldVersion {
  ~HeldVersion() { db->CleanupSuperVersion(version); }

  const std::vector<FileMetaData*>& Tables(int level) const {
    return version->current->storage_info()->LevelFiles(level);
  }

  DBImpl* const db;
  SuperVersion* const version;
};

namespace {

// An iterator on each of a version's memtables.
struct MemtableIterators {
  explicit MemtableIterators(const SuperVersion& version) {
    options.total_order_seek = true;
    all.push_back(version.mem->NewIterator(options, nullptr, &arena, nullptr, /*for_flush=*/false));
    version.imm->AddIterators(options, nullptr, nullptr, &all, &arena);
  }
  ~MemtableIterators() {
    for (InternalIterator* iterator : all) iterator->~InternalIterator();
  }

  ReadOptions options;
  Arena arena;
  std::vector<InternalIterator*> all;
};

}  // namespace

extern "C" {

const ColumnFamilyData* sk_family_of(const ColumnFamilyHandle* handle) noexcept {
  return static_cast<const ColumnFamilyHandleImpl*>(handle)->cfd();
}

FamilyFacts sk_family_facts(const ColumnFamilyData* family) noexcept {
  return {.name = BytesOf(family->GetName()),
          .id = reinterpret_cast<uintptr_t>(&family->ioptions()),
          // The accessor changes nothing, but is not marked so.
          .options = &const_cast<ColumnFamilyData*>(family)->initial_cf_options(),
          .comparator = family->user_comparator(),
          .has_statistics = family->ioptions().stats != nullptr};
}

void* sk_family_retain(const ColumnFamilyHandle* handle) noexcept {
  const auto* own = static_cast<const ColumnFamilyHandleImpl*>(handle);
  own->cfd()->Ref();
  return own->db();
}

void sk_family_release(void* db, ColumnFamilyData* family) noexcept {
  const InstrumentedMutexLock lock(static_cast<DBImpl*>(db)->mutex());
  family->UnrefAndTryDelete();
}

uint64_t sk_live_version_number(const ColumnFamilyData* family) noexcept {
  return family->GetSuperVersionNumber();
}

HeldVersion* sk_version_hold(void* db, ColumnFamilyData* family) noexcept {
  auto* root = static_cast<DBImpl*>(db);
  return new HeldVersion{root, family->GetReferencedSuperVersion(root)};
}

VersionFacts sk_version_facts(const HeldVersion* held) noexcept {
  Version* tables = held->version->current;
  return {.number = held->version->version_number,
          .tables_number = tables->GetVersionNumber(),
          .levels = tables->storage_info()->num_levels()};
}

size_t sk_version_memtables(const HeldVersion* held, void (*sink)(void*, const MemtableFilter*),
                            void* list) noexcept {
  roll_call = {sink, list};
  const size_t count = MemtableIterators(*held->version).all.size();
  roll_call = {};
  return count;
}

bool sk_memtables_meet(void* db, const ColumnFamilyData* family, uint64_t number, Bytes first,
                       Bytes last) noexcept {
  auto* root = static_cast<DBImpl*>(db);
  auto* own = const_cast<ColumnFamilyData*>(family);
  SuperVersion* version = root->GetAndRefSuperVersion(own);
  IterKey target;
  target.SetInternalKey(SliceOf(first), kMaxSequenceNumber, kValueTypeForSeek);
  const auto meets = [&](InternalIterator* entry) {
    entry->Seek(target.GetInternalKey());
    if (!entry->Valid()) return !entry->status().ok();
    const Slice key = entry->user_key();
    return Slice(key.data(), std::min(key.size(), last.len)).compare(SliceOf(last)) <= 0;
  };
  const bool met = version->version_number != number ||
                   std::ranges::any_of(MemtableIterators(*version).all, meets);
  root->ReturnAndCleanupSuperVersion(own, version);
  return met;
}

void sk_count_answered(const ColumnFamilyData* family, Answered what,
                       uint64_t tables_skipped) noexcept {
  Statistics* statistics = family->ioptions().stats;
  if (what == Answered::Seek) return RecordTick(statistics, NUMBER_DB_SEEK);
  if (what == Answered::WholeBatch) RecordTick(statistics, NUMBER_MULTIGET_CALLS);
  RecordTick(statistics, what == Answered::Key ? NUMBER_KEYS_READ : NUMBER_MULTIGET_KEYS_READ);
  RecordTick(statistics, MEMTABLE_MISS);
  RecordTick(statistics, BLOOM_FILTER_USEFUL, tables_skipped);
}

SharedExtractor* sk_version_extractor(const HeldVersion* held) noexcept {
  const SharedExtractor& extractor = held->version->mutable_cf_options.prefix_extractor;
  return extractor ? new SharedExtractor(extractor) : nullptr;
}

size_t sk_version_table_count(const HeldVersion* held, int level) noexcept {
  return held->Tables(level).size();
}

void sk_version_table_numbers(const HeldVersion* held, int level, uint64_t* numbers) noexcept {
  // The brief lies in one piece of memory, but there is none past the last level that has tables.
  if (held->Tables(level).empty()) return;
  const LevelFilesBrief& brief = held->version->current->storage_info()->LevelFilesBrief(level);
  for (size_t i = 0; i < brief.num_files; ++i) numbers[i] = brief.files[i].fd.GetNumber();
}

ListedTable sk_version_table(const HeldVersion* held, int level, size_t index) noexcept {
  return Listed(*held->Tables(level)[index], level);
}

void sk_version_table_path(const HeldVersion* held, const ListedTable* table, Text* path) noexcept {
  const auto& folders = held->version->cfd->ioptions().cf_paths;
  skipstone_text_set(path, BytesOf(TableFileName(folders, table->number, table->path_id)));
}

TableSource* sk_version_source(const HeldVersion* held) noexcept {
  const ColumnFamilyData* family = held->version->cfd;
  const TableFactory& factory = *held->version->mutable_cf_options.table_factory;
  return new TableSource(family->ioptions().fs, *family->soptions(), *family->user_comparator(),
                         factory.GetOptions<BlockBasedTableOptions>(),
                         family->ioptions().optimize_filters_for_hits);
}

void sk_version_release(HeldVersion* held) noexcept { delete held; }

}  // extern "C"
}  // namespace skipstone
