// A column family's memtables and tables at one instant: what RocksDB calls a SuperVersion.
#include "db/column_family.h"
#include "db/db_impl/db_impl.h"
#include "db/version_set.h"
#include "memtable.h"
#include "table_file.h"

namespace skipstone {

// Mirrors `ListedTable` in version.rs.
struct ListedTable {
  uint64_t number;
  Bytes smallest, largest;
  uint32_t path_id;
  int level;
};

// Mirrors `VersionFacts` in version.rs.
struct VersionFacts {
  uint64_t number, tables_number;
  size_t write_buffer_size;
  const Comparator* comparator;
  const rust::MemtableFilter* const* memtables;
  size_t filtered_memtables, all_memtables;
};

// While this lives, RocksDB frees none of the version's memtables and deletes none of its tables.
struct HeldVersion {
  explicit HeldVersion(const ColumnFamilyHandleImpl* handle)
      : db(handle->db()), version(handle->cfd()->GetReferencedSuperVersion(db)) {}
  ~HeldVersion() { db->CleanupSuperVersion(version); }

  DBImpl* const db;
  SuperVersion* const version;
  std::vector<const rust::MemtableFilter*> memtables;
};

extern "C" {

// The C API's rocksdb_column_family_handle_t is a struct that starts with this pointer.
const ColumnFamilyHandleImpl* sk_family_handle(ColumnFamilyHandle* const* c_handle) noexcept {
  return static_cast<const ColumnFamilyHandleImpl*>(*c_handle);
}

const ColumnFamilyHandleImpl* sk_default_family_handle(const ColumnFamilyHandleImpl* any) noexcept {
  return static_cast<const ColumnFamilyHandleImpl*>(any->db()->DefaultColumnFamily());
}

// RocksDB raises this, holding its mutex, before any reader or writer can use a new version.
uint64_t sk_live_version_number(const ColumnFamilyHandleImpl* handle) noexcept {
  return handle->ColumnFamilyHandleImpl::cfd()->GetSuperVersionNumber();
}

HeldVersion* sk_version_hold(const ColumnFamilyHandleImpl* handle, VersionFacts* facts) noexcept {
  auto* held = new HeldVersion(handle);
  SuperVersion* version = held->version;

  ReadOptions options;
  options.total_order_seek = true;
  Arena arena;
  memtable_roll_call = &held->memtables;
  std::vector<InternalIterator*> iterators{
      version->mem->NewIterator(options, nullptr, &arena, nullptr, /*for_flush=*/false)};
  version->imm->AddIterators(options, nullptr, nullptr, &iterators, &arena);
  memtable_roll_call = nullptr;
  for (InternalIterator* iterator : iterators) iterator->~InternalIterator();

  *facts = {version->version_number,
            version->current->GetVersionNumber(),
            version->mutable_cf_options.write_buffer_size,
            handle->GetComparator(),
            held->memtables.data(),
            held->memtables.size(),
            iterators.size()};
  return held;
}

void sk_version_list_tables(const HeldVersion* held, void (*sink)(void*, const ListedTable*),
                            void* list) noexcept {
  const VersionStorageInfo* storage = held->version->current->storage_info();
  for (int level = 0; level < storage->num_levels(); ++level) {
    for (const FileMetaData* file : storage->LevelFiles(level)) {
      const ListedTable table{file->fd.GetNumber(), BytesOf(file->smallest.user_key()),
                              BytesOf(file->largest.user_key()), file->fd.GetPathId(), level};
      sink(list, &table);
    }
  }
}

void sk_version_table_path(const HeldVersion* held, const ListedTable* table,
                           rust::Text* path) noexcept {
  const auto& folders = held->version->cfd->ioptions().cf_paths;
  skipstone_text_set(path, BytesOf(TableFileName(folders, table->number, table->path_id)));
}

TableFile* sk_version_open_table(const HeldVersion* held, Bytes path, rust::Text* error) noexcept {
  const ColumnFamilyData* family = held->version->cfd;
  const TableFactory& factory = *held->version->mutable_cf_options.table_factory;
  return TableFile::Open({family->ioptions().fs, *family->soptions(), *family->user_comparator(),
                          factory.GetOptions<BlockBasedTableOptions>()},
                         path, error);
}

void sk_version_release(HeldVersion* held) noexcept { delete held; }

}  // extern "C"
}  // namespace skipstone
