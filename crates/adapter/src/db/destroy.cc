// Lists the other folders from which DestroyDB deletes tables. It ignores the `cf_paths` of its options.
#include "src/ffi/bridge.h"

namespace skipstone {

extern "C" void sk_table_folders(const Options* options, const Sink<Bytes>* folders) noexcept {
  for (const DbPath& folder : options->db_paths) Give(folders, BytesOf(folder.path));
}

}  // namespace skipstone
