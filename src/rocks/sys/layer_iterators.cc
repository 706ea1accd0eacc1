// Sends seeks through the gate. RocksDB 11 builds an iterator's tree at its first seek, so there an
// iterator whose every seek the gate answers never has one.
#include "layer.h"
#include "table_iterator.h"
#include "util/defer.h"
#include "versions.h"

namespace skipstone {
namespace {

constexpr Virtual<Iterator*(const ReadOptions&, ColumnFamilyHandle*)> kNewIterator(
    &DBImpl::NewIterator);

// Every virtual of Iterator is forwarded.
class GatedIterator final : public Iterator {
 public:
  // The number is read first, so that the iterator's own version is no older.
  GatedIterator(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family)
      : installation_(InstallationOf(db)),
        family_(sk_family_of(family)),
        version_(sk_live_version_number(family_)),
        inner_(kNewIterator.Original(db, options, family)),
        lower_bound_(options.iterate_lower_bound),
        upper_bound_(options.iterate_upper_bound),
        prefix_same_as_start_(options.prefix_same_as_start),
        gated_(inner_->status().ok()) {}

  void Seek(const Slice& target) override {
    Position(&target, false, [&] { inner_->Seek(target); });
  }
  void SeekForPrev(const Slice& target) override {
    Position(&target, true, [&] { inner_->SeekForPrev(target); });
  }
  void SeekToFirst() override {
    Position(nullptr, false, [&] { inner_->SeekToFirst(); });
  }
  void SeekToLast() override {
    Position(nullptr, true, [&] { inner_->SeekToLast(); });
  }

  using Iterator::Refresh;
  Status Refresh(const Snapshot* snapshot) override {
    const uint64_t version = gated_ ? sk_live_version_number(family_) : 0;
    const Status status = inner_->Refresh(snapshot);
    if (status.ok()) version_ = version;
    return status;
  }

  // After this RocksDB checks each seek against the prepared ranges, and so must see them all.
  void Prepare(const ScanRanges& ranges) override {
    gated_ = ruled_out_ = false;
    inner_->Prepare(ranges);
  }

  // While a seek is ruled out, the inner iterator stays wherever it was.
  bool Valid() const override { return !ruled_out_ && inner_->Valid(); }
  Status status() const override { return ruled_out_ ? Status::OK() : inner_->status(); }

  void Next() override { inner_->Next(); }
  void Prev() override { inner_->Prev(); }
  Slice key() const override { return inner_->key(); }
  Slice value() const override { return inner_->value(); }
  const WideColumns& columns() const override { return inner_->columns(); }
  Slice timestamp() const override { return inner_->timestamp(); }
  bool PrepareValue() override { return inner_->PrepareValue(); }
  Status GetProperty(std::string name, std::string* value) override {
    return inner_->GetProperty(std::move(name), value);
  }

 private:
  // The user may change what the bounds point to between seeks.
  template <typename Call>
  void Position(const Slice* target, bool backward, Call call) {
    skipstone::Seek seek{.target = AsBytes(target),
                         .lower_bound = AsBytes(lower_bound_),
                         .upper_bound = AsBytes(upper_bound_),
                         .backward = backward,
                         .prefix_same_as_start = prefix_same_as_start_};
    ruled_out_ = gated_ && skipstone_gate_seek(installation_, family_, &seek, version_);
    if (ruled_out_) return;
    // The target may point into the iterator's own key, which the seek overwrites.
    IterKey copy;
    const Slice sought = target ? copy.SetUserKey(*target) : Slice();
    if (target) seek.target = AsBytes(&sought);
    const SaveAndRestore<const skipstone::Seek*> scope(&known_seek, &seek);
    call();
  }

  const Installation* const installation_;
  // The inner iterator keeps this alive, unless it could not be made.
  const ColumnFamilyData* const family_;
  uint64_t version_;
  const std::unique_ptr<Iterator> inner_;
  const Slice* const lower_bound_;
  const Slice* const upper_bound_;
  const bool prefix_same_as_start_;
  bool gated_, ruled_out_ = false;
};

Iterator* NewIterator(DBImpl* db, const ReadOptions& options, ColumnFamilyHandle* family) {
  // A tailing iterator is left alone: it keeps its first extractor, and refuses backward seeks.
  const bool by_start = !options.tailing && options.prefix_same_as_start;
  const bool bounded =
      !options.tailing && (options.iterate_lower_bound || options.iterate_upper_bound);
  if (skipstone_gate_iterator(InstallationOf(db), sk_family_of(family), by_start, bounded)) {
    return new GatedIterator(db, options, family);
  }
  return kNewIterator.Original(db, options, family);
}

}  // namespace

void OverrideIterators(VirtualTable& table) { kNewIterator.Override(table, NewIterator); }

}  // namespace skipstone
