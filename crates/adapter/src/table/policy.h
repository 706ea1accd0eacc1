// The filter policies that Skipstone gives to RocksDB's table builders and readers. Neither is ever in the
// user's options, so those and the OPTIONS file keep the user's own policy.
#pragma once

#include "src/ffi/bridge.h"

namespace skipstone {

using SharedPolicy = std::shared_ptr<const FilterPolicy>;

// For a table builder. It builds what the installation's setting asks for.
SharedPolicy NewWritingPolicy(SharedInstallation installation);

// For a table reader. It parses the blocks that the shim has RocksDB load into the block cache. Its name
// matches no block, so RocksDB loads no second copy of a filter when it opens a table.
SharedPolicy NewReadingPolicy();

}  // namespace skipstone
