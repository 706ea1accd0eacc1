// The filter policy: keys go to a Rust builder, and cached blocks to a Rust reader.
#include "policy.h"

#include <cstring>

#include "table/block_based/filter_policy_internal.h"

namespace skipstone {

// Mirrors `BuildContext` in policy.rs.
struct BuildContext {
  Bytes family;
  int level;
  bool flush, bottommost, whole_keys;
};

extern "C" {
rust::Builder* skipstone_builder_new(const rust::Registry*, const BuildContext*);
void skipstone_builder_add(rust::Builder*, Bytes entry);
void skipstone_builder_add_with_prefix(rust::Builder*, Bytes key, Bytes prefix);
size_t skipstone_builder_entries(const rust::Builder*);
size_t skipstone_builder_bytes_for(const rust::Builder*, size_t entries);
size_t skipstone_builder_entries_for(const rust::Builder*, size_t bytes);
double skipstone_builder_rate_for(const rust::Builder*, size_t entries, size_t bytes);
void skipstone_builder_finish(rust::Builder*, void (*keep)(void*, Bytes), void* place);
void skipstone_builder_free(rust::Builder*);
rust::Block* skipstone_block_new(Bytes contents);
Answer skipstone_block_probe(const rust::Block*, Bytes entry, const rust::Table*);
void skipstone_block_free(rust::Block*);
}

namespace {

class BitsBuilder final : public FilterBitsBuilder {
 public:
  explicit BitsBuilder(rust::Builder* builder) : builder_(builder) {}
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

 private:
  // RocksDB frees the block with delete[].
  static void Keep(void* place, Bytes block) noexcept {
    char* copy = new char[block.len];
    std::memcpy(copy, block.data, block.len);
    *static_cast<Slice*>(place) = Slice(copy, block.len);
  }

  rust::Builder* const builder_;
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
    return probe.answer != Answer::kAbsent;
  }

 private:
  rust::Block* const block_;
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
  Policy(Registry registry, double bits_per_key, bool stock)
      : registry_(std::move(registry)), bloom_(NewBloomFilterPolicy(bits_per_key)), stock_(stock) {}

  const char* CompatibilityName() const override { return kFilterName; }

  // The OPTIONS file records this. Given an id that they do not know, stock tools would compact
  // the database into tables with no filter at all.
  std::string GetId() const override { return bloom_->GetId(); }

  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext& context) const override {
    if (stock_) return bloom_->GetBuilderWithContext(context);
    const bool flush = context.reason == TableFileCreationReason::kFlush ||
                       context.reason == TableFileCreationReason::kRecovery;
    const BuildContext facts{BytesOf(context.column_family_name), context.level_at_creation, flush,
                             context.is_bottommost, context.table_options.whole_key_filtering};
    rust::Builder* builder = skipstone_builder_new(registry_.get(), &facts);
    return builder ? new BitsBuilder(builder) : nullptr;
  }

 private:
  const Registry registry_;
  const std::unique_ptr<const FilterPolicy> bloom_;
  const bool stock_;
};

}  // namespace

std::shared_ptr<const FilterPolicy> NewPolicy(Registry registry, double bits_per_key, bool stock) {
  return std::make_shared<Policy>(std::move(registry), bits_per_key, stock);
}

std::shared_ptr<const FilterPolicy> BlindPolicy() { return std::make_shared<Blind>(); }

}  // namespace skipstone
