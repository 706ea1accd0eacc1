// A column family's order of keys, and their prefixes.
#include "bridge.h"
#include "rocksdb/comparator.h"
#include "rocksdb/slice_transform.h"

namespace skipstone {
extern "C" {

bool sk_order_is_bytewise(const Comparator* comparator) noexcept {
  return comparator == BytewiseComparator();
}

const Comparator* sk_order_reversed() noexcept { return ReverseBytewiseComparator(); }

int sk_order_compare(const Comparator* comparator, Bytes a, Bytes b) noexcept {
  return comparator->CompareWithoutTimestamp(SliceOf(a), false, SliceOf(b), false);
}

const SliceTransform* sk_extractor_get(const SharedExtractor* shared) noexcept {
  return shared->get();
}

void sk_extractor_free(SharedExtractor* shared) noexcept { delete shared; }

void sk_extractor_name(const SliceTransform* extractor, Text* name) noexcept {
  skipstone_text_set(name, BytesOf(extractor->AsString()));
}

bool sk_extractor_prefix(const SliceTransform* extractor, Bytes key, Bytes* prefix) noexcept {
  if (!extractor->InDomain(SliceOf(key))) return false;
  *prefix = BytesOf(extractor->Transform(SliceOf(key)));
  return true;
}

bool sk_extractor_is_settled(const SliceTransform* extractor, Bytes start) noexcept {
  // The C API's wrapper around a fixed extractor passes on its name, but not this question.
  return extractor->SameResultWhenAppended(SliceOf(start)) ||
         (Slice(extractor->Name()) == "rocksdb.FixedPrefix" && extractor->InDomain(SliceOf(start)));
}

}  // extern "C"
}  // namespace skipstone
