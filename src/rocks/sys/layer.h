// The layer that puts the gate under every read of one database, whoever makes it.
#pragma once

#include "bridge.h"
#include "rocksdb/listener.h"
#include "virtuals.h"

namespace skipstone {

// It is a listener only so that the database owns it.
class Layer final : public EventListener {
 public:
  static const Layer& Of(const DBImpl* db) {
    return *static_cast<const Layer*>(VirtualTable::OwnerOf(db));
  }

  SharedInstallation installation;
  std::shared_ptr<WriteBufferManager> write_buffer_manager;
  VirtualTable table;
};

inline const Installation* InstallationOf(const DBImpl* db) {
  return Layer::Of(db).installation.get();
}

void OverrideLookups(VirtualTable& table);
void OverrideIterators(VirtualTable& table);

}  // namespace skipstone
