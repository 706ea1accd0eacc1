// Tells, from beneath, whether a scan with `prefix_same_as_start` keeps to a prefix. One that began
// at no prefix does not, and the seeks that RocksDB makes as it goes can look just like a user's.
#include "table_iterator.h"

#include "memory/arena.h"
#include "util/defer.h"
#include "versions.h"

namespace skipstone {
namespace {

// A scan's iterators come and go, and share only RocksDB's own copy of its options. So that is where
// a scan that may have begun at no prefix is marked for good, in a field that only labels I/O traces.
const std::string kStrayed = "skipstone";

// Every virtual of InternalIterator is forwarded.
class WatchedIterator final : public InternalIterator {
 public:
  WatchedIterator(InternalIterator* inner, const ReadOptions& options,
                  const SliceTransform* extractor, bool in_arena)
      : inner_(inner), options_(&options), extractor_(extractor), in_arena_(in_arena) {}

  ~WatchedIterator() override { in_arena_ ? inner_->~InternalIterator() : delete inner_; }

  void Seek(const Slice& target) override {
    const Slice key = ExtractUserKey(target);
    if (!MayBeUsers(target)) Stray();
    const skipstone::Seek seek{
        .target = AsBytes(&key),
        .lower_bound = AsBytes(options_->iterate_lower_bound),
        .upper_bound = AsBytes(options_->iterate_upper_bound),
        .backward = false,
        .prefix_same_as_start = options_->prefix_same_as_start && !options_->request_id};
    const SaveAndRestore<const skipstone::Seek*> scope(&known_seek, &seek);
    inner_->Seek(target);
  }
  void SeekForPrev(const Slice& target) override {
    const SaveAndRestore<const skipstone::Seek*> scope(&known_seek, nullptr);
    Stray()->SeekForPrev(target);
  }
  void SeekToFirst() override { Stray()->SeekToFirst(); }
  void SeekToLast() override { Stray()->SeekToLast(); }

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
  void Prepare(const ScanRanges* ranges) override { inner_->Prepare(ranges); }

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
    if (options_->prefix_same_as_start && !options_->request_id) {
      const_cast<ReadOptions*>(options_)->request_id = &kStrayed;
    }
    return inner_;
  }

  InternalIterator* const inner_;
  const ReadOptions* const options_;
  const SliceTransform* const extractor_;
  const bool in_arena_;
};

}  // namespace

InternalIterator* WatchSeeks(InternalIterator* inner, const ReadOptions& options,
                             const SliceTransform* extractor, Arena* arena) {
  // A timestamp would be taken for part of the key.
  if (!extractor || options.timestamp ||
      !(options.prefix_same_as_start || options.iterate_upper_bound)) {
    return inner;
  }
  if (!arena) return new WatchedIterator(inner, options, extractor, false);
  return new (arena->AllocateAligned(sizeof(WatchedIterator)))
      WatchedIterator(inner, options, extractor, true);
}

}  // namespace skipstone
