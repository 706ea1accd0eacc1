// Has stock RocksDB read existing tables as if they had been written with Ribbon filters.
#include <map>
#include <mutex>

#include "src/table/policy.h"
#include "table/block_based/block_based_table_factory.h"
#include "table/block_based/block_based_table_reader.h"
#include "table/block_based/filter_policy_internal.h"
#include "table/block_based/full_filter_block.h"

namespace skipstone {

// The Ribbon filters of one database's tables. Each is built when its table is first opened.
class RibbonStore {
 public:
  explicit RibbonStore(double bits) : policy_(NewRibbonFilterPolicy(bits, /*bloom_before_level=*/-1)) {}

  // Gives the table RocksDB's own filter reader, over the filter in memory.
  Status Serve(BlockBasedTable* table, uint64_t number) {
    std::unique_lock lock(mutex_);
    if (!filters_.contains(number)) {
      lock.unlock();
      Filter built;
      if (const Status status = Build(table, &built); !status.ok()) return status;
      lock.lock();
      filters_.emplace(number, std::move(built));
    }
    CachableEntry<ParsedFullFilterBlock> block;
    block.SetOwnedValue(std::make_unique<ParsedFullFilterBlock>(policy_.get(), BlockContents(filters_[number].bytes)));
    table->get_rep()->whole_key_filtering = true;
    table->get_rep()->filter = std::make_unique<FullFilterBlockReader>(table, std::move(block));
    return Status::OK();
  }

  uint64_t TotalBytes() {
    const std::lock_guard lock(mutex_);
    uint64_t total = 0;
    for (const auto& [number, filter] : filters_) total += filter.bytes.size();
    return total;
  }

 private:
  struct Filter {
    std::unique_ptr<const char[]> owner;
    Slice bytes;
  };

  Status Build(BlockBasedTable* table, Filter* filter) const {
    const BlockBasedTableOptions defaults;
    const std::unique_ptr<FilterBitsBuilder> builder(policy_->GetBuilderWithContext(FilterBuildingContext(defaults)));
    const SliceTransform* extractor = table->get_rep()->table_prefix_extractor.get();
    ReadOptions options;
    options.total_order_seek = true;
    options.fill_cache = false;
    const std::unique_ptr<InternalIterator> entry(
        table->NewIterator(options, nullptr, nullptr, /*skip_filters=*/true, TableReaderCaller::kSSTFileReader));
    for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
      const Slice key = entry->user_key();
      if (extractor && extractor->InDomain(key)) {
        builder->AddKeyAndAlt(key, extractor->Transform(key));
      } else {
        builder->AddKey(key);
      }
    }
    filter->bytes = builder->Finish(&filter->owner);
    return entry->status();
  }

  const std::unique_ptr<const FilterPolicy> policy_;
  std::mutex mutex_;
  std::map<uint64_t, Filter> filters_;
};

namespace {

class RibbonFactory final : public BlockBasedTableFactory {
 public:
  RibbonFactory(const BlockBasedTableOptions& options, std::shared_ptr<RibbonStore> store)
      : BlockBasedTableFactory(options), store_(std::move(store)) {}

  using TableFactory::NewTableReader;
  Status NewTableReader(const ReadOptions& read_options, const TableReaderOptions& options,
                        std::unique_ptr<RandomAccessFileReader>&& file, uint64_t size,
                        std::unique_ptr<TableReader>* opened, bool prefetch) const override {
    const Status status =
        BlockBasedTableFactory::NewTableReader(read_options, options, std::move(file), size, opened, prefetch);
    return status.ok() ? store_->Serve(static_cast<BlockBasedTable*>(opened->get()), options.cur_file_num) : status;
  }

 private:
  const std::shared_ptr<RibbonStore> store_;
};

}  // namespace

struct RibbonFilters : OwnedByRust {
  std::shared_ptr<RibbonStore> store;
};

extern "C" {

RibbonFilters* sk_ribbon_filters_new(double bits) noexcept {
  auto* filters = new RibbonFilters;
  filters->store = std::make_shared<RibbonStore>(bits);
  return filters;
}

uint64_t sk_ribbon_filters_bytes(const RibbonFilters* filters) noexcept { return filters->store->TotalBytes(); }

void sk_ribbon_filters_use(const RibbonFilters* filters, Options* options) noexcept {
  const auto* saved = options->table_factory->GetOptions<BlockBasedTableOptions>();
  if (!saved) return;
  BlockBasedTableOptions table = *saved;
  // This policy matches no block, so the table's own filter is not loaded.
  table.filter_policy = NewReadingPolicy();
  options->table_factory = std::make_shared<RibbonFactory>(table, filters->store);
}

}  // extern "C"
}  // namespace skipstone
