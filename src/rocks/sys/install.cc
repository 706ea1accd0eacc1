// Puts the policy, the table shim and the listener into a user's options, in place.
#include "listener.h"
#include "policy.h"
#include "rocksdb/version.h"
#include "shim.h"
#include "table/table_builder.h"
#include "table_file.h"

namespace skipstone {

// Mirrors `TableSite` in shim.rs.
struct TableSite {
  Bytes path;
  uint64_t number;
  // The same for every table of one column family.
  const void* family;
  int level;
  bool comparator_may_alias;
};

extern "C" {
// `file` is null if its filter could not be located, and `failure` then says why.
const rust::Table* skipstone_table_open(const rust::Registry*, const TableSite*,
                                        const TableFile* file, Bytes failure);
// Gives `refuse` the reason, if a database must not open with these options.
void skipstone_registry_validate(const rust::Registry*, Bytes aliasing_comparator,
                                 int max_open_files, void (*refuse)(void*, Bytes), void* status);
void skipstone_registry_factory_dropped(const rust::Registry*);
}

namespace {

// Empty unless the comparator may call keys with different bytes equal.
Slice AliasingName(const Comparator* comparator) {
  // The wrapper that adds timestamps does not pass the question on.
  if (!comparator->GetRootComparator()->CanKeysWithDifferentByteContentsBeEqual()) return {};
  return *comparator->Name() ? comparator->Name() : "unnamed";
}

// Keeps the stock name, since RocksDB's tools crash on a table factory that they do not know.
class ShimFactory final : public BlockBasedTableFactory {
 public:
  ShimFactory(const BlockBasedTableFactory& original, Registry registry)
      : BlockBasedTableFactory(original),
        registry_(registry.get(), [registry](const rust::Registry* dropped) {
          skipstone_registry_factory_dropped(dropped);
        }) {}

  std::unique_ptr<TableFactory> Clone() const override {
    return std::make_unique<ShimFactory>(*this);
  }

  // Catches a comparator that was set after `install`.
  Status ValidateOptions(const DBOptions& db, const ColumnFamilyOptions& family) const override {
    Status status;
    const auto refuse = [](void* place, Bytes reason) noexcept {
      *static_cast<Status*>(place) = Status::InvalidArgument(SliceOf(reason));
    };
    skipstone_registry_validate(registry_.get(), BytesOf(AliasingName(family.comparator)),
                                db.max_open_files, refuse, &status);
    if (!status.ok()) return status;
    return BlockBasedTableFactory::ValidateOptions(db, family);
  }

  using TableFactory::NewTableReader;
  Status NewTableReader(const ReadOptions& read_options, const TableReaderOptions& options,
                        std::unique_ptr<RandomAccessFileReader>&& reader, uint64_t size,
                        std::unique_ptr<TableReader>* opened, bool prefetch) const override {
    // Opening with skip_filters would also switch off the filtering of prefix seeks.
    BlockBasedTableFactory blind(*this);
    blind.GetOptions<BlockBasedTableOptions>()->filter_policy = BlindPolicy();
    const Status status =
        blind.NewTableReader(read_options, options, std::move(reader), size, opened, prefetch);
    if (!status.ok() || options.skip_filters) return status;

    const BlockBasedTable::Rep& rep = *static_cast<BlockBasedTable*>(opened->get())->get_rep();
    const Comparator* comparator = options.internal_comparator.user_comparator();
    TableFile file({options.ioptions.fs, options.env_options, *comparator, &rep.table_options});
    const Status located = file.Borrow(rep);
    const TableSite site{BytesOf(rep.file->file_name()), options.cur_file_num, &options.ioptions,
                         options.level, !AliasingName(comparator).empty()};
    const rust::Table* table = skipstone_table_open(
        registry_.get(), &site, located.ok() ? &file : nullptr, BytesOf(located.ToString()));
    if (table) *opened = NewShim(std::move(*opened), file, table);
    return status;
  }

 private:
  const Registry registry_;
};

}  // namespace

// Mirrors `OptionFacts` in install.rs.
struct OptionFacts {
  Bytes table_format, aliasing_comparator;
  int max_open_files;
  bool block_based, has_filter_policy;
};

// The C API's rocksdb_options_t is a struct that holds an Options and nothing else.
extern "C" {

void sk_rocksdb_versions(rust::Text* headers, rust::Text* library) noexcept {
  const std::string compiled = std::to_string(ROCKSDB_MAJOR) + "." +
                               std::to_string(ROCKSDB_MINOR) + "." + std::to_string(ROCKSDB_PATCH);
  skipstone_text_set(headers, BytesOf(compiled));
  skipstone_text_set(library, BytesOf(GetRocksVersionAsString()));
}

OptionFacts sk_option_facts(const Options* options) noexcept {
  const TableFactory* factory = options->table_factory.get();
  const auto* table = factory ? factory->GetOptions<BlockBasedTableOptions>() : nullptr;
  return {BytesOf(factory ? factory->Name() : "null"), BytesOf(AliasingName(options->comparator)),
          options->max_open_files,
          factory && Slice(factory->Name()) == TableFactory::kBlockBasedTableName(),
          table && table->filter_policy};
}

// Takes over the reference to the registry. The table format must be block-based.
void sk_install(Options* options, const rust::Registry* owned, double bits_per_key,
                bool stock) noexcept {
  const Registry registry(owned, skipstone_registry_release);
  // Other options may share the factory, so change a copy.
  auto factory = std::make_shared<ShimFactory>(
      static_cast<const BlockBasedTableFactory&>(*options->table_factory), registry);
  factory->GetOptions<BlockBasedTableOptions>()->filter_policy =
      NewPolicy(registry, bits_per_key, stock);
  options->table_factory = std::move(factory);
}

// Takes over the reference to the registry.
void sk_listen(Options* options, const rust::Registry* owned) noexcept {
  options->listeners.push_back(NewTableListener(Registry(owned, skipstone_registry_release)));
}

}  // extern "C"
}  // namespace skipstone
