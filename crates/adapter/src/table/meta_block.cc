#include "src/table/meta_block.h"

#include "util/coding.h"
#include "src/versions/differences.h"

namespace skipstone {

Status CheckMetaBlock(Slice block) {
  const auto malformed = [] { return Status::Corruption("a block of metadata is malformed"); };
  const size_t restart_bytes = TakePlainFooter(&block).value_or(0) * sizeof(uint32_t);
  if (restart_bytes == 0 || restart_bytes > block.size()) return malformed();
  block.remove_suffix(restart_bytes);
  // RocksDB starts its walk at the first restart point.
  if (DecodeFixed32(block.data() + block.size()) != 0) return malformed();

  while (!block.empty()) {
    uint32_t shared, key_bytes, value_bytes;
    if (!GetVarint32(&block, &shared) || !GetVarint32(&block, &key_bytes) ||
        !GetVarint32(&block, &value_bytes) || uint64_t{key_bytes} + value_bytes > block.size()) {
      return malformed();
    }
    block.remove_prefix(size_t{key_bytes} + value_bytes);
  }
  return Status::OK();
}

}  // namespace skipstone
