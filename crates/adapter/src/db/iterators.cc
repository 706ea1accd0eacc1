// Sends seeks through the gate. An iterator whose every seek the gate answers costs little more than
// a hold on its version.
#include "db/arena_wrapped_db_iter.h"
#include "src/db/interceptor.h"
#include "src/table/read_context.h"
#include "util/defer.h"
#include "src/versions/differences.h"
#include "src/versions/forwarding.h"

namespace skipstone {
namespace {

constexpr Virtual<Iterator*(const ReadOptions&, ColumnFamilyHandle*)> kNewIterator(
    &DBImpl::NewIterator);

// What RocksDB's own NewIterator takes from the database, so that the rest of it can be done later.
// It is its own handle and snapshot, since the user's may be gone by then.
class Deferred final : public ColumnFamilyHandleImpl {
 public:
  // RocksDB may refuse any others.
  static bool Suits(const ReadOptions& options) {
    return options.io_activity == Env::IOActivity::kUnknown && options.read_tier != kPersistedTier &&
           !options.timestamp && !options.table_filter && !IsRetired(options);
  }

  // The version comes first, or a compaction might drop what the sequence number should see.
  Deferred(DBImpl* db, const ReadOptions& options, const ColumnFamilyData* family)
      : ColumnFamilyHandleImpl(nullptr, db, db->mutex()),
        family_(const_cast<ColumnFamilyData*>(family)),
        version_(family_->GetReferencedSuperVersion(db)),
        options_(options) {
    // A dropped column family must stay whole for a Refresh.
    family_->Ref();
    options_.io_activity = Env::IOActivity::kDBIterator;
    snapshot_.number_ =
        options.snapshot ? options.snapshot->GetSequenceNumber() : db->GetLatestSequenceNumber();
    if (options.snapshot) options_.snapshot = &snapshot_;
  }

  // Only an iterator's own cleanup deletes the tables that it was the last to hold.
  ~Deferred() override {
    if (version_ && (number() != family_->GetSuperVersionNumber() || family_->IsDropped())) Make();
    if (version_) {
      db()->CleanupSuperVersion(version_);
      RecordTick(OptionsOf(family_).stats, NO_ITERATOR_CREATED);
      RecordTick(OptionsOf(family_).stats, NO_ITERATOR_DELETED);
    }
    // An iterator that was made keeps the column family until it goes, after this.
    const InstrumentedMutexLock lock(db()->mutex());
    family_->UnrefAndTryDelete();
  }

  ColumnFamilyData* cfd() const override { return family_; }
  uint64_t number() const { return version_->version_number; }

  Iterator& Make() {
    if (!made_) {
      made_.reset(db()->NewIteratorImpl(options_, this, std::exchange(version_, nullptr),
                                        snapshot_.number_, nullptr));
    }
    return *made_;
  }

 private:
  ColumnFamilyData* const family_;
  SuperVersion* version_;
  ReadOptions options_;
  SnapshotImpl snapshot_{};
  std::unique_ptr<Iterator> made_;
};

// Every virtual of Iterator is forwarded.
class GatedIterator final : public ForwardingIterator<GatedIterator> {
 public:
  GatedIterator(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family, bool defer)
      : db_(db),
        installation_(InstallationOf(db)),
        family_(FamilyOf(family)),
        lower_bound_(options.iterate_lower_bound),
        upper_bound_(options.iterate_upper_bound),
        prefix_same_as_start_(options.prefix_same_as_start) {
    if (defer && Deferred::Suits(options)) {
      version_ = deferred_.emplace(db, options, family_).number();
    } else {
      // The number is read first, so that the iterator's own version is no older.
      version_ = family_->GetSuperVersionNumber();
      eager_.reset(made_ = kNewIterator.Original(db, options, family));
      gated_ = made_->status().ok();
    }
  }

  void Seek(const Slice& target) override {
    Position(&target, false, [&] { inner().Seek(target); });
  }
  void SeekForPrev(const Slice& target) override {
    Position(&target, true, [&] { inner().SeekForPrev(target); });
  }
  void SeekToFirst() override {
    Position(nullptr, false, [&] { inner().SeekToFirst(); });
  }
  void SeekToLast() override {
    Position(nullptr, true, [&] { inner().SeekToLast(); });
  }

  using Iterator::Refresh;
  Status Refresh(const Snapshot* snapshot) override {
    const uint64_t version = gated_ ? family_->GetSuperVersionNumber() : 0;
    const Status status = inner().Refresh(snapshot);
    if (status.ok()) version_ = version;
    return status;
  }

  Iterator& inner() const {
    if (!made_) made_ = &deferred_->Make();
    return *made_;
  }

  void StopSkipping() { gated_ = ruled_out_ = false; }

  // While a seek is ruled out, the inner iterator stays wherever it was.
  bool Valid() const override { return !ruled_out_ && made_ && made_->Valid(); }
  Status status() const override { return ruled_out_ || !made_ ? Status::OK() : made_->status(); }

  void Next() override { inner().Next(); }
  void Prev() override { inner().Prev(); }
  Slice key() const override { return inner().key(); }
  Slice value() const override { return inner().value(); }
  const WideColumns& columns() const override { return inner().columns(); }
  Slice timestamp() const override { return inner().timestamp(); }
  bool PrepareValue() override { return inner().PrepareValue(); }
  Status GetProperty(std::string name, std::string* value) override {
    return inner().GetProperty(std::move(name), value);
  }

 private:
  // The user may change what the bounds point to between seeks.
  template <typename Call>
  void Position(const Slice* target, bool backward, Call call) {
    RawSeek seek{.target = AsBytes(target),
                         .lower_bound = AsBytes(lower_bound_),
                         .upper_bound = AsBytes(upper_bound_),
                         .backward = backward,
                         .prefix_same_as_start = prefix_same_as_start_};
    ruled_out_ = gated_ && skipstone_gate_rules_out_seek(installation_, db_, family_, &seek, version_);
    if (ruled_out_) return;
    // The target may point into the iterator's own key, which the seek overwrites.
    IterKey copy;
    const Slice sought = target ? copy.SetUserKey(*target) : Slice();
    if (target) seek.target = AsBytes(&sought);
    const SaveAndRestore<const RawSeek*> scope(&read_context.seek, &seek);
    call();
  }

  const DBImpl* const db_;
  const Installation* const installation_;
  // The version keeps this alive, unless the inner iterator could not be made.
  const ColumnFamilyData* const family_;
  uint64_t version_;
  mutable std::optional<Deferred> deferred_;
  std::unique_ptr<Iterator> eager_;
  mutable Iterator* made_ = nullptr;
  const Slice* const lower_bound_;
  const Slice* const upper_bound_;
  const bool prefix_same_as_start_;
  bool gated_ = true, ruled_out_ = false;
};

Iterator* NewIterator(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family) {
  // A tailing iterator is left alone: it keeps its first extractor, and refuses backward seeks.
  const bool by_start = !options.tailing && options.prefix_same_as_start;
  const bool bounded =
      !options.tailing && (options.iterate_lower_bound || options.iterate_upper_bound);
  const IteratorPlan plan =
      skipstone_gate_plan_iterator(InstallationOf(db), FamilyOf(family), by_start, bounded);
  if (plan == IteratorPlan::Unwrapped) return kNewIterator.Original(db, options, family);
  return new GatedIterator(db, options, family, plan == IteratorPlan::Deferred);
}

}  // namespace

void OverrideIterators(VirtualTable& table) { kNewIterator.Override(table, NewIterator); }

}  // namespace skipstone
