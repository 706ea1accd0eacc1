// An open column family, and its memtables and tables at one instant: RocksDB's SuperVersion.
#include "src/db/family.h"

#include <algorithm>

#include "db/column_family.h"
#include "db/version_set.h"
#include "src/db/interceptor.h"
#include "src/table/read_context.h"
#include "src/table/source.h"
#include "src/versions/differences.h"
#include "util/defer.h"

namespace skipstone {

// Keeps a column family alive, as a handle does.
struct RetainedFamily : OwnedByRust {
  explicit RetainedFamily(const ColumnFamilyHandleImpl& handle) : db(handle.db()), family(handle.cfd()) {
    family->Ref();
  }

  // The last reference to a dropped column family must delete its tables, as a handle's destructor does.
  ~RetainedFamily() override {
    const ColumnFamilyOptions used_by_cleanup = family->initial_cf_options();
    JobContext cleanup(0);
    {
      const InstrumentedMutexLock lock(db->mutex());
      const bool dropped = family->IsDropped();
      if (family->UnrefAndTryDelete() && dropped) db->FindObsoleteFiles(&cleanup, false, true);
    }
    if (cleanup.HaveSomethingToDelete()) {
      db->PurgeObsoleteFiles(cleanup, db->immutable_db_options().avoid_unnecessary_blocking_io);
    }
    cleanup.Clean();
  }

  DBImpl* const db;
  ColumnFamilyData* const family;
};

// While this lives, RocksDB frees none of the version's memtables and deletes none of its tables.
struct HeldVersion : OwnedByRust {
  explicit HeldVersion(const RetainedFamily& of)
      : db(of.db), version(of.family->GetReferencedSuperVersion(of.db)) {}
  ~HeldVersion() override { db->CleanupSuperVersion(version); }

  const std::vector<FileMetaData*>& Tables(int level) const {
    const VersionStorageInfo& storage = *version->current->storage_info();
    if (level < 0 || level >= storage.num_levels()) std::terminate();
    return storage.LevelFiles(level);
  }

  DBImpl* const db;
  SuperVersion* const version;
};

namespace {

// An iterator on each of a version's memtables.
struct MemtableIterators {
  explicit MemtableIterators(const SuperVersion& version) {
    options.total_order_seek = true;
    all.push_back(NewMemtableIterator(version, options, &arena));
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

const ColumnFamilyData* sk_handle_family(const ColumnFamilyHandle* handle) noexcept {
  return PrefetchedFamilyOf(handle);
}

const DBImpl* sk_handle_database(const ColumnFamilyHandle* handle) noexcept {
  return static_cast<const ColumnFamilyHandleImpl*>(handle)->db();
}

Bytes sk_database_name(const DBImpl* db) noexcept { return BytesOf(db->DBImpl::GetName()); }

FamilySummary sk_family_summary(const ColumnFamilyData* family) noexcept {
  return {.name = BytesOf(family->GetName()),
          .id = reinterpret_cast<uintptr_t>(&OptionsOf(family)),
          // The accessor changes nothing, but is not marked const.
          .options = &const_cast<ColumnFamilyData*>(family)->initial_cf_options(),
          .order = OrderOf(family->user_comparator()),
          .has_statistics = OptionsOf(family).stats != nullptr,
          .is_dropped = family->IsDropped()};
}

uint64_t sk_family_live_version(const ColumnFamilyData* family) noexcept {
  return family->GetSuperVersionNumber();
}

void sk_family_record_answered(const ColumnFamilyData* family, Answered what,
                               uint64_t tables_skipped) noexcept {
  Statistics* statistics = OptionsOf(family).stats;
  if (what == Answered::Seek) return RecordTick(statistics, NUMBER_DB_SEEK);
  if (what == Answered::WholeBatch) RecordTick(statistics, NUMBER_MULTIGET_CALLS);
  RecordTick(statistics, what == Answered::Key ? NUMBER_KEYS_READ : NUMBER_MULTIGET_KEYS_READ);
  RecordTick(statistics, MEMTABLE_MISS);
  RecordTick(statistics, BLOOM_FILTER_USEFUL, tables_skipped);
}

bool sk_family_search_memtables(const DBImpl* database, const ColumnFamilyData* family,
                                uint64_t number, Bytes first, Bytes last) noexcept {
  auto* db = const_cast<DBImpl*>(database);
  auto* own = const_cast<ColumnFamilyData*>(family);
  SuperVersion* version = db->GetAndRefSuperVersion(own);
  IterKey target;
  target.SetInternalKey(SliceOf(first), kMaxSequenceNumber, kValueTypeForSeek);
  const auto meets = [&](InternalIterator* entry) {
    entry->Seek(target.GetInternalKey());
    if (!entry->Valid()) return !entry->status().ok();
    const Slice key = entry->user_key();
    return Slice(key.data(), std::min(key.size(), last.len)).compare(SliceOf(last)) <= 0;
  };
  const bool found = version->version_number != number ||
                   std::ranges::any_of(MemtableIterators(*version).all, meets);
  db->ReturnAndCleanupSuperVersion(own, version);
  return found;
}

RetainedFamily* sk_family_retain(const ColumnFamilyHandle* handle) noexcept {
  // RocksDB records `cf_paths` in none of its files, so the tool reads them from these lines.
  const ImmutableOptions& options = OptionsOf(FamilyOf(handle));
  for (const DbPath& folder : options.cf_paths) {
    if (std::ranges::count(options.db_paths, folder.path, &DbPath::path) > 0) continue;
    Header(options.info_log, "Skipstone: tables in cf_paths: %s", folder.path.c_str());
  }
  return new RetainedFamily(*static_cast<const ColumnFamilyHandleImpl*>(handle));
}

HeldVersion* sk_version_hold(const RetainedFamily* family) noexcept { return new HeldVersion(*family); }

VersionSummary sk_version_summary(const HeldVersion* held) noexcept {
  Version* tables = held->version->current;
  return {.number = held->version->version_number,
          .tables_number = tables->GetVersionNumber(),
          .levels = tables->storage_info()->num_levels()};
}

size_t sk_version_memtables(const HeldVersion* held, const Sink<MemtableKeys>* sink) noexcept {
  const SaveAndRestore<const Sink<MemtableKeys>*> scope(&read_context.memtables, std::move(sink));
  return MemtableIterators(*held->version).all.size();
}

void sk_version_file_numbers(const HeldVersion* held, int level, const Sink<uint64_t>* sink) noexcept {
  // The brief lies in one piece of memory, but there is none past the last level that has tables.
  if (held->Tables(level).empty()) return;
  const LevelFilesBrief& brief = held->version->current->storage_info()->LevelFilesBrief(level);
  for (size_t i = 0; i < brief.num_files; ++i) Give(sink, brief.files[i].fd.GetNumber());
}

ListedTable sk_version_table(const HeldVersion* held, int level, size_t index, Text* path) noexcept {
  const FileMetaData& file = *held->Tables(level).at(index);
  const auto& folders = OptionsOf(held->version->cfd).cf_paths;
  skipstone_text_set(path, BytesOf(TableFileName(folders, file.fd.GetNumber(), file.fd.GetPathId())));
  return Listed(file, level);
}

TableSource* sk_version_source(const HeldVersion* held) noexcept {
  const ColumnFamilyData* family = held->version->cfd;
  const MutableCFOptions& options = held->version->mutable_cf_options;
  return new TableSource(OptionsOf(family), *family->soptions(), *options.table_factory,
                         options.prefix_extractor);
}

}  // extern "C"
}  // namespace skipstone
