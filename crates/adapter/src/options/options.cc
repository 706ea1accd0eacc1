#include "src/options/options.h"

#include "rocksdb/memtablerep.h"
#include "table/block_based/filter_policy_internal.h"

namespace skipstone {

bool IsPlainFactory(const TableFactory* factory) {
  // RocksDB may have no RTTI, so classes are compared by the vtable pointer that starts each object.
  const auto class_of = [](const void* object) { return *static_cast<const void* const*>(object); };
  static const void* const stock = class_of(Options().table_factory.get());
  return factory && (class_of(factory) == stock ||
                     (factory->IsInstanceOf(kOurFactory) && !factory->Inner()));
}

// The C API's wrappers do not tell their size, so a builder is asked. RocksDB's own policies make no
// builder at under half a bit a key.
double BitsPerKeyOf(const FilterPolicy* policy) {
  constexpr size_t kBytes = 1 << 20;
  const Slice name = policy ? policy->Name() : "";
  if (name != "bloomfilter" && name != "ribbonfilter") return 0;
  const BlockBasedTableOptions table;
  const std::unique_ptr<FilterBitsBuilder> builder(
      policy->GetBuilderWithContext(FilterBuildingContext(table)));
  return builder ? 8.0 * kBytes / std::max<size_t>(builder->ApproximateNumEntries(kBytes), 1) : 0;
}

bool HasFilterPolicy(const TableFactory& factory) {
  const auto* table = factory.GetOptions<BlockBasedTableOptions>();
  return table && BitsPerKeyOf(table->filter_policy.get()) > 0;
}

Slice AliasingName(const Comparator* comparator) {
  // The wrapper that adds timestamps does not pass the question on.
  if (!comparator->GetRootComparator()->CanKeysWithDifferentByteContentsBeEqual()) return {};
  return *comparator->Name() ? comparator->Name() : "unnamed";
}

extern "C" OptionsSummary sk_options_summary(const ColumnFamilyOptions* options) noexcept {
  const TableFactory* factory = options->table_factory.get();
  const MemTableRepFactory* memtables = options->memtable_factory.get();
  Slice format = factory ? factory->Name() : "null";
  if (format.empty() || format == TableFactory::kBlockBasedTableName()) format = "custom";
  const bool plain = IsPlainFactory(factory);
  const auto* sizes = plain ? factory->GetOptions<FilterSizes>(kFilterSizes) : nullptr;
  return {.other_table_format = BytesOf(plain ? Slice() : format),
          .aliasing_comparator = BytesOf(AliasingName(options->comparator)),
          .replaced_bits_per_key = sizes ? sizes->replaced : 0,
          .has_merge_operator = options->merge_operator != nullptr,
          .has_timestamps = options->comparator->timestamp_size() > 0,
          .other_memtable = !memtables || Slice(memtables->Name()) != SkipListFactory::kClassName()};
}

}  // namespace skipstone
