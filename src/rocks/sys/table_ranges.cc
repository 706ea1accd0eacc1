// Asks a table's range filter before a bounded seek touches its index. Each seek is judged alone, so
// a scan that turns round or seeks again gets the table back.
//
// Backward seeks are never skipped. RocksDB checks no bound as it steps back through a level, and when
// it turns round it walks from wherever it came to rest, so the cost would have no limit.
#include "table_iterator.h"

namespace skipstone {
namespace {

class RangeIterator final : public TableIterator {
 public:
  RangeIterator(const ReadOptions* options, const TableHold* table)
      : options_(options), table_(table) {}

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

  // After this RocksDB checks each seek against the prepared ranges, and so must see them all.
  void Prepare(const ScanRanges* ranges) override {
    table_ = nullptr;
    inner_->Prepare(ranges);
  }

  // While a seek is skipped, the inner iterator stays wherever it was.
  bool Valid() const override { return !skipped_ && inner_->Valid(); }
  Status status() const override { return skipped_ ? Status::OK() : inner_->status(); }
  IterBoundCheck UpperBoundCheckResult() override {
    return skipped_ ? IterBoundCheck::kUnknown : inner_->UpperBoundCheckResult();
  }

 private:
  bool Skips(const Slice* target) {
    const Slice key = target ? ExtractUserKey(*target) : Slice();
    const skipstone::Seek seek{
        .target = target ? AsBytes(&key) : nullptr,
        .lower_bound = AsBytes(options_->iterate_lower_bound),
        .upper_bound = AsBytes(options_->iterate_upper_bound),
        .backward = false,
        .prefix_same_as_start = false};
    return skipped_ = table_ && skipstone_table_skips_seek(table_, &seek);
  }

  const ReadOptions* const options_;
  const TableHold* table_;
  bool skipped_ = false;
};

}  // namespace

InternalIterator* SkipEmptyRanges(InternalIterator* inner, const ReadOptions& options,
                                  const TableHold* table, Arena* arena) {
  // A tailing iterator forgets a table that gives nothing, and an asynchronous seek is made twice.
  if (options.tailing || options.async_io || !options.iterate_upper_bound ||
      !skipstone_table_wants_ranges(table)) {
    return inner;
  }
  return TableIterator::Make<RangeIterator>(arena, inner, &options, table);
}

}  // namespace skipstone
