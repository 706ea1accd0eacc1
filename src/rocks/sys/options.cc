// Reading RocksDB's options. The C API's rocksdb_options_t holds an Options and nothing else.
#include "options.h"

#include "policy.h"
#include "rocksdb/convenience.h"
#include "rocksdb/memtablerep.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/options_util.h"

namespace skipstone {

Slice AliasingName(const Comparator* comparator) {
  // The wrapper that adds timestamps does not pass the question on.
  if (!comparator->GetRootComparator()->CanKeysWithDifferentByteContentsBeEqual()) return {};
  return *comparator->Name() ? comparator->Name() : "unnamed";
}

bool IsPlainFactory(const TableFactory* factory) {
  // There is no RTTI, but an object starts with a pointer to its class's functions.
  const auto class_of = [](const void* object) { return *static_cast<const void* const*>(object); };
  static const void* const stock = class_of(Options().table_factory.get());
  return factory && (class_of(factory) == stock ||
                     (factory->IsInstanceOf(kOurFactory) && !factory->Inner()));
}

extern "C" {

ColumnFamilyOptions* sk_family_options(Options* options) noexcept { return options; }

int sk_max_open_files(const Options* options) noexcept { return options->max_open_files; }

OptionFacts sk_option_facts(const ColumnFamilyOptions* options) noexcept {
  const TableFactory* factory = options->table_factory.get();
  const auto* table = factory ? factory->GetOptions<BlockBasedTableOptions>() : nullptr;
  const MemTableRepFactory* memtables = options->memtable_factory.get();
  const Slice format = factory ? factory->Name() : "null";
  return {.table_format = BytesOf(format == TableFactory::kBlockBasedTableName() ? "custom" : format),
          .aliasing_comparator = BytesOf(AliasingName(options->comparator)),
          .replaced_bits_per_key = table ? ReplacedBitsPerKey(table->filter_policy.get()) : 0,
          .block_based = IsPlainFactory(factory),
          .has_filter_policy = table && table->filter_policy,
          .has_merge_operator = options->merge_operator != nullptr,
          .has_timestamps = options->comparator->timestamp_size() > 0,
          .in_byte_order = sk_order_is_bytewise(options->comparator),
          .skip_list = memtables && Slice(memtables->Name()) == SkipListFactory::kClassName()};
}

// Every column family has a memtable factory, and no change of options replaces it.
void sk_keep_with_family(ColumnFamilyOptions* options, Keepsake* keepsake) noexcept {
  const std::shared_ptr<MemTableRepFactory> factory = options->memtable_factory;
  options->memtable_factory.reset(factory.get(), [factory, keepsake](MemTableRepFactory*) {
    skipstone_keepsake_release(keepsake);
  });
}

void sk_table_folders(const Options* options, void (*sink)(void*, Bytes), void* list) noexcept {
  for (const DbPath& folder : options->db_paths) sink(list, BytesOf(folder.path));
  for (const DbPath& folder : options->cf_paths) sink(list, BytesOf(folder.path));
}

bool sk_change_options(Options* options, Bytes changes, Text* error) noexcept {
  return Attempt(error, [&] {
    return GetOptionsFromString(Options(*options), SliceOf(changes).ToString(), options);
  });
}

bool sk_load_saved_options(Bytes folder, bool whole, Options* (*sink)(void*, Bytes), void* list,
                           Text* error) noexcept {
  return Attempt(error, [&] {
    ConfigOptions parsing;
    parsing.ignore_unknown_options = true;
    parsing.ignore_unsupported_options = !whole;
    DBOptions db;
    std::vector<ColumnFamilyDescriptor> families;
    const Status status = LoadLatestOptions(parsing, SliceOf(folder).ToString(), &db, &families);
    if (!status.ok()) return status;
    for (const auto& family : families) {
      *sink(list, BytesOf(family.name)) = Options(db, family.options);
    }
    return status;
  });
}

}  // extern "C"
}  // namespace skipstone
