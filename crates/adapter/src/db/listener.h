#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

// Has a database that is opened with these options report its events to the installation.
void AddListener(DBOptions* options, SharedInstallation installation, bool gated);

}  // namespace skipstone
