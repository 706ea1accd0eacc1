#pragma once

#include "bridge.h"

namespace skipstone {

// The comparator's name if it may call keys with different bytes equal, and otherwise nothing.
Slice AliasingName(const Comparator* comparator);

}  // namespace skipstone
