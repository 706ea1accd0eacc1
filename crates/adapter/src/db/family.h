#pragma once

#include "src/ffi/bridge.h"
#include "db/version_edit.h"

namespace skipstone {

// The result borrows the table's keys.
inline ListedTable Listed(const FileMetaData& file, int level) {
  return {.number = file.fd.GetNumber(),
          .identity = {file.fd.GetFileSize(), {file.unique_id[0], file.unique_id[1]}, 0},
          .smallest = BytesOf(file.smallest.user_key()),
          .largest = BytesOf(file.largest.user_key()),
          .level = static_cast<uint32_t>(level)};
}

}  // namespace skipstone
