// Deletes the objects that Rust owns.
#include "src/ffi/bridge.h"

namespace skipstone {

extern "C" void sk_delete(void* object) noexcept { delete static_cast<OwnedByRust*>(object); }

}  // namespace skipstone
