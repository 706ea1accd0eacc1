#pragma once

#include "bridge.h"
#include "table/internal_iterator.h"

namespace skipstone {

// The seek that this thread is in, if it is known to be the user's own, or to go forward.
inline thread_local const Seek* known_seek = nullptr;

// Takes over a table's iterator, and sets `known_seek` for it where there is no layer to do that.
InternalIterator* WatchSeeks(InternalIterator* inner, const ReadOptions& options,
                             const SliceTransform* extractor, Arena* arena);

}  // namespace skipstone
