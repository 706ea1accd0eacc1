// The table factory, which gives new tables the policy and opened ones the shim.
#include "listener.h"
#include "options.h"
#include "policy.h"
#include "shim.h"
#include "table_builder.h"
#include "table_file.h"

namespace skipstone {
namespace {

// Keeps the stock name, since RocksDB's tools crash on a table factory that they do not know.
class ShimFactory final : public BlockBasedTableFactory {
 public:
  ShimFactory(const BlockBasedTableFactory& original, SharedInstallation installation)
      : BlockBasedTableFactory(original),
        installation_(installation.get(), [installation](const Installation* dropped) {
          skipstone_factory_dropped(dropped);
        }) {}

  std::unique_ptr<TableFactory> Clone() const override {
    return std::make_unique<ShimFactory>(*this);
  }

  bool IsInstanceOf(const std::string& name) const override {
    return name == kOurFactory || BlockBasedTableFactory::IsInstanceOf(name);
  }

  // Catches a comparator that was set after `install`.
  Status ValidateOptions(const DBOptions& db, const ColumnFamilyOptions& family) const override {
    NoteFactoryInUse(db.listeners);
    Status status;
    const auto refuse = [](void* place, Bytes reason) noexcept {
      *static_cast<Status*>(place) = Status::InvalidArgument(SliceOf(reason));
    };
    skipstone_validate(installation_.get(), &family, db.max_open_files, refuse, &status);
    if (!status.ok()) return status;
    return BlockBasedTableFactory::ValidateOptions(db, family);
  }

  TableBuilder* NewTableBuilder(const TableBuilderOptions& options,
                                WritableFileWriter* file) const override {
    TableBuilder* inner = BlockBasedTableFactory::NewTableBuilder(options, file);
    return WithSidecars(inner, installation_.get(), options, *file);
  }

  using TableFactory::NewTableReader;
  Status NewTableReader(const ReadOptions& read_options, const TableReaderOptions& options,
                        std::unique_ptr<RandomAccessFileReader>&& reader, uint64_t size,
                        std::unique_ptr<TableReader>* opened, bool prefetch) const override {
    NoteFactoryInUse(options.ioptions.listeners);
    // Opening with skip_filters would also switch off the filtering of prefix seeks.
    BlockBasedTableFactory blind(*this);
    auto& policy = blind.GetOptions<BlockBasedTableOptions>()->filter_policy;
    const bool filters_chosen = UserChoseFilters(policy.get());
    policy = BlindPolicy();
    const Status status =
        blind.NewTableReader(read_options, options, std::move(reader), size, opened, prefetch);
    if (!status.ok() || options.skip_filters) return status;

    const BlockBasedTable::Rep& rep = *static_cast<BlockBasedTable*>(opened->get())->get_rep();
    // RocksDB 10 opens such a table.
    if (!rep.table_properties) return status;
    const Comparator* comparator = options.internal_comparator.user_comparator();
    TableFile file({options.ioptions.fs, options.env_options, *comparator, &rep.table_options,
                    options.ioptions.optimize_filters_for_hits});
    const Status located = file.Borrow(rep, read_options.verify_checksums);
    const TableSite site{.path = BytesOf(rep.file->file_name()),
                         .number = options.cur_file_num,
                         .family = reinterpret_cast<uintptr_t>(&options.ioptions),
                         .level = options.level,
                         .comparator_may_alias = !AliasingName(comparator).empty()};
    const std::string failure = located.ok() ? "" : located.ToString();
    TableHold* table = skipstone_table_open(installation_.get(), &site, &file, BytesOf(failure));
    if (table) *opened = NewShim(std::move(*opened), file, table, filters_chosen);
    return status;
  }

 private:
  const SharedInstallation installation_;
};

}  // namespace

extern "C" void sk_unfilter_tables(ColumnFamilyOptions* options) noexcept {
  if (!IsPlainFactory(options->table_factory.get())) return;
  auto factory = std::make_shared<BlockBasedTableFactory>(
      static_cast<const BlockBasedTableFactory&>(*options->table_factory));
  auto& policy = factory->GetOptions<BlockBasedTableOptions>()->filter_policy;
  policy = UsersPolicy(policy);
  options->table_factory = std::move(factory);
}

extern "C" void sk_filter_tables(ColumnFamilyOptions* options, const Installation* owned,
                                 double bits_per_key) noexcept {
  const SharedInstallation installation = Adopt(owned);
  // Other options may share the factory, so change a copy.
  auto factory = std::make_shared<ShimFactory>(
      static_cast<const BlockBasedTableFactory&>(*options->table_factory), installation);
  auto& policy = factory->GetOptions<BlockBasedTableOptions>()->filter_policy;
  policy = NewPolicy(installation, bits_per_key, policy);
  options->table_factory = std::move(factory);
}

}  // namespace skipstone
