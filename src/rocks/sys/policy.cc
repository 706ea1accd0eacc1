// The filter policy: keys go to a Rust builder, and cached blocks to a Rust reader.
#include "policy.h"

#include <cstring>

#include "table/block_based/filter_policy_internal.h"

namespace skipstone {

namespace {

class BitsBuilder final : public FilterBitsBuilder {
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
    skipstone_builder_finish(builder_, Keep, &block);
    owner->reset(block.data());
    return block;
  }

  Status MaybePostVerify(const Slice& block) override {
    if (skipstone_builder_verify(builder_, BytesOf(block))) return Status::OK();
    return Status::Corruption("a filter was corrupted while it was being built");
  }

 private:
  // RocksDB frees the block with delete[].
  static void Keep(void* place, Bytes block) noexcept {
    char* copy = new char[block.len];
    std::memcpy(copy, block.data, block.len);
    *static_cast<Slice*>(place) = Slice(copy, block.len);
  }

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
    CachedProbe& probe = cached_probe ? *cached_probe : unattributed;
    probe.reached_block = true;
    probe.answer = skipstone_block_probe(block_, BytesOf(entry), probe.table);
    return probe.answer != Answer::Absent;
  }

 private:
  CachedBlock* const block_;
};

class Blind : public FilterPolicy {
 public:
  const char* Name() const override { return kPolicyName; }
  const char* CompatibilityName() const override { return "skipstone.none"; }
  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext&) const override {
    return nullptr;
  }
  FilterBitsReader* GetFilterBitsReader(const Slice& contents) const override {
    return new BitsReader(contents);
  }
};

class Policy final : public Blind {
 public:
  Policy(SharedInstallation installation, double bits_per_key, bool stock, bool chosen)
      : replaces_filters(chosen),
        installation_(std::move(installation)),
        bloom_(NewBloomFilterPolicy(bits_per_key)),
        stock_(stock) {}

  const char* CompatibilityName() const override { return kFilterName; }

  // The OPTIONS file records this. Given an id that they do not know, stock tools would compact
  // the database into tables with no filter at all.
  std::string GetId() const override { return bloom_->GetId(); }

  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext& context) const override {
    if (stock_) return bloom_->GetBuilderWithContext(context);
    const bool flush = context.reason == TableFileCreationReason::kFlush ||
                       context.reason == TableFileCreationReason::kRecovery;
    const BlockBasedTableOptions& table = context.table_options;
    const BuildContext facts{.family = BytesOf(context.column_family_name),
                             .level = context.level_at_creation,
                             .flush = flush,
                             .bottommost = context.is_bottommost,
                             .whole_keys = table.whole_key_filtering,
                             .verify = table.detect_filter_construct_corruption};
    PolicyBuilder* builder = skipstone_builder_new(installation_.get(), &facts);
    return builder ? new BitsBuilder(builder) : nullptr;
  }

  const bool replaces_filters;

 private:
  const SharedInstallation installation_;
  const std::unique_ptr<const FilterPolicy> bloom_;
  const bool stock_;
};

}  // namespace

std::shared_ptr<const FilterPolicy> NewPolicy(SharedInstallation installation, double bits_per_key,
                                              bool stock, const FilterPolicy* replaced) {
  return std::make_shared<Policy>(std::move(installation), bits_per_key, stock,
                                  UserChoseFilters(replaced));
}

bool UserChoseFilters(const FilterPolicy* policy) {
  if (!policy) return false;
  if (Slice(policy->Name()) == kPolicyName) {
    return static_cast<const Policy*>(policy)->replaces_filters;
  }
  // RocksDB's own policies build nothing at under half a bit a key.
  const BlockBasedTableOptions table;
  const FilterBuildingContext context(table);
  return std::unique_ptr<FilterBitsBuilder>(policy->GetBuilderWithContext(context)) != nullptr;
}

std::shared_ptr<const FilterPolicy> BlindPolicy() { return std::make_shared<Blind>(); }

}  // namespace skipstone
