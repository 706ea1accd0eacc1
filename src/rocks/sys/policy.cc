// The filter policy: keys go to a Rust builder, and cached blocks to a Rust reader.
#include "policy.h"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "versions.h"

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
  Policy(SharedInstallation installation, double bits, SharedPolicy users, double replaced_bits)
      : bits_per_key(bits),
        replaced_bits_per_key(replaced_bits),
        replaces_filters(UserChoseFilters(users.get())),
        users_own(std::move(users)),
        installation_(std::move(installation)) {}

  const char* CompatibilityName() const override { return kFilterName; }

  // The OPTIONS file records this. Given an id that they do not know, stock tools would compact
  // the database into tables with no filter at all. RocksDB never writes a fourth decimal, even if
  // it has read one, so that tells the tool that the database last ran with Skipstone.
  std::string GetId() const override {
    char id[48];
    std::snprintf(id, sizeof id, "bloomfilter:%d.%03d0:false", Millibits() / 1000, Millibits() % 1000);
    return id;
  }

  // RocksDB checks the file that it has written against the stock policy that it reads from it.
  bool AreEquivalent(const ConfigOptions& config, const Configurable* other,
                     std::string* mismatch) const override {
    const BloomFilterPolicy as_read(Millibits() / 1000.0);
    return FilterPolicy::AreEquivalent(config, other, mismatch) ||
           as_read.AreEquivalent(config, other, mismatch);
  }

  int Millibits() const { return 10 * std::lround(bits_per_key * 100) + !replaces_filters; }

  FilterBitsBuilder* GetBuilderWithContext(const FilterBuildingContext& context) const override {
    const bool flush = context.reason == TableFileCreationReason::kFlush ||
                       context.reason == TableFileCreationReason::kRecovery;
    const BlockBasedTableOptions& table = context.table_options;
    const BuildContext facts{.family = BytesOf(context.column_family_name),
                             .replaced_bits_per_key = replaced_bits_per_key,
                             .level = context.level_at_creation,
                             .flush = flush,
                             .bottommost = context.is_bottommost,
                             .whole_keys = table.whole_key_filtering,
                             .verify = table.detect_filter_construct_corruption};
    double stock_bits = 0;
    PolicyBuilder* builder = skipstone_builder_new(installation_.get(), &facts, &stock_bits);
    if (builder) return new BitsBuilder(builder);
    return stock_bits > 0 ? Stock(stock_bits).GetBuilderWithContext(context) : nullptr;
  }

  const double bits_per_key, replaced_bits_per_key;
  const bool replaces_filters;
  const SharedPolicy users_own;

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

const Policy* AsOurs(const FilterPolicy* policy) {
  const bool ours = policy && Slice(policy->Name()) == kPolicyName;
  return ours ? static_cast<const Policy*>(policy) : nullptr;
}

// The C API's wrappers do not tell their size, so a builder is asked. RocksDB's own policies have
// none at under half a bit a key.
double MeasuredBitsPerKey(const FilterPolicy* policy) {
  constexpr size_t kBytes = 1 << 20;
  if (!policy) return 0;
  const BlockBasedTableOptions table;
  const std::unique_ptr<FilterBitsBuilder> builder(
      policy->GetBuilderWithContext(FilterBuildingContext(table)));
  return builder ? 8.0 * kBytes / std::max<size_t>(builder->ApproximateNumEntries(kBytes), 1) : 0;
}

// A last thousandth of a bit marks the policy that an OPTIONS file names where the user set none.
bool WasSavedForNone(const FilterPolicy& policy) {
  char third = 0;
  std::sscanf(policy.GetId().c_str(), "bloomfilter:%*u.%*1u%*1u%c", &third);
  return third == '1';
}

}  // namespace

SharedPolicy NewPolicy(SharedInstallation installation, double bits_per_key,
                       const SharedPolicy& replaced) {
  const Policy* ours = AsOurs(replaced.get());
  return std::make_shared<Policy>(std::move(installation), bits_per_key, UsersPolicy(replaced),
                                  ours ? ours->bits_per_key : MeasuredBitsPerKey(replaced.get()));
}

SharedPolicy UsersPolicy(const SharedPolicy& policy) {
  const Policy* ours = AsOurs(policy.get());
  return ours ? ours->users_own : policy;
}

bool UserChoseFilters(const FilterPolicy* policy) {
  const Policy* ours = AsOurs(policy);
  return ours ? ours->replaces_filters : MeasuredBitsPerKey(policy) > 0 && !WasSavedForNone(*policy);
}

double ReplacedBitsPerKey(const FilterPolicy* policy) {
  const Policy* ours = AsOurs(policy);
  return ours ? ours->replaced_bits_per_key : 0;
}

std::shared_ptr<const FilterPolicy> BlindPolicy() { return std::make_shared<Blind>(); }

}  // namespace skipstone
