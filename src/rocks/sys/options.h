#pragma once

#include "bridge.h"

namespace skipstone {

// The comparator's name if it may call keys with different bytes equal, and otherwise nothing.
Slice AliasingName(const Comparator* comparator);

// Our table factory is an instance of this.
constexpr char kOurFactory[] = "skipstone.TableFactory";

// Whether it is RocksDB's block-based one or ours, and so can be copied. A subclass or a wrapper cannot.
bool IsPlainFactory(const TableFactory* factory);

}  // namespace skipstone
