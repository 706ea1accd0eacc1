// The filter policy: keys go to a Rust builder, and cached blocks to a Rust reader.
#include "src/table/policy.h"

#include <cstring>
#include <map>
#include <mutex>

#include "src/table/file.h"
#include "src/table/read_context.h"
#include "src/versions/differences.h"

namespace skipstone {

namespace {

class BitsBuilder final : public SizedBitsBuilder {
 public:
  explicit BitsBuilder(PolicyBuilder* builder) : builder_(builder) {}
  ~BitsBuilder() override { skipstone_builder_free(builder_); }

  void AddKey(const Slice& key) override { skipstone_builder_add(builder_, BytesOf(key)); }
  void AddKeyAndAlt(const Slice& key, const Slice& prefix) override {
    skipstone_builder_add_with_prefix(builder_, BytesOf(key), BytesOf(prefix));
  }
  size_t EstimateEntriesAdded() override { return skipstone_builder_entries(builder_); }
  size_t ApproximateNumEntries(size_t bytes) override {
    return skipstone_builder_entries_for(builder_, bytes);
  }
  size_t CalculateSpace(size_t entries) override {
    return skipstone_builder_bytes_for(builder_, entries);
  }
  double EstimatedFpRate(size_t entries, size_t bytes) override {
    return skipstone_builder_rate_for(builder_, entries, bytes);
  }

  using FilterBitsBuilder::Finish;
  Slice Finish(std::unique_ptr<const char[]>* owner) override {
    Slice block;
    // RocksDB frees the block with delete[].
    const auto copy = [](void* place, Bytes built) noexcept {
      char* bytes = new char[built.len];
      std::memcpy(bytes, built.data, built.len);
      *static_cast<Slice*>(place) = Slice(bytes, built.len);
    };
    skipstone_builder_finish(builder_, copy, &block);
    owner->reset(block.data());
    return block;
  }

  Status MaybePostVerify(const Slice& block) override {
    if (skipstone_builder_verify(builder_, BytesOf(block))) return Status::OK();
    return Status::Corruption("a filter was corrupted while it was being built");
  }

 private:
  PolicyBuilder* const builder_;
};

// Holds nothing of any database, since a shared cache can keep it after they all close.
class BitsReader final : public FilterBitsReader {
 public:
  explicit BitsReader(const Slice& contents) : block_(skipstone_block_new(BytesOf(contents))) {}
  ~BitsReader() override { skipstone_block_free(block_); }

  using FilterBitsReader::MayMatch;
  bool MayMatch(const Slice& entry) override {
    CachedProbe unattributed{nullptr};
    CachedProbe& probe = read_context.cached_probe ? *read_context.cached_probe : unattributed;
    probe.reached_block = true;
    probe.answer = skipstone_block_probe(block_, BytesOf(entry), probe.table, read_context.gate.decision);
    return probe.answer != Answer::Absent;
  }

 private:
  CachedBlock* const block_;
};

class ReadingPolicy : public FilterPolicy {
 public:
  // Recorded in the properties of every table that a policy of ours writes.
  const char* Name() const override { return "skipstone"; }
  const char* CompatibilityName() const override { return "skipstone.none"; }
  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext&) const override {
    return nullptr;
  }
  FilterBitsReader* GetFilterBitsReader(const Slice& contents) const override {
    return new BitsReader(contents);
  }
};

class WritingPolicy final : public ReadingPolicy {
 public:
  explicit WritingPolicy(SharedInstallation installation) : installation_(std::move(installation)) {}

  const char* CompatibilityName() const override { return kFilterName; }

  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext& context) const override {
    const BlockBasedTableOptions& options = context.table_options;
    const RawNewTable table{.family = BytesOf(context.column_family_name),
                            .level = context.level_at_creation,
                            .flush = context.reason == TableFileCreationReason::kFlush ||
                                     context.reason == TableFileCreationReason::kRecovery,
                            .bottommost = context.is_bottommost};
    double stock_bits = 0;
    PolicyBuilder* builder =
        skipstone_builder_new(installation_.get(), &table, options.whole_key_filtering,
                              options.detect_filter_construct_corruption, &stock_bits);
    if (builder) return new BitsBuilder(builder);
    return stock_bits > 0 ? Stock(stock_bits).GetBuilderWithContext(context) : nullptr;
  }

 private:
  // RocksDB's builders point into their policy, so each one is kept.
  const FilterPolicy& Stock(double bits) const {
    const std::lock_guard lock(mutex_);
    auto& policy = stock_[bits];
    if (!policy) policy.reset(NewBloomFilterPolicy(bits));
    return *policy;
  }

  const SharedInstallation installation_;
  mutable std::mutex mutex_;
  mutable std::map<double, std::unique_ptr<const FilterPolicy>> stock_;
};

}  // namespace

SharedPolicy NewWritingPolicy(SharedInstallation installation) {
  return std::make_shared<WritingPolicy>(std::move(installation));
}

SharedPolicy NewReadingPolicy() { return std::make_shared<ReadingPolicy>(); }

}  // namespace skipstone
