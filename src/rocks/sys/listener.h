#pragma once

#include "bridge.h"
#include "rocksdb/listener.h"

namespace skipstone {

// Tells any listener of ours among a database's that a table factory of ours serves that database.
void NoteFactoryInUse(const std::vector<std::shared_ptr<EventListener>>& listeners);

}  // namespace skipstone
