// Lets Rust leave a result in a std::string.
#include "src/ffi/bridge.h"

namespace skipstone {

extern "C" void sk_string_set(std::string* string, Bytes bytes) noexcept {
  *string = SliceOf(bytes).ToString();
}

}  // namespace skipstone
