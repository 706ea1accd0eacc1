// Calls into the user's comparator and prefix extractor.
#include "src/options/options.h"

namespace skipstone {

struct RetainedExtractor : OwnedByRust {
  explicit RetainedExtractor(SharedExtractor shared) : extractor(std::move(shared)) {}
  const SharedExtractor extractor;
};

extern "C" {

int sk_compare(const Comparator* comparator, Bytes a, Bytes b) noexcept {
  return comparator->CompareWithoutTimestamp(SliceOf(a), false, SliceOf(b), false);
}

bool sk_extractor_name(const SharedExtractor* extractor, Text* name) noexcept {
  skipstone_text_set(name, BytesOf((*extractor)->AsString()));
  return IsBuiltIn(**extractor);
}

RetainedExtractor* sk_extractor_retain(const SharedExtractor* extractor) noexcept {
  return new RetainedExtractor(*extractor);
}

bool sk_extractor_prefix(const RetainedExtractor* retained, Bytes* key) noexcept {
  if (!retained->extractor->InDomain(SliceOf(*key))) return false;
  *key = BytesOf(retained->extractor->Transform(SliceOf(*key)));
  return true;
}

}  // extern "C"
}  // namespace skipstone
