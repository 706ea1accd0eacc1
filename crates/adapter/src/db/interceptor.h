// The interceptor that puts the gate under every read of one database, whoever makes it.
#pragma once

#include "src/ffi/bridge.h"
#include "src/options/listeners.h"
#include "src/versions/vtable.h"

namespace skipstone {

// It is a listener only so that the database owns it.
class DbInterceptor final : public EventListener {
 public:
  static const DbInterceptor& Of(const DBImpl* db) {
    return *static_cast<const DbInterceptor*>(VirtualTable::OwnerOf(db));
  }

  bool IsInstanceOf(const std::string& name) const override {
    return name == kOfOneDatabase || (name == kAlreadyInstalled && !attached);
  }

  // False while the database is being opened, when one of RocksDB's opens may call another.
  bool attached = false;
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

void OverrideLookups(VirtualTable& table);
void OverrideIterators(VirtualTable& table);
void OverrideProperties(VirtualTable& table);

}  // namespace skipstone
