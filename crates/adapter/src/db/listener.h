#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

// For options that may have come from another database's GetOptions.
void RemoveOtherDatabasesListener(DBOptions* options);

// Has a database that is opened with these options report its events to the installation.
void AddListener(DBOptions* options, SharedInstallation installation, bool gated);

}  // namespace skipstone
