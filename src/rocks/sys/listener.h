#pragma once

#include "bridge.h"
#include "rocksdb/listener.h"

namespace skipstone {

// Tells the registry of tables that move between levels, or are written without the policy.
std::shared_ptr<EventListener> NewTableListener(Registry registry);

}  // namespace skipstone
