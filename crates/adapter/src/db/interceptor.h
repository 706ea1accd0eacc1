// The interceptor that puts the gate under every read of one database, whoever makes it.
#pragma once

#include "src/ffi/bridge.h"
#include "src/options/listeners.h"
#include "src/versions/vtable.h"

namespace skipstone {

// Rust owns it until it is attached to a database. It is then deleted just after the database is.
class DbInterceptor final : public OwnedByRust {
 public:
  static const DbInterceptor& Of(const DBImpl* db) {
    return *static_cast<const DbInterceptor*>(VirtualTable::OwnerOf(db));
  }

  // Whether the database reports its events to the installation.
  bool has_listener = false;
  SharedInstallation installation;
  std::shared_ptr<WriteBufferManager> write_buffer_manager;
  VirtualTable table;
};

inline const Installation* InstallationOf(const DBImpl* db) {
  return DbInterceptor::Of(db).installation.get();
}

inline ColumnFamilyData* FamilyOf(const ColumnFamilyHandle* handle) {
  return static_cast<const ColumnFamilyHandleImpl*>(handle)->cfd();
}

// For a lookup. Among many column families, the comparator that RocksDB reads first is seldom in the CPU's
// cache, and can be fetched while the gate finds its own data.
inline const ColumnFamilyData* PrefetchedFamilyOf(const ColumnFamilyHandle* handle) {
  const ColumnFamilyData* family = FamilyOf(handle);
  __builtin_prefetch(&family->internal_comparator());
  return family;
}

// Whether the database has an interceptor from this copy of Skipstone.
bool IsIntercepted(const DBImpl* db);

void OverrideControls(VirtualTable& table);
void OverrideLookups(VirtualTable& table, bool writable);
void OverrideIterators(VirtualTable& table);
void OverrideProperties(VirtualTable& table);

}  // namespace skipstone
