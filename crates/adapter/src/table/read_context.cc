#include "src/table/read_context.h"

namespace skipstone {

extern "C" GateState* sk_gate_state() noexcept { return &read_context.gate; }

}  // namespace skipstone
