// Asks a table's range filter before a bounded seek touches its index. Each seek is checked alone, so
// a scan that turns round or seeks again gets the table back.
//
// Backward seeks are never skipped. RocksDB checks no bound as it steps back through a level, and when
// it turns round it walks from wherever it came to rest, so the cost would have no limit.
#include "src/table/iterator.h"

namespace skipstone {
namespace {

class RangeIterator final : public TableIterator {
 public:
  RangeIterator(const ReadOptions* options, const TableShim* shim)
      : options_(options), shim_(shim) {}

  void Seek(const Slice& target) override {
    if (!Skips(&target)) inner_->Seek(target);
  }
  void SeekForPrev(const Slice& target) override {
    skipped_ = false;
    inner_->SeekForPrev(target);
  }
  void SeekToFirst() override {
    if (!Skips(nullptr)) inner_->SeekToFirst();
  }
  void SeekToLast() override {
    skipped_ = false;
    inner_->SeekToLast();
  }

  void StopSkipping() override { shim_ = nullptr; }

  // While a seek is skipped, the inner iterator stays wherever it was.
  bool Valid() const override { return !skipped_ && inner_->Valid(); }
  Status status() const override { return skipped_ ? Status::OK() : inner_->status(); }
  IterBoundCheck UpperBoundCheckResult() override {
    return skipped_ ? IterBoundCheck::kUnknown : inner_->UpperBoundCheckResult();
  }

 private:
  bool Skips(const Slice* target) {
    const Slice key = target ? ExtractUserKey(*target) : Slice();
    const RawSeek seek{
        .target = target ? AsBytes(&key) : nullptr,
        .lower_bound = AsBytes(options_->iterate_lower_bound),
        .upper_bound = AsBytes(options_->iterate_upper_bound),
        .backward = false,
        .prefix_same_as_start = false};
    return skipped_ = shim_ && skipstone_shim_rules_out_range(shim_, &seek);
  }

  const ReadOptions* const options_;
  const TableShim* shim_;
  bool skipped_ = false;
};

}  // namespace

InternalIterator* SkipEmptyRanges(InternalIterator* inner, const ReadOptions& options,
                                  const TableShim* shim, Arena* arena) {
  return TableIterator::Make<RangeIterator>(arena, inner, &options, shim);
}

}  // namespace skipstone
