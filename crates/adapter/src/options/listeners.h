// Recognising Skipstone's listener and table factory in options. A name of their own would go into the
// OPTIONS file, so they have none, and answer to `IsInstanceOf`.
#pragma once

#include <atomic>

#include "src/ffi/bridge.h"
#include "rocksdb/listener.h"

namespace skipstone {

// The options that have such a listener or table factory need no more Skipstone. The preload library knows
// those of another copy of Skipstone by this name too.
constexpr char kAlreadyInstalled[] = "skipstone.TakenCareOf";

// This listener serves one database alone, and must not be copied to another's options.
constexpr char kOfOneDatabase[] = "skipstone.OfOneDatabase";

// The name under which our listener and our table factory give their Installation, for `GetOptions`.
constexpr char kInstallation[] = "skipstone.Installation";

// A listener that needs to know whether any of its database's column families has our table factory.
struct FactoryWatcher : EventListener {
  // The name is empty, and is recognised by its address.
  static inline char name[] = "";
  const char* Name() const final { return name; }

  virtual void OnFactoryInUse() = 0;
};

inline void NoteFactoryInUse(const std::vector<std::shared_ptr<EventListener>>& listeners) {
  for (const auto& listener : listeners) {
    if (listener->Name() != FactoryWatcher::name) continue;
    static_cast<FactoryWatcher&>(*listener).OnFactoryInUse();
  }
}

}  // namespace skipstone
