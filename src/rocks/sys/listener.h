#pragma once

#include "bridge.h"
#include "rocksdb/listener.h"

namespace skipstone {

// A listener is an instance of this if its options need no more Skipstone. By this name the preload
// library knows the listeners of another copy too.
constexpr char kTakenCareOf[] = "skipstone.TakenCareOf";

// And of this if it serves one database alone.
constexpr char kOfOneDatabase[] = "skipstone.OfOneDatabase";

// Tells any listener of ours among a database's that a table factory of ours serves that database.
void NoteFactoryInUse(const std::vector<std::shared_ptr<EventListener>>& listeners);

}  // namespace skipstone
