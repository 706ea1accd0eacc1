// The layer that puts the gate under every read of one database, whoever makes it.
#pragma once

#include "bridge.h"
#include "listener.h"
#include "rocksdb/listener.h"
#include "virtuals.h"

namespace skipstone {

// It is a listener only so that the database owns it.
class Layer final : public EventListener {
 public:
  static const Layer& Of(const DBImpl* db) {
    return *static_cast<const Layer*>(VirtualTable::OwnerOf(db));
  }

  bool IsInstanceOf(const std::string& name) const override {
    return name == kOfOneDatabase || (name == kTakenCareOf && !covers);
  }

  bool covers = false;
  SharedInstallation installation;
  std::shared_ptr<WriteBufferManager> write_buffer_manager;
  VirtualTable table;
};

inline const Installation* InstallationOf(const DBImpl* db) {
  return Layer::Of(db).installation.get();
}

void OverrideLookups(VirtualTable& table);
void OverrideIterators(VirtualTable& table);
void OverrideProperties(VirtualTable& table);

}  // namespace skipstone
