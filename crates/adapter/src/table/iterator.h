// The wrappers that the shim puts round an iterator over one table.
#pragma once

#include "src/ffi/bridge.h"
#include "memory/arena.h"
#include "src/versions/forwarding.h"

namespace skipstone {

// Owns a table's iterator, and forwards every virtual of InternalIterator but the four seeks.
class TableIterator : public ForwardingTableIterator<TableIterator> {
 public:
  template <typename Wrapper, typename... Arguments>
  static InternalIterator* Make(Arena* arena, InternalIterator* inner, Arguments... arguments) {
    Wrapper* wrapper = arena ? new (arena->AllocateAligned(sizeof(Wrapper))) Wrapper(arguments...)
                             : new Wrapper(arguments...);
    wrapper->inner_ = inner;
    wrapper->in_arena_ = arena;
    return wrapper;
  }

  ~TableIterator() override { in_arena_ ? inner_->~InternalIterator() : delete inner_; }

  InternalIterator& inner() const { return *inner_; }
  virtual void StopSkipping() {}

  bool Valid() const override { return inner_->Valid(); }
  void Next() override { inner_->Next(); }
  bool NextAndGetResult(IterateResult* result) override { return inner_->NextAndGetResult(result); }
  void Prev() override { inner_->Prev(); }
  Slice key() const override { return inner_->key(); }
  Slice user_key() const override { return inner_->user_key(); }
  Slice value() const override { return inner_->value(); }
  uint64_t write_unix_time() const override { return inner_->write_unix_time(); }
  Status status() const override { return inner_->status(); }
  bool PrepareValue() override { return inner_->PrepareValue(); }
  bool MayBeOutOfLowerBound() override { return inner_->MayBeOutOfLowerBound(); }
  IterBoundCheck UpperBoundCheckResult() override { return inner_->UpperBoundCheckResult(); }
  void SetRangeDelReadSeqno(SequenceNumber read) override { inner_->SetRangeDelReadSeqno(read); }
  void SetPinnedItersMgr(PinnedIteratorsManager* pins) override { inner_->SetPinnedItersMgr(pins); }
  bool IsKeyPinned() const override { return inner_->IsKeyPinned(); }
  bool IsValuePinned() const override { return inner_->IsValuePinned(); }
  Status GetProperty(std::string name, std::string* value) override {
    return inner_->GetProperty(std::move(name), value);
  }
  void GetReadaheadState(ReadaheadFileInfo* state) override { inner_->GetReadaheadState(state); }
  void SetReadaheadState(ReadaheadFileInfo* state) override { inner_->SetReadaheadState(state); }
  bool IsDeleteRangeSentinelKey() const override { return inner_->IsDeleteRangeSentinelKey(); }

 protected:
  InternalIterator* inner_ = nullptr;

 private:
  bool in_arena_ = false;
};

inline ScanMode ModeOf(const ReadOptions& options) {
  return {.tailing = options.tailing,
          .async_io = options.async_io,
          .total_order_seek = options.total_order_seek,
          .auto_prefix_mode = options.auto_prefix_mode,
          .prefix_same_as_start = options.prefix_same_as_start,
          .has_upper_bound = options.iterate_upper_bound != nullptr};
}

// Takes over a table's iterator, and sets `ReadContext::seek` for it where there is no gate to do that.
InternalIterator* WatchSeeks(InternalIterator* inner, const ReadOptions& options,
                             const SliceTransform* extractor, Arena* arena);

// Takes over a table's iterator, and skips the seeks for which it has no key within the bounds.
InternalIterator* SkipEmptyRanges(InternalIterator* inner, const ReadOptions& options,
                                  const TableShim* shim, Arena* arena);

}  // namespace skipstone
