// Our table factory. It gives each new table its filters, and each table that RocksDB opens a shim.
#include "src/table/factory.h"

#include <cstdio>

#include "src/options/listeners.h"
#include "src/options/options.h"
#include "src/table/builder.h"
#include "src/table/policy.h"
#include "src/table/shim.h"
#include "src/versions/differences.h"

namespace skipstone {
namespace {

// Users who want FIFO compaction only for its TTL set a size that no disk reaches, such as INT64_MAX.
constexpr uint64_t kNoSizeLimit = uint64_t{1} << 60;

SharedPolicy& PolicyOf(BlockBasedTableFactory& factory) {
  return factory.GetOptions<BlockBasedTableOptions>()->filter_policy;
}

// Whether this is the Bloom policy, with a last thousandth of a bit, that earlier releases saved in the
// OPTIONS file where the user had set none.
bool StandsForNoPolicy(const FilterPolicy* policy) {
  char third_decimal = 0;
  if (policy) std::sscanf(policy->GetId().c_str(), "bloomfilter:%*u.%*1u%*1u%c", &third_decimal);
  return third_decimal == '1';
}

// Keeps the user's table options and the stock name, since RocksDB's tools crash on a table factory
// that they do not know.
class FilteringFactory final : public BlockBasedTableFactory {
 public:
  FilteringFactory(const BlockBasedTableFactory& original, SharedInstallation installation,
                   double bits_per_key)
      : BlockBasedTableFactory(original),
        policy_(NewWritingPolicy(installation)),
        installation_(installation.get(), [installation](const Installation* dropped) {
          skipstone_factory_dropped(dropped);
        }) {
    const auto* earlier = original.GetOptions<FilterSizes>(kFilterSizes);
    sizes_ = {bits_per_key, earlier ? earlier->setting : BitsPerKeyOf(PolicyOf(*this).get())};
    if (StandsForNoPolicy(PolicyOf(*this).get())) PolicyOf(*this) = nullptr;
  }

  std::unique_ptr<TableFactory> Clone() const override {
    return std::make_unique<FilteringFactory>(*this);
  }

  bool IsInstanceOf(const std::string& name) const override {
    if (name == kAlreadyInstalled) return skipstone_is_opening(installation_.get());
    return name == kOurFactory || BlockBasedTableFactory::IsInstanceOf(name);
  }

  const void* GetOptionsPtr(const std::string& name) const override {
    if (name == kInstallation) return installation_.get();
    return name == kFilterSizes ? &sizes_ : BlockBasedTableFactory::GetOptionsPtr(name);
  }

  // RocksDB prints this in its LOG, from which the tool learns that the database ran with Skipstone.
  std::string GetPrintableOptions() const override {
    return BlockBasedTableFactory::GetPrintableOptions() + "  skipstone: 1\n";
  }

  Status ValidateOptions(const DBOptions& db, const ColumnFamilyOptions& family) const override {
    NoteFactoryInUse(db.listeners);
    skipstone_opening_for_writing(installation_.get(), db.max_open_files);
    return BlockBasedTableFactory::ValidateOptions(db, family);
  }

  TableBuilder* NewTableBuilder(const TableBuilderOptions& options,
                                WritableFileWriter* file) const override {
    const RawNewTable table{.family = BytesOf(options.column_family_name),
                            .level = options.level_at_creation,
                            .flush = options.reason != TableFileCreationReason::kCompaction,
                            .bottommost = options.is_bottommost};
    const RawWriterSetup setup{
        .extractor = IfSet(options.moptions.prefix_extractor),
        .replaced_bits_per_key = sizes_.replaced,
        .has_policy = HasFilterPolicy(*this),
        .hash_index =
            GetOptions<BlockBasedTableOptions>()->index_type == BlockBasedTableOptions::kHashSearch,
        .in_byte_order = OrderOf(options.internal_comparator.user_comparator()).bytewise,
        .size_limited = options.ioptions.compaction_style == kCompactionStyleFIFO &&
                        FifoSizeLimit(options.moptions.compaction_options_fifo) < kNoSizeLimit};
    BuildPlan plan{};
    ExtraFilters* extra = skipstone_plan_table(installation_.get(), &table, &setup, &plan);
    // RocksDB's builder copies the table options, so this copy need not last.
    BlockBasedTableFactory writing(*this);
    if (plan.our_policy) PolicyOf(writing) = policy_;
    return NewPlannedBuilder(writing, options, file, plan, extra);
  }

  using TableFactory::NewTableReader;
  Status NewTableReader(const ReadOptions& read_options, const TableReaderOptions& options,
                        std::unique_ptr<RandomAccessFileReader>&& file, uint64_t size,
                        std::unique_ptr<TableReader>* opened, bool prefetch) const override {
    NoteFactoryInUse(options.ioptions.listeners);
    // Opening with skip_filters would keep RocksDB from loading the filter too, but it would also switch
    // off the filtering of prefix seeks.
    BlockBasedTableFactory reading(*this);
    PolicyOf(reading) = NewReadingPolicy();
    const Status status =
        reading.NewTableReader(read_options, options, std::move(file), size, opened, prefetch);
    if (status.ok() && !options.skip_filters) {
      const TableSource source(options.ioptions, options.env_options, *this, options.prefix_extractor);
      AddShim(installation_.get(), source, read_options, options, prefetch, opened);
    }
    return status;
  }

 private:
  FilterSizes sizes_;
  const SharedPolicy policy_;
  // The last copy of this factory to go tells the installation.
  const SharedInstallation installation_;
};

const BlockBasedTableFactory& FactoryOf(const ColumnFamilyOptions& options) {
  return static_cast<const BlockBasedTableFactory&>(*options.table_factory);
}

}  // namespace

void FilterTables(ColumnFamilyOptions* options, SharedInstallation installation, double bits_per_key) {
  options->table_factory =
      std::make_shared<FilteringFactory>(FactoryOf(*options), std::move(installation), bits_per_key);
}

void UnfilterTables(ColumnFamilyOptions* options) {
  if (!IsPlainFactory(options->table_factory.get())) return;
  options->table_factory = std::make_shared<BlockBasedTableFactory>(FactoryOf(*options));
}

}  // namespace skipstone
