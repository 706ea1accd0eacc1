// Tells, from beneath, whether a scan with `prefix_same_as_start` keeps to a prefix. One that began
// at no prefix does not, and the seeks that RocksDB makes as it goes can look just like a user's.
#include "src/table/iterator.h"

#include "src/options/options.h"
#include "src/table/read_context.h"
#include "util/defer.h"

namespace skipstone {
namespace {

// A scan's iterators come and go, and share only RocksDB's own copy of its options. So that is where
// a scan that may have begun at no prefix is marked for good. The field is one that only point lookups
// read, and that RocksDB passes to none of the user's code.
bool HasStrayed(const ReadOptions& scan) { return scan.merge_operand_count_threshold.has_value(); }
void MarkStrayed(const ReadOptions& scan) {
  const_cast<ReadOptions&>(scan).merge_operand_count_threshold = SIZE_MAX;
}

class WatchedIterator final : public TableIterator {
 public:
  WatchedIterator(const ReadOptions* options, const SliceTransform* extractor)
      : options_(options), extractor_(extractor) {}

  void Seek(const Slice& target) override {
    const Slice key = ExtractUserKey(target);
    if (!MayBeUsers(target)) Stray();
    const RawSeek seek{
        .target = AsBytes(&key),
        .lower_bound = AsBytes(options_->iterate_lower_bound),
        .upper_bound = AsBytes(options_->iterate_upper_bound),
        .backward = false,
        .prefix_same_as_start = options_->prefix_same_as_start && !HasStrayed(*options_)};
    const SaveAndRestore<const RawSeek*> scope(&read_context.seek, &seek);
    inner_->Seek(target);
  }
  void SeekForPrev(const Slice& target) override {
    const SaveAndRestore<const RawSeek*> scope(&read_context.seek, nullptr);
    Stray()->SeekForPrev(target);
  }
  void SeekToFirst() override { Stray()->SeekToFirst(); }
  void SeekToLast() override { Stray()->SeekToLast(); }

 private:
  // RocksDB raises a target to the lower bound, and seeks past a range deletion with no snapshot.
  bool MayBeUsers(const Slice& target) const {
    SequenceNumber sequence;
    ValueType type;
    UnPackSequenceAndType(ExtractInternalKeyFooter(target), &sequence, &type);
    const Slice key = ExtractUserKey(target), *lower_bound = options_->iterate_lower_bound;
    return type == kValueTypeForSeek && sequence != kMaxSequenceNumber &&
           extractor_->InDomain(key) && !(lower_bound && *lower_bound == key);
  }

  InternalIterator* Stray() {
    if (options_->prefix_same_as_start && !HasStrayed(*options_)) MarkStrayed(*options_);
    return inner_;
  }

  const ReadOptions* const options_;
  const SliceTransform* const extractor_;
};

}  // namespace

InternalIterator* WatchSeeks(InternalIterator* inner, const ReadOptions& options,
                             const SliceTransform* extractor, Arena* arena) {
  // Only RocksDB's built-in extractors accept every seek target. A timestamp would be taken for part of
  // the key.
  if (!extractor || !IsBuiltIn(*extractor) || options.timestamp) {
    return inner;
  }
  return TableIterator::Make<WatchedIterator>(arena, inner, &options, extractor);
}

}  // namespace skipstone
